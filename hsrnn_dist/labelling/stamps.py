"""Telling that a file is unchanged without reading it."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pyarrow.fs as pafs

from hsrnn_dist.storage import Location

Listed = tuple[Location, pafs.FileInfo]
Remembered = dict[str, tuple[str, Any]]
"""File → its stamp, and what was read from it then."""


def stamp_of(file: Location, info: pafs.FileInfo | None = None) -> str:
    if file.is_local:
        # ctime too, because `cp -p` and `rsync -t` set mtime back.
        status = os.stat(file.path)  # noqa: PTH116
        return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
    info = info or file.info()
    return f"{info.size}:{(info.mtime_ns or 0) // 10**9}"


def read_changed(
    files: Sequence[Listed], remembered: Mapping[str, Sequence[Any]], read: Callable[[Location], Any]
) -> tuple[dict[str, tuple[str, Any]], Remembered]:
    """Each file's stamp and `read(file)` or its OSError, reading changed files only; and what to remember."""
    now = time.time()

    def look(file: Location, info: pafs.FileInfo) -> tuple[str, Any]:
        try:
            stamp = stamp_of(file, info)
            old_stamp, value = remembered.get(str(file), ("", None))
            return stamp, value if stamp == old_stamp else read(file)
        except OSError as error:
            return "", error

    # Threads hide S3's latency. On a local disk they would only fight over the interpreter.
    with ThreadPoolExecutor(16) as pool:
        spread: Any = map if all(file.is_local for file, _ in files) else pool.map
        results = dict(
            zip((str(file) for file, _ in files), spread(lambda listed: look(*listed), files), strict=True)
        )
    # A file rewritten within one tick of its clock keeps its stamp, so new stamps are not trusted.
    settled = [
        str(file) for file, info in files if abs(now - info.mtime_ns / 1e9) > (0.05 if file.is_local else 3)
    ]
    return results, {name: results[name] for name in settled if not isinstance(results[name][1], OSError)}
