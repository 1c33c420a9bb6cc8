"""The one schema that every corpus is read into."""

from __future__ import annotations

import hashlib
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hsrnn_dist.corpora.formats.records import text_problem

SPLITS = ("train", "validation", "test")
RELEVANT_VOTE_SHARE = 0.1

SCHEMA = pa.schema(
    {
        "id": pa.string(),
        "corpus": pa.string(),
        "split": pa.string(),
        "text": pa.large_string(),
        "labels": pa.map_(pa.string(), pa.string()),
        "strengths": pa.map_(pa.string(), pa.float64()),
        "are_votes": pa.bool_(),
        "relevant": pa.list_(pa.string()),
        "columns": pa.map_(pa.string(), pa.string()),
        "left_out": pa.string(),
    }
)


@dataclass
class Row:
    id: str
    text: str = ""
    split: str | None = None
    labels: dict[str, str] = field(default_factory=dict)
    """Head → label. A row may have any of the heads."""
    strengths: dict[str, float] = field(default_factory=dict)
    """Emotion → votes or intensity."""
    are_votes: bool = False
    columns: Mapping[str, str | None] = field(default_factory=dict)
    """Other columns, to group scores by."""
    left_out: str | None = None
    """Why the row cannot be used."""


def build_table(corpus: str, rows: Iterable[Row]) -> pa.Table:
    return pa.Table.from_pylist([_checked(corpus, row) for row in rows], SCHEMA)


def _checked(corpus: str, row: Row) -> dict[str, Any]:
    total = sum(row.strengths.values())
    floor = RELEVANT_VOTE_SHARE if row.are_votes else 0
    relevant = [emotion for emotion, value in row.strengths.items() if total and value / total > floor]
    if row.labels or relevant:
        unlabelled = None
    elif total:
        unlabelled = "no emotion above 10% of the votes"
    elif row.strengths:
        unlabelled = "no votes" if row.are_votes else "all intensities are zero"
    else:
        unlabelled = "no label"
    left_out = row.left_out or text_problem(row.text) or unlabelled
    return {**vars(row), "corpus": corpus, "relevant": relevant, "left_out": left_out}


def usable(table: pa.Table) -> pa.Table:
    return table.filter(pc.is_null(table["left_out"]))


def leave_out(table: pa.Table, mask: np.ndarray, reason: str) -> pa.Table:
    """Give a reason to the masked rows that have none yet."""
    reasons = pc.coalesce(table["left_out"], pc.if_else(pa.array(mask, pa.bool_()), reason, None))
    return with_column(table, "left_out", reasons)


def left_out_counts(table: pa.Table) -> dict[str, int]:
    return dict(Counter(table["left_out"].drop_null().to_pylist()).most_common())


def with_column(table: pa.Table, name: str, values: Any) -> pa.Table:
    if isinstance(values, list | np.ndarray):
        values = pa.array(values, SCHEMA.field(name).type)
    return table.set_column(table.schema.get_field_index(name), SCHEMA.field(name), values)


def dicts(table: pa.Table, name: str) -> list[dict[str, Any]]:
    return [dict(pairs) for pairs in table[name].to_pylist()]


def text_keys(table: pa.Table) -> np.ndarray:
    """A 64-bit hash a row. Texts that differ only in case, spacing or character width share one."""

    def key(text: str) -> bytes:
        plain = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
        return hashlib.blake2b(plain.encode(), digest_size=8).digest()

    return np.frombuffer(b"".join(map(key, table["text"].to_pylist())), "<i8").copy()
