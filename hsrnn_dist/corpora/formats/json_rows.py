"""JSON Lines and JSON arrays of objects."""

import json
from collections.abc import Iterable, Iterator
from decimal import Decimal
from functools import lru_cache
from itertools import chain
from typing import TextIO

import ijson

from hsrnn_dist.corpora.formats.records import (
    MALFORMED,
    BadRow,
    Record,
    Request,
    as_text,
    column_key,
    open_text,
)
from hsrnn_dist.errors import UserError, first_line
from hsrnn_dist.storage import Location

# Numbers stay as typed: 1.50 is not 1.5.
_DECODER = json.JSONDecoder(parse_float=Decimal, parse_constant=lambda _: None, strict=False)
_cached_key = lru_cache(1024)(column_key)


def read_json_lines(file: Location, request: Request) -> Iterator[Record | BadRow]:
    with open_text(file, request.encoding) as stream:
        yield from _records(_lines(stream), request)


def read_json(file: Location, request: Request) -> Iterator[Record | BadRow]:
    """An array, or JSON Lines under a `.json` name, as Spark writes it."""
    with open_text(file, request.encoding) as stream:
        while (first := stream.read(1)).isspace():
            pass
        values = _array(stream) if first == "[" else _lines(chain([first + stream.readline()], stream))
        yield from _records(values, request)


def _lines(lines: Iterable[str]) -> Iterator[object]:
    for line in lines:
        if line.strip():
            try:
                yield _DECODER.decode(line)
            except (ValueError, RecursionError):
                yield None


def _array(stream: TextIO) -> Iterator[object]:
    items = ijson.sendable_list()
    # The compiled parser turns half a surrogate pair into "?" and overflows on long integers.
    parser = ijson.get_backend("python").items_coro(items, "item")
    try:
        for piece in chain(["["], iter(lambda: stream.read(1 << 16), "")):
            parser.send(piece.encode())
            yield from items
            items.clear()
        parser.close()
    except ijson.JSONError as error:
        raise UserError(f"not a valid JSON array: {first_line(error)}") from error
    yield from items


def _records(values: Iterable[object], request: Request) -> Iterator[Record | BadRow]:
    """Objects may leave keys out, so a column is missing only if no object in the file has it."""
    columns: dict[str, object] = {}
    text_key = column_key(request.text_column)
    empty = True
    for value in values:
        empty = False
        if not isinstance(value, dict):
            yield MALFORMED
            continue
        record = {_cached_key(name): cell for name, cell in value.items()}
        if len(columns) < 1000:
            columns.update(record)
        if isinstance(record.get(text_key), dict | list | bool):
            yield BadRow("text is not a string")
        else:
            yield {key: as_text(cell) for key, cell in record.items()}
    if not empty and not columns:
        raise UserError("it is neither one JSON object a line nor, under a .json name, an array of objects")
    if not empty:
        request.check_columns(columns)
