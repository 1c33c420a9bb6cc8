"""The model folder: safetensors weights, a vocabulary or tokenizer, and model.json."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load, load_file, save_file
from torch import Tensor, nn

from hsrnn_dist.addresses import located, not_found
from hsrnn_dist.corpora.corpus import text_keys
from hsrnn_dist.corpora.splits import Splits
from hsrnn_dist.errors import UserError, first_line, suggest
from hsrnn_dist.hardware import DTYPES, cast_for_scoring, has_instructions
from hsrnn_dist.models.int8 import use_int8
from hsrnn_dist.storage import Location
from hsrnn_dist.tasks.base import Task, TrainableTask
from hsrnn_dist.tasks.bert_mtl import BertMtlTask
from hsrnn_dist.tasks.generator import GeneratorTask
from hsrnn_dist.tasks.hsrnn import HsrnnTask
from hsrnn_dist.tasks.hub_classifier import load_hub_classifier

FORMAT_VERSION = 3
FAMILIES: dict[str, type[TrainableTask]] = {
    task.family: task for task in (HsrnnTask, BertMtlTask, GeneratorTask)
}
_CARD, _WEIGHTS, _SEEN = "model.json", "model.safetensors", "seen.safetensors"
_INT8, _CASCADE = "int8.safetensors", "cascade"


@dataclass(frozen=True)
class Fallback:
    """A cascade's teacher. It scores the texts where the student's margin in `heads` is under `cut`."""

    model: Model
    heads: list[str]
    cut: float


@dataclass
class Model:
    name: str
    task: Task
    weights: nn.Module | dict[str, Tensor]
    digest: str
    folder: Location | None = None
    precisions: dict[str, Any] = field(default_factory=dict)
    """Precision → how it compared with fp32 when the model was saved."""
    int8: dict[str, Tensor] | None = None
    fallback: Fallback | None = None

    @property
    def module(self) -> nn.Module:
        """Built on first use: importing transformers takes seconds, and a labelling driver never scores."""
        if isinstance(self.weights, dict):
            assert isinstance(self.task, TrainableTask)
            with _reading(self.folder), torch.random.fork_rng(devices=[]):
                module = self.task.build_model()
                module.load_state_dict(self.weights, assign=True)
            self.weights = module
        return self.weights

    def placed(self, device: torch.device, precision: str) -> Model:
        """Ready to score, its module changed in place. `auto` is the fastest approved precision."""
        fallback = self.fallback and replace(
            self.fallback, model=self.fallback.model.placed(device, precision)
        )
        if precision == "auto":
            approved = (name for name, report in self.precisions.items() if report["approved"])
            precision = next((name for name in approved if has_instructions(name, device)), "fp32")
        if precision == "int8":
            if not self.int8:
                raise UserError(f"{self.name} has no int8 weights; use --precision auto")
            if not has_instructions("int8", device):
                raise UserError("int8 needs a CPU with VNNI or AMX instructions; use --precision auto")
            use_int8(self.module.encoder, self.int8)
        elif precision not in DTYPES:
            raise UserError(
                f"unknown precision '{precision}'; {suggest(precision, ['auto', 'int8', *DTYPES])}"
            )
        cast_for_scoring(self.module, device, DTYPES.get(precision, torch.float32))
        return replace(self, int8=None, fallback=fallback)

    def seen(self, split: str) -> np.ndarray:
        """The keys of the texts in the `train` or `validation` split of the model's run."""
        if self.folder is None or not (self.folder / _SEEN).exists():
            return np.empty(0, np.int64)
        return load((self.folder / _SEEN).read())[split].numpy()


