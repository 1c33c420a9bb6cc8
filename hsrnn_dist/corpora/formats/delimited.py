"""CSV and TSV, read so that a damaged row costs that row and no other."""

import csv
from collections import deque
from collections.abc import Iterator
from itertools import chain, islice

from hsrnn_dist.corpora.formats.records import (
    HEADER_SEARCH_ROWS,
    MALFORMED,
    BadRow,
    Record,
    Request,
    column_key,
    open_text,
)
from hsrnn_dist.storage import Location

_DELIMITERS = ",\t;|"
_NO_DELIMITER = "\x1f"


def read_delimited(file: Location, request: Request) -> Iterator[Record | BadRow]:
    # Well past the text limit, so that an oversized text still parses as one row.
    csv.field_size_limit(max(csv.field_size_limit(), 64 << 20))
    with open_text(file, request.encoding) as stream:
        head = list(islice(stream, HEADER_SEARCH_ROWS))
        if not any(line.strip() for line in head):
            head = [*head, *islice((line for line in stream if line.strip()), 1)]
            if not any(line.strip() for line in head):
                return
        position, delimiter, header = _find_header(head, request)
        request.check_columns(header)
        keys = [column_key(name) for name in header]
        named = max(index for index, key in enumerate(keys) if key) + 1
        padded = len(header) > 1 and head[position].count(f"{delimiter} ") == len(header) - 1
        padded = padded and not head[position].startswith(" ")
        for cells in _rows(chain(head[position + 1 :], stream), delimiter, len(header), padded):
            if cells is None:
                yield MALFORMED
            elif len(cells) != len(keys) and (len(cells) < named or any(cells[len(keys) :])):
                if "".join(cells).strip():
                    yield MALFORMED
            elif cells == header:
                yield BadRow("repeated header")
            elif any(map(str.strip, cells)) or len(cells) == 1:
                yield dict(zip(keys, cells, strict=False))


def _find_header(head: list[str], request: Request) -> tuple[int, str, list[str]]:
    """The first line that names the text column, and the delimiter under which it does."""
    readings = {
        mark: [next(csv.reader([line], delimiter=mark, skipinitialspace=True), []) for line in head]
        for mark in _DELIMITERS
    }
    for position in range(len(head)):
        for mark, rows in sorted(readings.items(), key=lambda reading: -len(reading[1][position])):
            if request.is_header(rows[position], rows[:position]):
                return position, mark if len(rows[position]) > 1 else _NO_DELIMITER, rows[position]
    raise request.missing_header([row for rows in readings.values() for row in rows[:5]])


def _rows(lines: Iterator[str], delimiter: str, width: int, padded: bool) -> Iterator[list[str] | None]:
    """Each row's cells, or None where its quoting is broken.

    An unclosed quote swallows the lines after it, so those are given back and parsed again.
    """
    given_back: deque[str] = deque()
    consumed: list[str] = []

    def feed() -> Iterator[str]:
        while line := (given_back.popleft() if given_back else next(lines, "")):
            consumed.append(line)
            yield line

    def stray_quotes() -> bool:
        """Whether the consumed lines are whole rows of their own, which two stray quotes glued together."""
        return delimiter == "\t" and all(line.count("\t") == width - 1 for line in consumed)

    while True:
        try:
            for cells in csv.reader(feed(), delimiter=delimiter, skipinitialspace=padded, strict=True):
                if len(consumed) > 1 and (len(cells) != width or stray_quotes()):
                    break
                consumed.clear()
                yield cells
            else:
                return
        except csv.Error:
            pass
        first, *rest = consumed
        given_back.extendleft(reversed(rest))
        consumed.clear()
        # Many TSV writers never quote, so there a quotation mark is just text.
        yield first.rstrip("\r\n").split("\t") if delimiter == "\t" else None
