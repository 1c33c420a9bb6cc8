"""A table with a text column and label, vote or intensity columns."""

import math
from collections.abc import Iterable, Iterator

from hsrnn_dist.config.schema import Source
from hsrnn_dist.corpora.corpus import SPLITS, Row
from hsrnn_dist.corpora.formats.finding import find_files
from hsrnn_dist.corpora.formats.reading import read_records
from hsrnn_dist.corpora.formats.records import BadRow, Record, Request, column_key
from hsrnn_dist.errors import UserError

_SPLIT_NAMES = {name: name for name in SPLITS} | dict.fromkeys(("dev", "val", "valid"), "validation")


def read_table(source: Source, heads: Iterable[str] = ()) -> Iterator[Row]:
    """Where the source names no label columns, those named after `heads` are read."""
    label_columns = source.labels or {head: head for head in heads}
    required = (*source.labels.values(), *source.votes, *source.intensities)
    request = Request(source.text_column, required, encoding=source.encoding)
    found = find_files([source.path])
    if found.unreadable or not found.files:
        raise UserError(next(iter(found.unreadable), f"no supported files in {source.path}"))
    for file, _ in found.files:
        for number, record in enumerate(read_records(file, request)):
            identifier = f"{file.name}:{number}"
            if isinstance(record, BadRow):
                yield Row(identifier, left_out=record.reason)
                continue
            try:
                yield _row(identifier, record, source, label_columns)
            except UserError as error:
                raise UserError(f"{file}, row {number}: {error}") from error


def _row(identifier: str, record: Record, source: Source, label_columns: dict[str, str]) -> Row:
    def cell(column: str) -> str:
        return (record.get(column_key(column)) or "").strip()

    text_key = column_key(source.text_column)
    split = cell("split").casefold()
    if split and split not in _SPLIT_NAMES:
        raise UserError(f"unknown split '{split}'; use {', '.join(SPLITS)}")
    values = {head: cell(column) for head, column in label_columns.items()}
    return Row(
        id=record.get("id") or identifier,
        text=record[text_key] or "",
        split=_SPLIT_NAMES.get(split),
        labels={
            head: source.label_map.get(head, {}).get(value, value) for head, value in values.items() if value
        },
        strengths={
            name: _strength(name, cell(name), bool(source.votes))
            for name in source.votes or source.intensities
        },
        are_votes=bool(source.votes),
        columns={key: value for key, value in record.items() if key != text_key},
    )


def _strength(column: str, cell: str, is_count: bool) -> float:
    whole, comma, rest = cell.partition(",")
    # "1,234" is a thousand or a fraction, depending on the country. So is "1.234" votes.
    if len(rest if comma else cell.partition(".")[2] * is_count) == 3 and not whole.startswith("0"):
        raise UserError(
            f"'{cell}' in column '{column}' is ambiguous; save numbers without thousands separators"
        )
    try:
        value = float(cell.replace(",", ".") or 0)
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise UserError(f"'{cell[:40]}' in column '{column}' is not a number of zero or more")
    return value