def save_model(
    folder: Path, task: TrainableTask, weights: dict[str, Tensor], splits: Splits, about: dict[str, Any]
) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    settings, files = task.stored()
    save_file(weights, folder / _WEIGHTS)
    seen = {"train": splits.train, "validation": splits.validation}
    save_file(
        {name: torch.from_numpy(np.unique(text_keys(table))) for name, table in seen.items()}, folder / _SEEN
    )
    card = {
        "format_version": FORMAT_VERSION,
        "family": task.family,
        "heads": task.heads,
        "scripts": task.scripts,
    }
    card |= {**settings, "files": sorted(files), "data_fingerprint": splits.fingerprint, **about}
    for name, text in {**files, _CARD: json.dumps(card, indent=2, ensure_ascii=False)}.items():
        (folder / name).write_text(text, "utf-8")


def save_precisions(folder: Path, model: Model) -> None:
    """A copy of the model's folder, with its `precisions` and int8 weights."""
    assert model.folder
    model.folder.copy_to(Location.of(folder))
    card = {**json.loads((folder / _CARD).read_text("utf-8")), "precisions": model.precisions}
    (folder / _CARD).write_text(json.dumps(card, indent=2, ensure_ascii=False), "utf-8")
    if model.int8:
        save_file(model.int8, folder / _INT8)


def save_cascade(folder: Path, student: Model, fallback: Fallback) -> None:
    parts = {"student": student, "teacher": fallback.model}
    for name, model in parts.items():
        assert model.folder
        model.folder.copy_to(Location.of(folder / name))
    seen = {
        split: torch.from_numpy(np.union1d(*(model.seen(split) for model in parts.values())))
        for split in ("train", "validation")
    }
    save_file(seen, folder / _SEEN)
    card = {
        "format_version": FORMAT_VERSION,
        "family": _CASCADE,
        "heads": fallback.heads,
        "cut": fallback.cut,
    }
    (folder / _CARD).write_text(json.dumps(card, indent=2, ensure_ascii=False), "utf-8")


def load_model(name: str) -> Model:
    """A model folder, the run that holds one, or a Hugging Face classifier's name or folder."""
    path = Location.of(located(name))
    for folder in (path, path / "model"):
        if (folder / _CARD).exists():
            with folder.on_disk() as local, _reading(folder):
                return replace(_load_folder(name, local), folder=folder)
    if path.exists() and not (path.is_local and (path / "config.json").exists()):
        raise UserError(f"{name} is not a model folder: it has no {_CARD}")
    if not path.exists() and not re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", name):
        raise not_found(name, "model")
    # It comes with no validation rows to check on. bf16 is how such models are commonly served.
    unchecked = {"bf16": {"approved": True}}
    return Model(name, *load_hub_classifier(str(path) if path.exists() else name), precisions=unchecked)


@contextmanager
def _reading(folder: Location | None) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, KeyError, RuntimeError, SafetensorError) as error:
        raise UserError(f"the model folder {folder} is damaged: {first_line(error)}") from error


def _load_folder(name: str, folder: Path) -> Model:
    card = json.loads((folder / _CARD).read_text("utf-8"))
    if card["format_version"] > FORMAT_VERSION or card["family"] not in (*FAMILIES, _CASCADE):
        raise UserError(f"{name} was written by a newer hsrnn-dist; upgrade to load it")
    if card["family"] == _CASCADE:
        student, teacher = (_load_folder(name, folder / part) for part in ("student", "teacher"))
        both = hashlib.sha256(json.dumps([student.digest, teacher.digest, card]).encode()).hexdigest()
        return replace(student, digest=both, fallback=Fallback(teacher, card["heads"], card["cut"]))
    task = FAMILIES[card["family"]].restore(card, lambda file: (folder / file).read_text("utf-8"))
    weights, digest = load_file(folder / _WEIGHTS), hashlib.sha256()
    precisions = card.get("precisions", {})
    int8 = load_file(folder / _INT8) if "int8" in precisions else None
    for file in (_CARD, _WEIGHTS, *card["files"], *[_INT8] * bool(int8)):
        with (folder / file).open("rb") as stream:
            digest.update(hashlib.file_digest(stream, "sha256").digest())
    return Model(name, task, weights, digest.hexdigest(), precisions=precisions, int8=int8)
