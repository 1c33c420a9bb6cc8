"""Gathering what a label folder's page shows."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import pyarrow.parquet as pq

from hsrnn_dist.labelling.folder import LabelFolder
from hsrnn_dist.labelling.stamps import read_changed
from hsrnn_dist.reports.labels_report import Crossings, labels_report
from hsrnn_dist.reports.page import REPORT, SIGNATURE
from hsrnn_dist.storage import Location

_RUNS_SHOWN = 120


def write_report(folder: LabelFolder, heads: Mapping[str, Sequence[str]]) -> None:
    page = folder.root / REPORT
    if page.exists() and SIGNATURE not in page.read():
        return  # It is the user's own.
    runs = folder.root / "runs"
    names = [info.base_name for info in runs.entries() if info.base_name.endswith("Z.json")]
    records = [json.loads((runs / name).read()) for name in names[-_RUNS_SHOWN:]]
    folder.write_text(REPORT, labels_report(folder.root.name, records, heads, _crossings(folder, heads)))


def _crossings(folder: LabelFolder, heads: Mapping[str, Sequence[str]]) -> Crossings:
    pairs = [
        pair
        for pair in product(("hate", "hate_type"), ("emotion", "reader_emotion"))
        if heads.keys() >= set(pair)
    ]
    if not pairs:
        return {}
    columns = sorted({f"{head}_label" for pair in pairs for head in pair})

    def count(file: Location) -> list[dict[str, Any]]:
        table = pq.read_table(file.path, filesystem=file.fs, columns=columns)
        return table.group_by(columns).aggregate([([], "count_all")]).to_pylist()

    counted, remembered = read_changed(folder.label_files(), folder.read_cache("crossings"), count)
    folder.write_json("_state/crossings.json", remembered)
    crossings = {pair: Counter[tuple[str, str]]() for pair in pairs}
    for _, groups in counted.values():
        if isinstance(groups, OSError):
            raise groups
        for group, (down, across) in product(groups, pairs):
            if (first := group[f"{down}_label"]) and (second := group[f"{across}_label"]):
                crossings[down, across][first, second] += group["count_all"]
    return {pair: counts for pair, counts in crossings.items() if counts}
