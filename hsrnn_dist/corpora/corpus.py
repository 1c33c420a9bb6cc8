"""The one schema that every corpus is read into."""

from __future__ import annotations

import hashlib
import json
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hsrnn_dist.corpora.formats.records import column_key, text_problem
from hsrnn_dist.corpora.spool import chunks, in_lists, rows_where, spool, values
from hsrnn_dist.errors import UserError, suggest

SPLITS = ("train", "validation", "test")
RELEVANT_VOTE_SHARE = 0.1

SCHEMA = pa.schema(
    {
        "id": pa.string(),
        "corpus": pa.string(),
        "split": pa.string(),
        "text": pa.large_string(),
        "key": pa.int64(),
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
    part_of: str | None = None
    """The text of the document that it comes from. It then counts as that text, and is held out with it."""


def build_table(corpus: str, rows: Iterable[Row]) -> pa.Table:
    parts = in_lists(_checked(corpus, row) for row in rows)
    return spool((pa.Table.from_pylist(part, SCHEMA) for part in parts), SCHEMA)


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
    return {
        **vars(row),
        "corpus": corpus,
        "key": text_key(row.part_of or row.text),
        "relevant": relevant,
        "left_out": left_out,
    }


@lru_cache(maxsize=1)  # The parts of a document come one after another.
def text_key(text: str) -> int:
    plain = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    return int.from_bytes(hashlib.blake2b(plain.encode(), digest_size=8).digest(), "little", signed=True)


def is_usable(table: pa.Table) -> np.ndarray:
    return pc.is_null(table["left_out"]).to_numpy()


def in_split(table: pa.Table, split: str) -> np.ndarray:
    return pc.fill_null(pc.equal(table["split"], split), False).to_numpy()


def usable(table: pa.Table) -> pa.Table:
    return rows_where(table, is_usable(table))


def leave_out(table: pa.Table, mask: np.ndarray, reason: str) -> pa.Table:
    """Give a reason to the masked rows that have none yet."""
    reasons = pc.coalesce(table["left_out"], pc.if_else(pa.array(mask, pa.bool_()), reason, None))
    return with_column(table, "left_out", reasons)


def left_out_counts(table: pa.Table) -> dict[str, int]:
    return dict(Counter(filter(None, values(table, "left_out"))).most_common())


def with_column(table: pa.Table, name: str, column: Any) -> pa.Table:
    return table.set_column(table.schema.get_field_index(name), SCHEMA.field(name), column)


def with_labels(table: pa.Table, change: Callable[[int, dict[str, str]], dict[str, str]]) -> pa.Table:
    """`change` gets each row's number and labels."""
    schema = pa.schema([SCHEMA.field("labels")])
    parts = (
        pa.table([[change(*row) for row in enumerate(dicts(chunk, "labels"), place.start)]], schema=schema)
        for place, chunk in chunks(table)
    )
    return with_column(table, "labels", spool(parts, schema)["labels"])


def dicts(table: pa.Table, name: str) -> Iterator[dict[str, Any]]:
    return map(dict, values(table, name))


def column_values(table: pa.Table, name: str) -> list[str]:
    """Each row's label for a head, or else its cell in a column of that name. Empty where it has none."""
    names: dict[str, None] = {}
    cells = []
    for split, others, labels in zip(
        values(table, "split"), dicts(table, "columns"), dicts(table, "labels"), strict=True
    ):
        row = {"split": split, **others, **{column_key(head): label for head, label in labels.items()}}
        names |= dict.fromkeys(filter(None, row))
        cells.append((row.get(column_key(name)) or "").strip())
    if column_key(name) not in names:
        raise UserError(f"no column '{name}' to group by; {suggest(name, names)}")
    return cells


def text_keys(table: pa.Table) -> np.ndarray:
    """A 64-bit hash a row. Texts that differ only in case, spacing or character width share one."""
    return table["key"].to_numpy()


def sampled(table: pa.Table, max_bytes: int) -> pa.Table:
    """Every row, or evenly spaced ones if there are more than about `max_bytes` of text."""
    return rows_where(table, np.arange(len(table)) % (1 + table["text"].nbytes // max_bytes) == 0)


def content_digest(*tables: pa.Table, also: Iterable[str] = ()) -> str:
    """Of the texts, their labels and any other named columns, in order."""
    digest = hashlib.sha256()
    for table in tables:
        columns = (values(table, name) for name in ("text", "labels", "strengths", *also))
        for rows in in_lists(zip(*columns, strict=True)):
            digest.update(json.dumps(rows).encode())
    return digest.hexdigest()[:16]
