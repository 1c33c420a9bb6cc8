"""Starting or joining Ray quietly."""

import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

import ray
import ray.data

from hsrnn_dist.errors import UserError, first_line


@contextmanager
def ray_session() -> Iterator[None]:
    """Join the running cluster, or start Ray in this process. Ray's own logs stay in its log folder."""
    started = not ray.is_initialized()
    if started:
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        try:
            ray.init(include_dashboard=False, log_to_driver=False, logging_level=logging.ERROR)
        except (ConnectionError, ValueError, RuntimeError, ray.exceptions.AuthenticationError) as error:
            raise UserError(f"cannot start Ray or join its cluster: {first_line(error)}") from error
    for name in ("ray.data", "ray.train", "ray.tune"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    # Ray Data has no other way to name an actor, or to say that it must not restart.
    warnings.filterwarnings("ignore", "`ray_remote_args(_fn)?` is deprecated")
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = context.print_on_execution_start = False
    try:
        yield
    finally:
        if started:
            ray.shutdown()


@contextmanager
def muted_stdout() -> Iterator[None]:
    """For what Ray prints whatever its log level. Our own messages go to stderr."""
    with Path(os.devnull).open("w") as nowhere, redirect_stdout(nowhere):
        yield


@contextmanager
def muted_stderr() -> Iterator[None]:
    """For Ray's C++ core, which Python's logging does not reach. Its log file still gets every line."""
    saved = os.dup(2)
    with Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)


def this_node() -> dict[str, str]:
    """A label selector for the driver's node."""
    return {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
