"""The folder of a training run. A finished run stays whole until its replacement has finished."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from hsrnn_dist.errors import UserError
from hsrnn_dist.storage import refuse_job_folder

# metrics.json is last: it marks the run as finished.
_RESULTS = ("model", "tensorboard", "config.yaml", "metrics.json")
_LOCK, _UNFINISHED = ".lock", "unfinished"


def check_output(output: str | Path, overwrite: bool) -> Path:
    if "://" in str(output):
        raise UserError(f"{output}: the output of training must be a local or mounted folder")
    refuse_job_folder(output)
    folder = Path(output).expanduser().resolve()
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{output} is a file, not a folder")
    if (folder / _RESULTS[-1]).exists():
        if not overwrite:
            raise UserError(f"{output} holds a finished run; choose another --output, or pass --overwrite")
    elif not (folder / _LOCK).exists():
        for name in (*_RESULTS, _UNFINISHED):
            if (folder / name).exists():
                raise UserError(f"{output} already has a {name} that no run wrote; choose another --output")
    return folder


@contextmanager
def new_run(output: str | Path, overwrite: bool) -> Iterator[Path]:
    """Yields the folder to write the results in. They move up into `output` on success."""
    folder = check_output(output, overwrite)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / _LOCK).acquire(blocking=False)
    except Timeout as error:
        raise UserError(f"another job is training into {output}") from error
    with lock:
        check_output(output, overwrite)
        draft = folder / _UNFINISHED
        shutil.rmtree(draft, ignore_errors=True)
        (draft / "replaced").mkdir(parents=True)
        yield draft
        for name in _RESULTS:
            if (folder / name).exists():
                (folder / name).rename(draft / "replaced" / name)
            (draft / name).rename(folder / name)
        shutil.rmtree(draft)
