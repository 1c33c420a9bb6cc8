"""Corpora as plain files: reading a folder of `hsrnn export`, and writing one for `hsrnn label`."""

import json
from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from hsrnn_dist.addresses import lasting
from hsrnn_dist.config.schema import CONTROL_HEAD, Source
from hsrnn_dist.corpora.corpus import SPLITS, Row
from hsrnn_dist.corpora.spool import rows_where
from hsrnn_dist.corpora.user_table import read_table
from hsrnn_dist.errors import UserError
from hsrnn_dist.storage import Location

EXPORT_RECORD = "export.json"


def read_export(folder: Location, source: Source) -> Iterator[Row]:
    record = json.loads((folder / EXPORT_RECORD).read())
    if record["options"]["format"] != "jsonl":
        raise UserError(f"{folder} holds texar's files; export again with --format jsonl")
    for split in SPLITS:
        if (name := f"{split}.jsonl") in record["files"]:
            file = source.model_copy(update={"path": str(folder / name)})
            yield from (replace(row, split=split) for row in read_table(file, [CONTROL_HEAD]))


def save_texts(corpus: pa.Table, output: str) -> int:
    """Every row that has text, labelled or not. Returns how many."""
    file = Location.of(lasting(output))
    if not file.name.endswith(".parquet"):
        raise UserError(f"--output must end in .parquet, and is {output}")
    file.require_bucket()
    if file.exists():
        raise UserError(f"{file} exists; choose another --output")
    table = rows_where(corpus, pc.not_equal(pc.utf8_trim_whitespace(corpus["text"]), "").to_numpy())
    columns = {"id": table["id"], "text": table["text"], "document": table["key"].cast(pa.string())}
    with file.write_whole(file.parent, lambda: None) as stream:
        pq.write_table(pa.table(columns), stream)
    return len(table)
