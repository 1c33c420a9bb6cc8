"""Input files, cut into pieces of rows that travel from the readers to the writer."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from hsrnn_dist.corpora.formats.reading import read_records
from hsrnn_dist.corpora.formats.records import BadRow, column_key
from hsrnn_dist.errors import UserError, first_line
from hsrnn_dist.labelling.folder import REASON, Version, source_key
from hsrnn_dist.labelling.settings import Settings
from hsrnn_dist.labelling.stamps import stamp_of
from hsrnn_dist.storage import Location

_CHARS_A_ROW = 256
"""A piece of long texts is cut short, to take about as long as one of posts."""


@dataclass(frozen=True)
class Work:
    """A file to label."""

    version: Version
    file: Location
    size: int
    stamp: str | None = None
    """None where `file` is old labels, whose input is not at hand."""
    old_rejects: Location | None = None
    saved_rows: int = 0


@dataclass(frozen=True)
class Piece:
    source: str
    start: int
    rows: pa.Table
    is_last: bool = False
    error: str | None = None


def input_schema(settings: Settings) -> pa.Schema:
    columns = {"id": pa.string(), "source": pa.string(), "row": pa.int64(), "text": pa.string()}
    return pa.schema([*columns.items(), *((name, pa.string()) for name in settings.keep)])


def read_parcels(works: Iterable[Work], settings: Settings, size: int) -> Iterator[list[Piece]]:
    """Lists of pieces with about `size` rows in all, so that small files fill a batch together."""
    parcel: list[Piece] = []
    filled = 0.0
    for work in works:
        for piece in _pieces(work, settings, size):
            parcel.append(piece)
            filled += max(1, len(piece.rows), piece.rows.nbytes / _CHARS_A_ROW)
            if filled >= size:
                yield parcel
                parcel, filled = [], 0
    if parcel:
        yield parcel


def _pieces(work: Work, settings: Settings, size: int) -> Iterator[Piece]:
    schema = input_schema(settings).append(pa.field(REASON, pa.string()))
    source, start = work.version.source, work.saved_rows
    batch: list[dict[str, Any]] = []
    chars = 0

    def cut(is_last: bool) -> Piece:
        if work.stamp and stamp_of(work.file) != work.stamp:
            raise UserError(f"{source}: it changed while it was being read")
        return Piece(source, start, pa.Table.from_pylist(batch, schema), is_last)

    try:
        for row in islice(_input_rows(work, settings) if work.stamp else _stored_rows(work), start, None):
            batch.append(row)
            chars += len(row.get("text", ""))
            if len(batch) == size or chars >= size * _CHARS_A_ROW:
                yield cut(False)
                start, batch, chars = start + len(batch), [], 0
        yield cut(True)
    except Exception as error:  # Whatever one file does to a parser, the others are still labelled.
        message = first_line(error) if isinstance(error, UserError) else f"{source}: {first_line(error)}"
        yield Piece(source, start, schema.empty_table(), error=message)


def _input_rows(work: Work, settings: Settings) -> Iterator[dict[str, Any]]:
    source, key = work.version.source, source_key(work.version.source)
    kept = [(name, column_key(name)) for name in settings.keep]
    for number, record in enumerate(read_records(work.file, settings.request)):
        if isinstance(record, BadRow):
            yield {"source": source, "row": number, REASON: record.reason}
        else:
            identifier = record.get(settings.id_column or "id") or f"{key}-{number}"
            row = {"id": identifier, "source": source, "row": number, "text": record[settings.text_column]}
            yield row | {name: record.get(column) for name, column in kept}


def _stored_rows(work: Work) -> Iterator[dict[str, Any]]:
    yield from _parquet_rows(work.file)
    if work.old_rejects:
        for reject in _parquet_rows(work.old_rejects):
            yield {"source": reject["source"], "row": reject["row"], REASON: reject["reason"]}


def _parquet_rows(file: Location) -> Iterator[dict[str, Any]]:
    with pq.ParquetFile(file.path, filesystem=file.fs, pre_buffer=False) as parquet:
        for batch in parquet.iter_batches(4096):
            yield from batch.to_pylist()
