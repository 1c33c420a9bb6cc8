"""Rewriting a sentence so that it has another emotion."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any, Self

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from hsrnn_dist.config.schema import CONTROL_HEAD, GeneratorConfig, Source
from hsrnn_dist.corpora.corpus import dicts
from hsrnn_dist.corpora.selection import read_classified
from hsrnn_dist.corpora.splits import Splits
from hsrnn_dist.corpora.spool import values
from hsrnn_dist.errors import UserError
from hsrnn_dist.hardware import prefetched
from hsrnn_dist.models.generator import Generator
from hsrnn_dist.tasks.base import Metrics, Scores, Tokens, TrainableTask, Workbench, batches_by_length
from hsrnn_dist.text.scripts import scripts_of_corpus
from hsrnn_dist.text.vocabulary import Vocabulary
from hsrnn_dist.text.words import spaced_words

_BATCH_WORDS = 4096
_TEMPERATURES = (0.5, 0.25)
"""Of the first epoch of transfer, and of the rest."""


@dataclass
class GeneratorTask(TrainableTask):
    family = "generator"
    headline = "transfer_score"
    gives_labels = False

    config: GeneratorConfig
    heads: dict[str, list[str]]
    scripts: list[str]
    vocabulary: Vocabulary

    @classmethod
    def heads_of(cls, config: GeneratorConfig, splits: Splits) -> dict[str, list[str]]:
        found = {row[CONTROL_HEAD] for row in dicts(splits.train, "labels")}
        if missing := [label for label in config.labels if label not in found]:
            raise UserError(f"no training row has the label '{missing[0]}'; set model.labels")
        return config.heads

    @classmethod
    def cutter(cls, config: GeneratorConfig) -> None:
        return None

    @classmethod
    def prepare(cls, config: GeneratorConfig, splits: Splits, bench: Workbench) -> tuple[Self, nn.Module]:
        texts = values(splits.train, "text")
        words = (_plain(word) for text in texts for word in spaced_words(text)[: config.max_words])
        vocabulary = Vocabulary.count(words, config.min_count, config.max_vocabulary, "model.min_count")
        task = cls(config, cls.heads_of(config, splits), scripts_of_corpus(splits.train), vocabulary)
        return task, task.build_model()

    def build_model(self) -> nn.Module:
        config = self.config
        return Generator(
            len(self.vocabulary),
            config.embedding,
            config.hidden,
            config.code,
            len(config.labels),
            config.noise,
        )

    def encode(self, texts: Sequence[str]) -> list[Tokens]:
        return [self.ids(spaced_words(text)[: self.config.max_words]) for text in texts]

    def ids(self, words: Sequence[str]) -> Tokens:
        return np.array(self.vocabulary.ids(map(_plain, words)), np.int32)

    def collate(self, rows: Sequence[Tokens]) -> dict[str, Tensor]:
        end = len(self.vocabulary)
        return {
            "words": pad_sequence([torch.tensor([*row.tolist(), end]) for row in rows], True, end),
            "lengths": torch.tensor([len(row) + 1 for row in rows]),
        }

    def training_inputs(self, rows: Sequence[Tokens], targets: np.ndarray, epoch: int) -> dict[str, Tensor]:
        since = epoch - self.config.reconstruction_epochs
        return self.collate(rows) | {
            "labels": torch.from_numpy(targets.argmax(1)),
            "temperature": torch.tensor(_TEMPERATURES[min(since, 1)] if since >= 0 else 0.0),
        }

    def loss_weights(self, targets: Tensor) -> Tensor:
        return targets.new_full([3], len(targets))

    def loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        return logits.sum(0) * logits.new_tensor([1, 1, self.config.transfer_weight])

    @torch.inference_mode()
    def rewrites(self, model: Any, rows: Sequence[Tokens], label: int) -> list[Tokens]:
        rewritten = list(rows)
        for batch, inputs in self._batches(model, rows):
            words, lengths = model.rewrite(**inputs, label=label)
            for row, own, length in zip(batch, words.cpu().numpy(), lengths.tolist(), strict=True):
                rewritten[row] = own[: length - 1].astype(np.int32)
        return rewritten

    @torch.inference_mode()
    def _verdicts(self, model: Any, rows: Sequence[Tokens]) -> np.ndarray:
        verdicts = np.zeros(len(rows), int)
        for batch, inputs in self._batches(model, rows):
            verdicts[batch] = model.classifier(**inputs).argmax(1).cpu().numpy()
        return verdicts

    def _batches(
        self, model: nn.Module, rows: Sequence[Tokens]
    ) -> Iterator[tuple[list[int], dict[str, Tensor]]]:
        batches = list(batches_by_length([len(row) + 1 for row in rows], _BATCH_WORDS))
        inputs = (self.collate([rows[row] for row in batch]) for batch in batches)
        return zip(batches, prefetched(inputs, next(model.parameters()).device), strict=True)

    def scores(self, model: nn.Module, rows: Sequence[Tokens]) -> Scores:
        """For a rewrite to each label: whether its own classifier agrees, and how much of the row is left."""
        on_target, kept = np.zeros((2, len(rows), len(self.config.labels)), np.float32)
        for label in range(len(self.config.labels)):
            rewritten = self.rewrites(model, rows, label)
            on_target[:, label] = self._verdicts(model, rewritten) == label
            kept[:, label] = [aligned(*pair).ratio() for pair in zip(rows, rewritten, strict=True)]
        return {"on_target": on_target, "words_kept": kept}

    def measure(self, scores: Scores, targets: np.ndarray) -> Metrics:
        """Over the rewrites to other labels than the rows' own."""
        means = {name: float(own[targets == 0].mean()) for name, own in scores.items()}
        both = (means["on_target"] * means["words_kept"]) ** 0.5
        return {CONTROL_HEAD: {"rows": len(targets), self.headline: both, **means}}

    @classmethod
    def columns(cls, metrics: Iterable[str]) -> dict[str, str]:
        return {"on_target": "On target", "words_kept": "Words kept", cls.headline: "Transfer score"}

    def read(self, source: Source) -> pa.Table:
        return read_classified(source, self.heads, skip_unknown=True)

    def targets(self, table: pa.Table) -> np.ndarray:
        labels = np.array([row.get(CONTROL_HEAD) for row in dicts(table, "labels")], object)
        return (labels[:, None] == np.array(self.config.labels, object)).astype(np.float32)

    def stored(self) -> tuple[dict[str, Any], dict[str, str]]:
        words = json.dumps({"vocabulary": self.vocabulary.words}, ensure_ascii=False)
        return {"config": self.config.model_dump()}, {"words.json": words}

    @classmethod
    def restore(cls, card: dict[str, Any], read_file: Callable[[str], str]) -> Self:
        vocabulary = Vocabulary(json.loads(read_file("words.json"))["vocabulary"])
        return cls(GeneratorConfig(**card["config"]), card["heads"], card["scripts"], vocabulary)


def aligned(row: Tokens, rewritten: Tokens) -> SequenceMatcher[int]:
    return SequenceMatcher(None, row.tolist(), rewritten.tolist(), autojunk=False)


def _plain(word: str) -> str:
    return word.strip().lower()
