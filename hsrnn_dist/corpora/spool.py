"""Arrow tables that live on disk, so that a corpus may be larger than memory."""

import tempfile
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

CHUNK_ROWS = 2048
T = TypeVar("T")


def spool(parts: Iterable[pa.Table], schema: pa.Schema) -> pa.Table:
    """The parts as one table, mapped from a nameless temporary file that goes when the table does."""
    with tempfile.NamedTemporaryFile(prefix="hsrnn-") as file:
        with pa.ipc.new_file(file.name, schema) as writer:
            for part in parts:
                writer.write_table(part)
        with pa.memory_map(file.name) as mapped:
            return pa.ipc.open_file(mapped).read_all()


def chunks(table: pa.Table) -> Iterator[tuple[slice, pa.Table]]:
    """Pieces that are safe to copy, each with its place in the table."""
    start = 0
    for batch in table.to_batches(CHUNK_ROWS):
        if batch.num_rows:
            yield slice(start, start + batch.num_rows), pa.Table.from_batches([batch])
        start += batch.num_rows


def rows_where(table: pa.Table, mask: np.ndarray) -> pa.Table:
    if mask.all():
        return table
    return spool((chunk.filter(mask[place]) for place, chunk in chunks(table)), table.schema)


def values(table: pa.Table, name: str) -> Iterator[Any]:
    for _, chunk in chunks(table.select([name])):
        yield from chunk[name].to_pylist()


def in_lists(items: Iterable[T], size: int = CHUNK_ROWS) -> Iterator[list[T]]:
    remaining = iter(items)
    return iter(lambda: list(islice(remaining, size)), [])
