"""One entry point for every format: `read_records`."""

from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import PurePosixPath

import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import CalamineError, CalamineWorkbook

from hsrnn_dist.corpora.formats.delimited import read_delimited
from hsrnn_dist.corpora.formats.json_rows import read_json, read_json_lines
from hsrnn_dist.corpora.formats.records import (
    HEADER_SEARCH_ROWS,
    MAX_TEXT_CHARS,
    BadRow,
    Record,
    Request,
    as_text,
    column_key,
    has_undecodable,
    open_seekable,
    open_text,
    text_problem,
)
from hsrnn_dist.errors import UserError, first_line
from hsrnn_dist.storage import Location


def read_records(file: Location, request: Request) -> Iterator[Record | BadRow]:
    """One item for each row of the file: a record with usable text, or the reason why there is none."""
    reader = READERS.get(format_of(file.name))
    if reader is None:
        raise UserError(f"{file}: unsupported file type (supported: {' '.join(READERS)}, each also as .gz)")
    text_key = column_key(request.text_column)
    try:
        for record in reader(file, request):
            if isinstance(record, BadRow):
                yield record
            elif problem := text_problem(record.get(text_key)):
                yield BadRow(problem)
            elif has_undecodable(record.values()):
                yield BadRow("invalid characters for the file's encoding")
            else:
                yield record
    except (UserError, OSError, UnicodeError, pa.ArrowException, CalamineError) as error:
        raise UserError(f"{file}: {first_line(error)}") from error


def format_of(name: str) -> str:
    return PurePosixPath(name.lower().removesuffix(".gz")).suffix


def _read_parquet(file: Location, request: Request) -> Iterator[Record | BadRow]:
    with open_seekable(file) as stream:
        # Without a buffer size, a whole row group is read into memory.
        parquet = pq.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
        names = parquet.schema_arrow.names
        request.check_columns(names)
        text = next(field for field in parquet.schema_arrow if request.is_header([field.name]))
        if pa.types.is_nested(text.type):
            raise UserError(f"the column '{text.name}' holds {text.type}, not text")
        if request.optional is not None:
            wanted = {
                column_key(name) for name in (request.text_column, *request.required, *request.optional)
            }
            names = [name for name in names if column_key(name) in wanted]
        for batch in parquet.iter_batches(4096, columns=names, use_threads=False):
            keys = [column_key(name) for name in batch.column_names]
            for cells in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                yield dict(zip(keys, map(as_text, cells), strict=True))


def _read_workbook(file: Location, request: Request) -> Iterator[Record | BadRow]:
    """Every sheet that has the text column, in order."""
    with open_seekable(file) as stream:
        workbook = CalamineWorkbook.from_filelike(stream)
    first_rows: list[list[str]] = []
    found = False
    for name in workbook.sheet_names:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False).to_python()
        rows = ([as_text(cell) or "" for cell in row] for row in sheet)
        above: list[list[str]] = []
        for header in islice(rows, HEADER_SEARCH_ROWS):
            if request.is_header(header, above):
                request.check_columns(header)
                found = True
                keys = [column_key(cell) for cell in header]
                yield from (dict(zip(keys, row, strict=True)) for row in rows if any(map(str.strip, row)))
            above.append(header)
        first_rows += above[:5]
    if first_rows and not found:
        raise request.missing_header(first_rows)


def _read_plain_text(file: Location, request: Request) -> Iterator[Record | BadRow]:
    request.check_columns([request.text_column])
    key = column_key(request.text_column)
    with open_text(file, request.encoding) as stream:
        if request.whole_files:
            yield {key: stream.read(MAX_TEXT_CHARS + 1)}
        else:
            yield from ({key: line.rstrip("\r\n")} for line in stream if line.strip())


READERS: dict[str, Callable[[Location, Request], Iterator[Record | BadRow]]] = {
    ".parquet": _read_parquet,
    ".csv": read_delimited,
    ".tsv": read_delimited,
    ".jsonl": read_json_lines,
    ".ndjson": read_json_lines,
    ".json": read_json,
    ".xlsx": _read_workbook,
    ".txt": _read_plain_text,
}
