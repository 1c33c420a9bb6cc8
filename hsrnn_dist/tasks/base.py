"""What the trainer, the evaluator and the labelling job need from a model family."""

from __future__ import annotations

import hashlib
import io
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn

from hsrnn_dist.config.schema import Source
from hsrnn_dist.corpora.splits import Splits
from hsrnn_dist.errors import UserError
from hsrnn_dist.hardware import prefetched
from hsrnn_dist.storage import Location
from hsrnn_dist.text.pieces import Cutter

Tokens = np.ndarray
"""One encoded text: int32 [tokens]."""
Scores = dict[str, np.ndarray]
"""Head → float32 [rows, labels]."""
Metrics = dict[str, dict[str, float]]
"""Head → metric → value."""

_GPU_TOKENS = 32768


@dataclass(frozen=True)
class Workbench:
    """What a task may use while it prepares."""

    seed: int
    say: Callable[[str], None]
    cache: Location | None = None

    def remembered(self, inputs: object, compute: Callable[[], np.ndarray]) -> np.ndarray:
        """Computed once for all attempts and trials whose `inputs` have the same repr."""
        if self.cache is None:
            return compute()
        file = self.cache / f"{hashlib.sha256(repr(inputs).encode()).hexdigest()[:32]}.npy"
        if file.exists():
            return np.load(io.BytesIO(file.read()))
        array = compute()
        with file.write_whole(self.cache, lambda: None) as stream:
            np.save(stream, array)
        return array


class Task(ABC):
    """Everything about a model except its weights."""

    heads: dict[str, list[str]]
    scripts: list[str]
    """The writing systems that the model can read."""
    threshold: float | None = None
    """Θ, for a model that ranks."""
    gives_labels: ClassVar[bool] = True
    """A generator gives text instead."""
    tokens_a_core: ClassVar[int] = 512
    """On a CPU, a batch of this many keeps its activations in the cache."""
    token_budget: int | None = None
    """Tokens in a batch, once the device's default has run out of memory."""

    @abstractmethod
    def encode(self, texts: Sequence[str]) -> list[Tokens]: ...

    @abstractmethod
    def collate(self, rows: Sequence[Tokens]) -> dict[str, Tensor]:
        """The arguments of the model's forward pass."""

    @abstractmethod
    def scores(self, model: nn.Module, rows: Sequence[Tokens]) -> Scores: ...

    @abstractmethod
    def read(self, source: Source) -> pa.Table:
        """A corpus to evaluate on, fitted to the model's labels."""

    @abstractmethod
    def targets(self, table: pa.Table) -> np.ndarray:
        """float32 [rows, the family's own width]"""

    @abstractmethod
    def measure(self, scores: Scores, targets: np.ndarray) -> Metrics: ...

    def top_labels(self, head: str, scores: np.ndarray) -> np.ndarray:
        return np.array(self.heads[head], object)[scores.argmax(1)]

    def logits(self, model: nn.Module, rows: Sequence[Tokens]) -> Tensor:
        """[rows, labels] on the CPU, computed in batches by length under a token budget."""
        device = next(model.parameters()).device
        default = _GPU_TOKENS if device.type == "cuda" else self.tokens_a_core * torch.get_num_threads()
        while True:
            budget = self.token_budget or default
            batches = list(batches_by_length([len(row) for row in rows], budget))
            try:
                with torch.inference_mode():
                    inputs = prefetched((self.collate([rows[i] for i in batch]) for batch in batches), device)
                    parts = [model(**arguments) for arguments in inputs]
                return torch.cat(parts).float().cpu()[np.argsort(np.concatenate(batches))]
            except torch.OutOfMemoryError as error:
                if len(batches) == len(rows):
                    raise UserError(
                        "the GPU ran out of memory on a single text; give each worker more of it"
                    ) from error
                self.token_budget = budget // 2


class TrainableTask(Task):
    family: ClassVar[str]
    headline: ClassVar[str]
    """The metric that chooses the best epoch. Higher is better."""

    @classmethod
    @abstractmethod
    def prepare(cls, config: Any, splits: Splits, bench: Workbench) -> tuple[Self, nn.Module]:
        """The task and its untrained model. Only training rows shape them."""

    @classmethod
    @abstractmethod
    def heads_of(cls, config: Any, splits: Splits) -> dict[str, list[str]]:
        """The heads and labels of the task that `prepare` would give."""

    @classmethod
    @abstractmethod
    def cutter(cls, config: Any) -> Cutter | None: ...

    @classmethod
    @abstractmethod
    def columns(cls, metrics: Iterable[str]) -> dict[str, str]:
        """Metric → heading, for those that the papers' tables show. ↓ marks a loss."""

    def encode_pieces(self, pieces: pa.ChunkedArray) -> list[Tokens]:
        """What `encode` gives for the texts that the cutter made these of."""
        return [row.values.to_numpy() for row in pieces]

    def training_inputs(self, rows: Sequence[Tokens], targets: np.ndarray, epoch: int) -> dict[str, Tensor]:
        """The arguments of a forward pass in training. The first epoch is 0."""
        return self.collate(rows)

    def truths(self, targets: np.ndarray) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """Head → each label's true share, and whether it applies. Both are [rows, labels]."""
        return {}

    @abstractmethod
    def loss_weights(self, targets: Tensor) -> Tensor:
        """[terms]: what each term of the loss is divided by, once it is summed over all workers."""

    @abstractmethod
    def loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        """[terms], each summed over the rows."""

    def tuned(self, scores: Scores, targets: np.ndarray) -> tuple[Self, Scores]:
        """The task with whatever it learns from validation scores, and the scores that it would give."""
        return self, scores

    def int8_weights(self, model: nn.Module, rows: Sequence[Tokens]) -> dict[str, Tensor] | None:
        """Calibrated on the rows, for a model that can run in int8."""
        return None

    @abstractmethod
    def stored(self) -> tuple[dict[str, Any], dict[str, str]]:
        """The settings for model.json, and other text files by name."""

    @classmethod
    @abstractmethod
    def restore(cls, card: dict[str, Any], read_file: Callable[[str], str]) -> Self: ...

    @abstractmethod
    def build_model(self) -> nn.Module:
        """A model of the right shape, to load weights into."""


def batches_by_length(lengths: Sequence[int], budget: int) -> Iterator[list[int]]:
    """Row numbers, shortest first. Padded, a batch fits the budget, unless it is a single row."""
    batch: list[int] = []
    for row in sorted(range(len(lengths)), key=lengths.__getitem__):
        if batch and (len(batch) + 1) * lengths[row] > budget:
            yield batch
            batch = []
        batch.append(row)
    if batch:
        yield batch


def joined(parts: Iterable[Scores]) -> Scores:
    parts = list(parts)
    return {head: np.concatenate([part[head] for part in parts]) for head in parts[0]}
