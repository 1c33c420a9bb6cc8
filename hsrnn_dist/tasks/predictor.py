"""Texts in, label columns out, from one model or several."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch

from hsrnn_dist.corpora.formats.records import MAX_TEXT_CHARS, has_undecodable
from hsrnn_dist.corpora.spool import in_lists
from hsrnn_dist.errors import UserError
from hsrnn_dist.hardware import best_device
from hsrnn_dist.tasks.base import Scores, joined
from hsrnn_dist.tasks.folder import Model, load_model
from hsrnn_dist.text.scripts import READABLE_SHARE, script_shares, share_in

_TEXTS_AT_ONCE = 8192


class Predictor:
    def __init__(self, models: Sequence[Model]) -> None:
        if not models:
            raise UserError("name at least one model")
        for model in models:
            if not model.task.gives_labels:
                raise UserError(f"{model.name} is a generator and gives no labels; use hsrnn generate")
        for first, second in combinations(models, 2):
            heads = _shared_heads(first, second)
            if heads and set(first.task.scripts) & set(second.task.scripts):
                raise UserError(
                    f"{first.name} and {second.name} both give '{min(heads)}' for the same language"
                )
        # Sorted, so that the order of the --model options changes nothing.
        self.models = sorted(models, key=lambda model: (list(model.task.heads), model.digest))
        self.model_id = hashlib.sha256("".join(model.digest for model in self.models).encode()).hexdigest()[
            :16
        ]
        self.heads: dict[str, list[str]] = {}
        for model in self.models:
            for head, labels in model.task.heads.items():
                self.heads[head] = list(dict.fromkeys([*self.heads.get(head, ()), *labels]))
        self._ranked = {
            head for model in models if model.task.threshold is not None for head in model.task.heads
        }

    @classmethod
    def load(cls, names: Iterable[str], precision: str = "auto") -> Predictor:
        return cls([load_model(name) for name in names]).place(best_device(), precision)

    def place(self, device: torch.device, precision: str) -> Predictor:
        self.models = [model.placed(device, precision) for model in self.models]
        return self

    @property
    def schema(self) -> pa.Schema:
        fields = {}
        for head, labels in self.heads.items():
            fields[f"{head}_label"] = pa.string()
            fields[f"{head}_scores"] = pa.struct(dict.fromkeys(labels, pa.float32()))
            if head in self._ranked:
                fields[f"{head}_ranked"] = pa.list_(pa.string())
        return pa.schema(fields)

    def predict(self, texts: Iterable[str]) -> list[dict[str, Any]]:
        """One dict a text, with the label columns of the Parquet output."""
        parts = in_lists(checked_texts(texts), _TEXTS_AT_ONCE)
        return [row for part in parts for row in self.table(part).to_pylist()]

    def table(self, texts: Sequence[str]) -> pa.Table:
        """A row a text. A head is null where no model that has it can read the text."""
        numbers = {text: number for number, text in enumerate(dict.fromkeys(texts))}
        distinct = list(numbers)
        columns = {name: pa.nulls(len(distinct), self.schema.field(name).type) for name in self.schema.names}
        for model, readable in zip(self.models, self.readable(distinct), strict=True):
            if readable.any():
                scores = score_texts(model, [distinct[row] for row in np.flatnonzero(readable)])
                source_rows = pa.array(readable.cumsum() - 1, mask=~readable)
                for name, values in self._columns(model, scores).items():
                    columns[name] = pc.coalesce(values.take(source_rows), columns[name])
        return pa.table(columns, self.schema).take(pa.array([numbers[text] for text in texts], pa.int64()))

    def readable(self, texts: Sequence[str]) -> np.ndarray:
        """[models, texts]. Of two models that share a head, the one that reads more of a text has it."""
        shares = script_shares(texts)
        known = [share_in(model.task.scripts, shares) for model in self.models]
        readable = np.array(known) >= READABLE_SHARE
        for first, second in combinations(range(len(self.models)), 2):
            if _shared_heads(self.models[first], self.models[second]):
                readable[first] &= known[first] >= known[second]
                readable[second] &= known[second] > known[first]
        return readable

    def _columns(self, model: Model, scores: Scores) -> dict[str, pa.Array]:
        columns = {}
        for head, values in scores.items():
            labels = model.task.heads[head]
            own = dict(zip(labels, values.T, strict=True))
            fields = [
                pa.array(own.get(label, [None] * len(values)), pa.float32()) for label in self.heads[head]
            ]
            columns[f"{head}_label"] = pa.array(model.task.top_labels(head, values), pa.string())
            columns[f"{head}_scores"] = pa.StructArray.from_arrays(fields, self.heads[head])
            if model.task.threshold is not None:
                order = np.argsort(-values, 1, kind="stable")
                relevant = np.take_along_axis(values, order, 1) > model.task.threshold
                offsets = pa.array(np.append(0, relevant.sum(1).cumsum()), pa.int32())
                columns[f"{head}_ranked"] = pa.ListArray.from_arrays(
                    offsets, pa.array(labels).take(order[relevant])
                )
        return columns


def checked_texts(texts: Iterable[str]) -> list[str]:
    if isinstance(texts, str):
        raise UserError("pass a list of texts; for one, pass [text]")
    texts = list(texts)
    for number, text in enumerate(texts):
        if not isinstance(text, str) or has_undecodable([text]):
            raise UserError(f"text {number} is not a valid string")
        if len(text) > MAX_TEXT_CHARS:
            raise UserError(f"text {number} has {len(text):,} characters; the limit is {MAX_TEXT_CHARS:,}")
    return texts


def score_texts(model: Model, texts: Iterable[str]) -> Scores:
    parts = in_lists(texts, _TEXTS_AT_ONCE)
    return joined(_scores(model, part) for part in parts)


def margins(scores: Scores, heads: Iterable[str]) -> np.ndarray:
    """[rows]: the lead of the top label over the next, in the head where it is least."""
    return np.min([np.diff(np.sort(scores[head])[:, -2:])[:, 0] for head in heads], 0)


def in_order_of(model: Model, other: Model, scores: Scores) -> Scores:
    """The other's scores, for the model's heads and in the order of its labels."""
    return {
        head: scores[head][:, [other.task.heads[head].index(label) for label in labels]]
        for head, labels in model.task.heads.items()
    }


def _scores(model: Model, texts: Sequence[str]) -> Scores:
    scores = model.task.scores(model.module, model.task.encode(texts))
    if not all(np.isfinite(values).all() for values in scores.values()):
        raise UserError(f"{model.name} gave scores that are not numbers; try --precision fp32")
    if fallback := model.fallback:
        unsure = np.flatnonzero(margins(scores, fallback.heads) < fallback.cut)
        if len(unsure):
            second = _scores(fallback.model, [texts[row] for row in unsure.tolist()])
            for head, values in in_order_of(model, fallback.model, second).items():
                scores[head][unsure] = values
    return scores


def _shared_heads(first: Model, second: Model) -> set[str]:
    return first.task.heads.keys() & second.task.heads.keys()
