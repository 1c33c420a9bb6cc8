"""What transformer classifiers share: subword tokens, windows over long texts, one label a head."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn

from hsrnn_dist.config.schema import Source
from hsrnn_dist.corpora.catalog import published_folder
from hsrnn_dist.corpora.corpus import dicts
from hsrnn_dist.corpora.selection import read_classified
from hsrnn_dist.errors import UserError, first_line
from hsrnn_dist.metrics.calibration import calibration_error
from hsrnn_dist.metrics.classification import classification_metrics
from hsrnn_dist.tasks.base import Metrics, Scores, Task, Tokens
from hsrnn_dist.text.subwords import Subwords

Columns = TypeVar("Columns", np.ndarray, Tensor)


@dataclass(frozen=True)
class Windows:
    """The logits of every window of some texts, and ways to make one row a text of them."""

    logits: Tensor
    starts: np.ndarray
    lengths: np.ndarray

    def mean(self, values: np.ndarray) -> np.ndarray:
        weights = np.maximum(self.lengths, 1)[:, None]
        return (
            np.add.reduceat(values * weights, self.starts) / np.add.reduceat(weights, self.starts)
        ).astype(np.float32)

    def worst(self, harm: np.ndarray) -> np.ndarray:
        """The number of each text's most harmful window."""
        text = np.searchsorted(self.starts, np.arange(len(harm)), "right")
        return np.lexsort((-harm, text))[self.starts]


class ClassifierTask(Task):
    subwords: Subwords

    def collate(self, rows: Sequence[Tokens]) -> dict[str, Tensor]:
        framed = [self.subwords.framed(row) for row in rows]
        return {
            "tokens": torch.from_numpy(np.concatenate(framed)).long(),
            "lengths": torch.tensor([len(row) for row in framed]),
        }

    def windows(self, model: nn.Module, rows: Sequence[Tokens]) -> Windows:
        by_text = [self.subwords.windows(row) for row in rows]
        windows = [window for text in by_text for window in text]
        starts = np.cumsum([0, *map(len, by_text)])[:-1]
        return Windows(self.logits(model, windows), starts, np.array([len(window) for window in windows]))

    def read(self, source: Source) -> pa.Table:
        # A published corpus may have a class that the model was not given. In a table, it is a mistake.
        return read_classified(source, self.heads, skip_unknown=published_folder(source) is not None)

    def targets(self, table: pa.Table) -> np.ndarray:
        """The heads side by side: one-hot, or a teacher's scores, or zeros where a row has no label."""
        pairs = [
            (head, label, soft_label(head, label)) for head, labels in self.heads.items() for label in labels
        ]
        rows = (
            [soft.get(key, own.get(head) == label) for head, label, key in pairs]
            for own, soft in zip(dicts(table, "labels"), dicts(table, "strengths"), strict=True)
        )
        return np.fromiter(rows, (np.float32, (len(pairs),)), len(table))

    def by_head(self, values: Columns) -> dict[str, Columns]:
        ends = list(accumulate(map(len, self.heads.values()), initial=0))
        return {
            head: values[:, start:end] for head, (start, end) in zip(self.heads, pairwise(ends), strict=True)
        }

    def measure(self, scores: Scores, targets: np.ndarray) -> Metrics:
        metrics = {}
        for head, own in self.by_head(targets).items():
            if (known := own.any(1)).any():
                given, truth = scores[head][known], own[known].argmax(1)
                metrics[head] = {
                    "rows": int(known.sum()),
                    **classification_metrics(given.argmax(1), truth, self.heads[head]),
                    "calibration_error": calibration_error(given, truth),
                }
        return metrics


def soft_label(head: str, label: str) -> str:
    """The key, among a row's strengths, of a teacher's score for a label."""
    return f"{head}\0{label}"


def from_hub(name: str, load: Callable[..., Any], **options: Any) -> tuple[Any, Any]:
    """What `load` gives for a Hugging Face name or folder, and the tokenizer."""
    return _loaded(name, load, dtype=torch.float32, **options), hub_tokenizer(name)


def hub_tokenizer(name: str) -> Any:
    from transformers import AutoTokenizer

    tokenizer = _loaded(name, AutoTokenizer.from_pretrained)
    # Without tokenizer files, transformers builds one that knows the special tokens and nothing else.
    if not hasattr(tokenizer, "backend_tokenizer") or len(tokenizer) <= len(tokenizer.all_special_tokens):
        raise UserError(f"the model '{name}' has no tokenizer that the tokenizers library can run")
    return tokenizer


def _loaded(name: str, load: Callable[..., Any], **options: Any) -> Any:
    from transformers import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        return load(name, trust_remote_code=False, **options)
    except (OSError, ValueError) as error:
        raise UserError(
            f"cannot load the model '{name}' from a folder or Hugging Face: {first_line(error)}"
        ) from error


def token_limit(config: Any) -> int:
    limit = getattr(config, "max_position_embeddings", 512)
    # RoBERTa and its kin number positions from 2, in a table of 514.
    return limit - 2 if limit % 8 == 2 else limit
