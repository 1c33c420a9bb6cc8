"""The rows that each worker holds."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hsrnn_dist.corpora.splits import Splits
from hsrnn_dist.corpora.spool import CHUNK_ROWS, chunks, spool
from hsrnn_dist.tasks.base import Tokens, TrainableTask
from hsrnn_dist.text.pieces import PIECES
from hsrnn_dist.training.lanes import deal, worker_of
from hsrnn_dist.training.plan import Plan

HELD_OUT_STREAM = -1


class Shard:
    """A worker's encoded rows. The tokens stay on its disk, and are read as steps ask for them."""

    def __init__(self, blocks: Iterable[pa.Table]) -> None:
        first = next(blocks := iter(blocks))
        table = spool(chain([first], blocks), first.schema)
        self._tokens = table["tokens"]
        self.targets = pc.list_flatten(table["targets"]).to_numpy().reshape(len(table), -1)
        self.streams, self.seats = table["stream"].to_numpy(), table["seat"].to_numpy()
        places = _place(self.streams, self.seats)
        self._rows = np.argsort(places)
        self._places = places[self._rows]

    def tokens(self, rows: Iterable[int]) -> list[Tokens]:
        return [self._tokens[row].values.to_numpy() for row in rows]

    def rows_at(self, stream: int, seats: np.ndarray) -> list[int]:
        """The rows in those of the seats that this worker holds."""
        places = _place(np.int64(stream), seats)
        nearest = np.searchsorted(self._places, places).clip(max=len(self._places) - 1)
        return self._rows[nearest[self._places[nearest] == places]].tolist()

    def rows_in(self, stream: int) -> Iterator[int]:
        return map(int, np.flatnonzero(self.streams == stream))


def streams_of(splits: Splits) -> dict[int, pa.Table]:
    """The rows that a training run needs."""
    return {HELD_OUT_STREAM: splits.validation, **dict(enumerate(splits.streams))}


def seated_blocks(
    plan: Plan, streams: Mapping[int, pa.Table], workers: int
) -> Iterator[tuple[int, pa.Table]]:
    """Every row with its place, in blocks that each belong to one worker."""
    for stream, table in streams.items():
        content = PIECES if PIECES in table.column_names else "text"
        seats = deal(pc.utf8_length(table["text"]).to_numpy(), plan.config.seed)
        waiting: list[list[pa.Table]] = [[] for _ in range(workers)]
        for place, chunk in chunks(table):
            columns = {
                content: chunk[content],
                "targets": pa.array(list(plan.task.targets(chunk)), pa.list_(pa.float32())),
                "stream": np.full(len(chunk), stream),
                "seat": seats[place],
            }
            rows, owners = pa.table(columns), worker_of(seats[place], plan.schedule.batch_size, workers)
            for worker, parts in enumerate(waiting):
                parts.append(rows.filter(owners == worker))
                count = sum(map(len, parts))
                if count >= CHUNK_ROWS or (count and place.stop == len(table)):
                    yield worker, pa.concat_tables(parts).combine_chunks()
                    parts.clear()


def encode_rows(rows: pa.Table, task: TrainableTask) -> pa.Table:
    is_cut = PIECES in rows.column_names
    tokens = task.encode_pieces(rows[PIECES]) if is_cut else task.encode(rows["text"].to_pylist())
    return rows.select(["targets", "stream", "seat"]).append_column(
        "tokens", pa.array(tokens, pa.list_(pa.int32()))
    )


def _place(stream: np.ndarray | np.int64, seats: np.ndarray) -> np.ndarray:
    return (stream << 40) + seats
