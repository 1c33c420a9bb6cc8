"""The counts of one labelling run."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from hsrnn_dist.labelling.folder import REASON


@dataclass
class Tally:
    """Rows count when their file is committed."""

    files_labelled: int = 0
    files_unchanged: int = 0
    unreadable: list[str] = field(default_factory=list)
    passed_over: list[str] = field(default_factory=list)
    rows_in: int = 0
    rows_resumed: int = 0
    rejected: Counter[str] = field(default_factory=Counter)
    labels: Counter[tuple[str, str]] = field(default_factory=Counter)

    @property
    def rows_labelled(self) -> int:
        return self.rows_in - self.rejected.total()

    def count(self, table: pa.Table, schema: pa.Schema) -> None:
        self.rows_in += len(table)
        self.rejected.update(table[REASON].drop_null().to_pylist())
        for head in (
            column.name.removesuffix("_scores") for column in schema if pa.types.is_struct(column.type)
        ):
            for label in pc.value_counts(table[f"{head}_label"].drop_null()).to_pylist():
                self.labels[head, label["values"]] += label["counts"]

    def add(self, other: Tally) -> None:
        for name, value in vars(other).items():
            total = getattr(self, name)
            total += value
            setattr(self, name, total)

    def summary(self, heads: list[str], seconds: float) -> dict[str, Any]:
        by_head = {
            head: {label: n for (own, label), n in self.labels.most_common() if own == head} for head in heads
        }
        return {
            "files": {
                "labelled": self.files_labelled,
                "unchanged": self.files_unchanged,
                "unreadable": self.unreadable,
                "passed_over": self.passed_over,
            },
            "rows_in": self.rows_in,
            "rows_labelled": self.rows_labelled,
            "rows_rejected": dict(self.rejected),
            "rows_resumed": self.rows_resumed,
            "rows_null": {
                head: self.rows_labelled - sum(counts.values()) for head, counts in by_head.items()
            },
            "label_shares": {
                head: {label: round(n / sum(counts.values()), 6) for label, n in counts.items()}
                for head, counts in by_head.items()
            },
            "seconds": round(seconds, 2),
            "rows_per_second": round((self.rows_in - self.rows_resumed) / seconds, 1),
        }
