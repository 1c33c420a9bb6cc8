"""Readers of the published hate speech corpora. Each takes the corpus's folder."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from hsrnn_dist.config.schema import Source
from hsrnn_dist.corpora.corpus import Row
from hsrnn_dist.corpora.formats.reading import read_records
from hsrnn_dist.corpora.formats.records import BadRow, Request
from hsrnn_dist.corpora.user_table import read_table
from hsrnn_dist.errors import UserError
from hsrnn_dist.storage import Location

_TASKS = {"hate": "task_1", "hate_type": "task_2"}
_HS_EMO_CODES = {"a": "anger", "d": "disgust", "t": "sadness", "h": "joy", "f": "fear", "s": "surprise"}


def hasoc2019(folder: Path) -> Iterator[Row]:
    for part, split in (("1", "train"), ("2", "test")):
        yield from _rows(
            Source(path=str(folder / f"english_2019_{part}.tsv"), labels=_TASKS), "text_id", split
        )


def hasoc2020(folder: Path) -> Iterator[Row]:
    for split in ("train", "test"):
        path = folder / f"hasoc_2020_en_{split}_new.xlsx"
        yield from _rows(Source(path=str(path), labels={"hate": "task1", "hate_type": "task2"}), "id", split)


def hasoc2021(folder: Path) -> Iterator[Row]:
    yield from _hasoc2021_train(folder)
    answers = {
        head: _lookup(folder / f"{task}_English_actual_labels.csv", "id", "label")
        for head, task in (("hate", "1A"), ("hate_type", "1B"))
    }
    for row in _rows(Source(path=str(folder / "en_Hasoc2021_test_task1.csv")), "_id", "test"):
        yield replace(row, labels={head: by_id[row.id] for head, by_id in answers.items() if row.id in by_id})


def hs_emo(folder: Path) -> Iterator[Row]:
    """Emotion codes for 1,000 of HASOC 2021's training tweets, which are read from the folder beside it."""
    codes = _lookup(folder / "labels_HS-EMO.csv", "_id", "emotion")
    tweets = {row.id: row for row in _hasoc2021_train(folder.parent / "hasoc2021")}
    for identifier, code in codes.items():
        row = tweets.get(identifier)
        if row is None:
            yield Row(identifier, left_out="not in hasoc2021")
        elif code in ("", "_", "?"):
            yield replace(row, left_out="emotion unclear (?)" if code == "?" else "no emotion")
        else:
            yield replace(row, labels={**row.labels, "emotion": _HS_EMO_CODES.get(code, code)})


def davidson(folder: Path) -> Iterator[Row]:
    source = Source(
        path=str(folder / "labeled_data.csv"),
        text_column="tweet",
        labels={"hate": "class", "hate_type": "class"},
        label_map={
            "hate": {"0": "HOF", "1": "HOF", "2": "NOT"},
            "hate_type": {"0": "HATE", "1": "OFFN", "2": "NONE"},
        },
    )
    return read_table(source)


def cold(folder: Path) -> Iterator[Row]:
    # The files give the splits: dev.csv's own split column says "train" on half of its rows.
    names = {"hate": {"0": "NOT", "1": "HOF"}}
    for part, split in (("train", "train"), ("dev", "validation"), ("test", "test")):
        source = Source(path=str(folder / f"{part}.csv"), labels={"hate": "label"}, label_map=names)
        yield from _rows(source, "id", split)


def _hasoc2021_train(folder: Path) -> Iterator[Row]:
    return _rows(Source(path=str(folder / "en_Hasoc2021_train.csv"), labels=_TASKS), "_id", "train")


def _rows(source: Source, id_column: str, split: str) -> Iterator[Row]:
    return (replace(row, id=row.columns.get(id_column) or row.id, split=split) for row in read_table(source))


def _lookup(path: Path, key: str, value: str) -> dict[str, str]:
    if not path.is_file():
        raise UserError(f"not found: {path}")
    found = {}
    for number, record in enumerate(read_records(Location.of(path), Request(key, (value,)))):
        if isinstance(record, BadRow):
            raise UserError(f"{path}, row {number}: {record.reason}")
        found[str(record[key])] = (record[value] or "").strip()
    return found
