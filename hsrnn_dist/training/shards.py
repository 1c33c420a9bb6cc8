"""The rows that each worker holds."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hsrnn_dist.corpora.splits import Splits
from hsrnn_dist.tasks.base import Task, Tokens
from hsrnn_dist.training.lanes import deal, worker_of
from hsrnn_dist.training.plan import Plan

VALIDATION_STREAM = -1


@dataclass(frozen=True)
class Shard:
    tokens: Sequence[Tokens]
    targets: np.ndarray
    streams: np.ndarray
    seats: np.ndarray

    @classmethod
    def of(cls, encoded: pa.Table) -> Shard:
        tokens, targets, streams, seats = (
            encoded[name].to_numpy() for name in ("tokens", "targets", "stream", "seat")
        )
        return cls(list(tokens), np.stack(targets), streams, seats)


def seated_rows(plan: Plan, splits: Splits, workers: int) -> pa.Table:
    """Every training and validation row with its place, sorted by worker."""
    parts = []
    for stream, table in [(VALIDATION_STREAM, splits.validation), *enumerate(splits.streams)]:
        seats = deal(pc.utf8_length(table["text"]).to_numpy(), plan.config.seed)
        columns = {
            "text": table["text"],
            "targets": pa.array(list(plan.task.targets(table)), pa.list_(pa.float32())),
            "stream": np.full(len(seats), stream),
            "seat": seats,
            "worker": worker_of(seats, plan.schedule.batch_size, workers),
        }
        parts.append(pa.table(columns))
    return pa.concat_tables(parts).sort_by("worker")


def encode_rows(rows: pa.Table, task: Task) -> pa.Table:
    tokens = pa.array(task.encode(rows["text"].to_pylist()), pa.list_(pa.int32()))
    return rows.drop_columns("text").append_column("tokens", tokens)
