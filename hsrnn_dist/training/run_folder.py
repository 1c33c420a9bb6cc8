"""The folder of a training run. A finished run stays whole until its replacement has finished."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from hsrnn_dist.errors import UserError
from hsrnn_dist.lock import exclusive
from hsrnn_dist.reports.page import REPORT
from hsrnn_dist.storage import Location
from hsrnn_dist.training.checkpoints import Checkpoint, CheckpointStore
from hsrnn_dist.training.identity import UNRECORDED

_METRICS, _IDENTITY, _UNFINISHED = "metrics.json", "run.json", "unfinished"
FINAL, CASCADE = "final", "cascade"


def check_output(root: Location, overwrite: bool) -> None:
    root.require_bucket()
    if root.info().is_file:
        raise UserError(f"{root} is a file, not a folder")
    if (root / _METRICS).exists():
        if not overwrite and not (root / _UNFINISHED / _METRICS).exists():
            raise UserError(f"{root} holds a finished run; choose another --output, or pass --overwrite")
    elif not (root / _UNFINISHED / _IDENTITY).exists():
        for name in ("model", *RunFolder.results, _UNFINISHED):
            if (root / name).info().is_file or (root / name).entries():
                raise UserError(f"{root} already has a {name} that no run wrote; choose another --output")


@contextmanager
def open_run(root: Location, overwrite: bool) -> Iterator[RunFolder]:
    check_output(root, overwrite)
    with exclusive(root, "training") as guard:
        folder = RunFolder(root, guard)
        folder.move_results_up()
        check_output(root, overwrite)
        yield folder


@dataclass(frozen=True)
class RunFolder:
    root: Location
    guard: Callable[[], None]
    results: ClassVar[tuple[str, ...]] = ("tensorboard", "config.yaml", CASCADE, REPORT)

    @property
    def draft(self) -> Location:
        return self.root / _UNFINISHED

    @property
    def checkpoints(self) -> CheckpointStore:
        return CheckpointStore(self.draft / "checkpoints", self.guard)

    @property
    def cache(self) -> Location:
        return self.root / "_state/cache"

    def metrics(self) -> dict[str, Any] | None:
        """Those of the finished run, if there is one."""
        return json.loads((self.root / _METRICS).read()) if (self.root / _METRICS).exists() else None

    def model(self, epoch: int | str | None) -> Location:
        return self.draft / f"models/epoch-{epoch}"

    def begin(self, identity: dict[str, Any], config_text: str, overwrite: bool) -> None:
        """Keep the checkpoints if they are of this run. Another run's go only with `overwrite`."""
        resumes = bool(self.checkpoints.whole()) and (self.draft / _IDENTITY).exists()
        if resumes:
            old = UNRECORDED | json.loads((self.draft / _IDENTITY).read())
            resumes = self._is_same("an interrupted run", old, identity, overwrite)
        if not resumes:
            self.checkpoints.clear()
            for name in ("models", "tensorboard", CASCADE):
                (self.draft / name).delete()
        self.write(_IDENTITY, json.dumps(identity, indent=2, ensure_ascii=False))
        self.write("config.yaml", config_text)

    def _is_same(self, held: str, old: dict[str, Any], new: dict[str, Any], overwrite: bool) -> bool:
        """A difference is refused, unless `overwrite` allows it."""
        changed = [key for key in old if new.get(key, old[key]) != old[key]]
        if changed and not overwrite:
            raise UserError(
                f"{self.root} holds {held} with another {changed[0]} "
                f"({old[changed[0]]}, now {new[changed[0]]}); "
                "undo the change to resume it, or pass --overwrite to start again"
            )
        return not changed

    def save_model(self, epoch: int | str, write: Callable[[Path], None]) -> None:
        self.guard()
        self.model(epoch).delete()
        with tempfile.TemporaryDirectory() as scratch:
            write(Path(scratch))
            Location.of(scratch).copy_to(self.model(epoch))

    def save_checkpoint(self, checkpoint: Checkpoint, keep: int) -> None:
        self.checkpoints.save(checkpoint, keep)
        needed = {self.model(epoch).name for epoch in self.checkpoints.best_epochs()}
        for info in (self.draft / "models").entries():
            if info.base_name not in needed:
                (self.draft / "models" / info.base_name).delete()

    def finish(self, metrics: dict[str, Any]) -> None:
        if "distillation" in (self.metrics() or {}) and not (self.draft / CASCADE).exists():
            (self.root / CASCADE).delete()  # It holds the model that is being replaced.
        self.write(_METRICS, json.dumps(metrics, indent=2, ensure_ascii=False))
        self.move_results_up()

    def move_results_up(self) -> None:
        """If the draft has its metrics, it is whole. After a kill in here, the next run repeats this."""
        if not (self.draft / _METRICS).exists():
            return
        self.checkpoints.clear()
        (self.root / _METRICS).delete()
        results = {"model": self.model(FINAL), **{name: self.draft / name for name in self.results}}
        for name, source in results.items():
            if source.exists():
                self.guard()
                (self.root / name).delete()
                # S3 cannot rename a folder.
                (source.move if source.is_local else source.copy_to)(self.root / name)
        (self.draft / _METRICS).move(self.root / _METRICS)
        self.draft.delete()
        self.cache.delete()
        (self.root / "_state/drafts").delete()

    def write(self, name: str, content: str | bytes, folder: Location | None = None) -> None:
        """A whole file, by default in the draft."""
        with ((folder or self.draft) / name).write_whole(self.root / "_state/drafts", self.guard) as stream:
            stream.write(content.encode() if isinstance(content, str) else content)
