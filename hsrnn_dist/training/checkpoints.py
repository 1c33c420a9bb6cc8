"""Checkpoints. Each holds whole tensors by parameter name, so it opens on any workers and ZeRO stage."""

from __future__ import annotations

import json
import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass

import numpy as np
import safetensors.numpy

from hsrnn_dist.console import say
from hsrnn_dist.errors import UserError, first_line
from hsrnn_dist.storage import Location
from hsrnn_dist.training.progress import Progress

FORMAT_VERSION = 1
_MARKER = "checkpoint.json"
"""Written last and deleted first: a folder without it is no checkpoint."""


@dataclass(frozen=True)
class Checkpoint:
    progress: Progress
    counters: dict[str, float]
    """Adam's step count, and the state of fp16's loss scale."""
    tensors: dict[str, dict[str, np.ndarray]]
    """The fp32 `weights` and Adam's two moments by parameter, and the `random` state by rank."""


@dataclass(frozen=True)
class CheckpointStore:
    root: Location
    guard: Callable[[], None]

    def save(self, checkpoint: Checkpoint, keep: int) -> None:
        folder = self.root / f"step-{checkpoint.progress.step:09}"
        self._delete(folder)
        checksums = {}
        for part, tensors in checkpoint.tensors.items():
            content = safetensors.numpy.save(tensors)
            (folder / f"{part}.safetensors").write(content)
            checksums[part] = zlib.crc32(content)
        about = {"progress": asdict(checkpoint.progress), "counters": checkpoint.counters, "crc32": checksums}
        with (folder / _MARKER).write_whole(folder, self.guard) as stream:
            stream.write(json.dumps({"format_version": FORMAT_VERSION, **about}, indent=2).encode())
        kept = self.whole()[-keep:]
        for other in self._folders():
            if other not in kept:
                self._delete(other)

    def latest(self) -> Checkpoint | None:
        """The newest that reads whole."""
        for folder in reversed(self.whole()):
            try:
                return _read(folder)
            except (FileNotFoundError, ValueError, KeyError) as error:
                say(f"Deleting the damaged checkpoint {folder}: {first_line(error)}")
                self._delete(folder)
        return None

    def best_epochs(self) -> set[int | None]:
        """The epochs whose models some checkpoint counts on."""
        epochs = set()
        for folder in self.whole():
            with suppress(ValueError, KeyError):
                epochs.add(Progress(**json.loads((folder / _MARKER).read())["progress"]).best_epoch)
        return epochs

    def clear(self) -> None:
        for folder in self._folders():
            self._delete(folder)

    def whole(self) -> list[Location]:
        return [folder for folder in self._folders() if (folder / _MARKER).exists()]

    def _folders(self) -> list[Location]:
        names = (info.base_name for info in self.root.entries())
        return [self.root / name for name in names if re.fullmatch(r"step-\d+", name)]

    def _delete(self, folder: Location) -> None:
        self.guard()
        (folder / _MARKER).delete()
        folder.delete()


def _read(folder: Location) -> Checkpoint:
    about = json.loads((folder / _MARKER).read())
    if about["format_version"] > FORMAT_VERSION:
        raise UserError(f"{folder} was written by a newer hsrnn-dist; upgrade to resume from it")
    tensors = {}
    for part, checksum in about["crc32"].items():
        content = (folder / f"{part}.safetensors").read()
        if zlib.crc32(content) != checksum:
            raise ValueError(f"{part}.safetensors does not match its checksum")
        tensors[part] = safetensors.numpy.load(content)
    return Checkpoint(Progress(**about["progress"]), about["counters"], tensors)
