"""What every reader is asked for, and what it yields."""

import io
import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import takewhile
from typing import BinaryIO, TextIO

import chardet
import pyarrow as pa

from hsrnn_dist.errors import UserError
from hsrnn_dist.storage import Location

MAX_TEXT_CHARS = 200_000
HEADER_SEARCH_ROWS = 50
_DETECTION_BYTES = 1 << 20
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "gb18030", "cp1252"]
_SURROGATE = re.compile("[\ud800-\udfff]")

Record = Mapping[str, str | None]
"""Cells exactly as typed, by `column_key`."""


@dataclass(frozen=True)
class BadRow:
    reason: str


MALFORMED = BadRow("malformed row")


@dataclass(frozen=True)
class Request:
    text_column: str = "text"
    required: tuple[str, ...] = ()
    """Other columns that the file must have."""
    optional: tuple[str, ...] | None = None
    """Columns to read where they exist; None stands for all."""
    encoding: str | None = None
    whole_files: bool = False
    """A text file is one row, instead of one row a line."""

    def check_columns(self, names: Iterable[str]) -> None:
        names = [name for name in names if name.strip()]
        keys = [column_key(name) for name in names]
        for column in (self.text_column, *self.required):
            if column_key(column) not in keys:
                raise _no_column(column, names)
        for column in (self.text_column, *self.required, *(self.optional or ())):
            if keys.count(column_key(column)) > 1:
                raise UserError(f"more than one column is named '{column}'")

    def missing_header(self, first_rows: Iterable[Sequence[str]]) -> UserError:
        """The first of the fullest rows is the likeliest header, so it is the one to quote."""
        filled = ([cell for cell in row if cell.strip()] for row in first_rows)
        return _no_column(self.text_column, max(filled, key=len))

    def is_header(self, cells: Sequence[str], above: Iterable[Sequence[str]] = ()) -> bool:
        """Under a row as full as itself, a row is data, even if one of its cells happens to read "text"."""

        def filled(row: Sequence[str]) -> int:
            return sum(bool(cell.strip()) for cell in row)

        if column_key(self.text_column) not in map(column_key, cells):
            return False
        block = takewhile(filled, reversed(list(above)))
        return not any(len(row) == len(cells) and filled(row) >= max(2, filled(cells)) for row in block)


def _no_column(column: str, names: Sequence[str]) -> UserError:
    return UserError(f"no column '{column}' (found: {', '.join(name[:30] for name in names[:20]) or 'none'})")


def column_key(name: str) -> str:
    """`Hate Type`, `hate-type` and `hate_type` name one column."""
    return "_".join(name.casefold().replace("-", " ").split())


def as_text(cell: object) -> str | None:
    """A typed cell as a person would have typed it."""
    if cell is None or isinstance(cell, str):
        return cell
    if isinstance(cell, bytes):
        return cell.decode(errors="surrogateescape")
    if isinstance(cell, float) and math.isnan(cell):
        return None
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, dict | list | bool):
        return json.dumps(
            cell,
            ensure_ascii=False,
            default=lambda inner: float(inner) if isinstance(inner, Decimal) else str(inner),
        )
    return str(cell)


def text_problem(text: str | None) -> str | None:
    if text is None:
        return "null text"
    if len(text) > MAX_TEXT_CHARS:
        return f"text over {MAX_TEXT_CHARS:,} characters"
    return None if text.strip() else "empty text"


def has_undecodable(cells: Iterable[str | None]) -> bool:
    return any(cell and not cell.isascii() and _SURROGATE.search(cell) for cell in cells)


def open_bytes(file: Location) -> BinaryIO:
    compression = "gzip" if file.name.lower().endswith(".gz") else None
    return io.BufferedReader(file.fs.open_input_stream(file.path, compression=compression), _DETECTION_BYTES)


def open_seekable(file: Location) -> pa.NativeFile:
    if not file.name.lower().endswith(".gz"):
        return file.fs.open_input_file(file.path)
    with open_bytes(file) as stream:
        return pa.BufferReader(stream.read())


def open_text(file: Location, encoding: str | None = None) -> TextIO:
    """Line ends are kept. Undecodable bytes become surrogates, so that only their row is refused."""
    stream = open_bytes(file)
    if encoding is None:
        head = stream.peek(_DETECTION_BYTES)  # type: ignore[attr-defined]
        found = chardet.detect(
            head, max_bytes=_DETECTION_BYTES, include_encodings=_ENCODINGS, no_match_encoding="utf-8"
        )
        encoding = found["encoding"] or "utf-8"
    return io.TextIOWrapper(
        stream, "utf-8-sig" if encoding == "utf-8" else encoding, errors="surrogateescape", newline=""
    )
