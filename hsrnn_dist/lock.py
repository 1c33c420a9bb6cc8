"""One job at a time on an output folder. A killed job's lock frees itself."""

import random
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from hsrnn_dist.console import say
from hsrnn_dist.errors import UserError
from hsrnn_dist.storage import Location

LEASE_SECONDS = 30.0


@contextmanager
def exclusive(output: Location, activity: str) -> Iterator[Callable[[], None]]:
    """Yields a guard, which raises once this job can no longer be sure that it holds the lock."""
    busy = UserError(f"another job is {activity} into {output}")
    if not output.is_local:
        with _lease(output / "_state/leases", busy) as guard:
            yield guard
        return
    path = Path(output.path, "_state", "lock")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(path).acquire(blocking=False)
    except Timeout as error:
        raise busy from error
    with lock:
        yield lambda: None


@contextmanager
def _lease(folder: Location, busy: UserError) -> Iterator[Callable[[], None]]:
    """S3 has no locks. The holder rewrites an object of its own, and one that stops changing has expired."""
    lease, renewed = _acquire(folder, busy)
    released = threading.Event()

    def held() -> bool:
        return time.time() - renewed < 0.8 * LEASE_SECONDS

    def renew() -> None:
        nonlocal renewed
        while not released.wait(LEASE_SECONDS / 10) and held():
            attempt = time.time()
            with suppress(OSError):
                lease.open_write().close()
                if held():
                    renewed = attempt

    def guard() -> None:
        if not held():
            raise UserError("this job stalled and lost its lock on the output; run it again")

    renewer = threading.Thread(target=renew, daemon=True)
    renewer.start()
    try:
        yield guard
    finally:
        released.set()
        renewer.join()
        lease.delete()


def _acquire(folder: Location, busy: UserError) -> tuple[Location, float]:
    """Write, then list: of two jobs that do so at once, at least one sees the other and backs off."""
    first_seen: dict[str, int] = {}
    while True:
        lease, attempt = folder / uuid.uuid4().hex, time.time()
        lease.open_write().close()
        # The server's own times, so that the clients' clocks do not matter.
        written = {info.base_name: info.mtime_ns for info in folder.entries()}
        expiry = written.pop(lease.name) - LEASE_SECONDS * 1e9
        if all(mtime < expiry for mtime in written.values()):
            for name in written:
                (folder / name).delete()
            return lease, attempt
        lease.delete()
        if not first_seen:
            say(f"Waiting up to {LEASE_SECONDS:.0f} s for another job's lock to expire")
        if any(first_seen.setdefault(name, mtime) != mtime for name, mtime in written.items()):
            raise busy
        time.sleep(LEASE_SECONDS / 20 * random.uniform(0.5, 1.5))
