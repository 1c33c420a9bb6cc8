"""trials.parquet: a row for each trial."""

import json
from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from hsrnn_dist.sweeps.settings import Case, Setting, Trial

_TYPES = {"error": pa.string(), "best_epoch": pa.int64(), "validation_score": pa.float64()}


def trials_parquet(cases: Sequence[Case], chosen: Setting) -> bytes:
    pairs = [(setting, trial) for case in cases for setting in case.settings for trial in setting.trials]
    rows = [
        {**_row(setting, trial), "chosen": setting is chosen, **_figures(setting, trial)}
        for setting, trial in pairs
    ]
    keys = dict.fromkeys(key for setting, _ in pairs for key in setting.values)
    columns = {key: _plain([setting.values.get(key) for setting, _ in pairs]) for key in keys}
    for name in dict.fromkeys(name for row in rows for name in row):
        columns[name] = pa.array([row.get(name) for row in rows], _TYPES.get(name))
    stream = pa.BufferOutputStream()
    pq.write_table(pa.table(columns), stream)
    return stream.getvalue().to_pybytes()


def steps_of(setting: Setting, trial: Trial) -> int:
    return max((epoch["step"] for epoch in setting.history(trial)), default=0)


def _row(setting: Setting, trial: Trial) -> dict[str, Any]:
    epoch = setting.best_epoch(trial) or {}
    return {
        "setting": setting.name,
        "fold": trial.config.data.fold,
        "seed": trial.config.seed,
        "path": trial.path,
        "status": setting.status_of(trial),
        "error": str(trial.error) if trial.error else None,
        "epochs": len(setting.history(trial)),
        "steps": steps_of(setting, trial),
        "best_epoch": epoch.get("epoch"),
        "validation_score": epoch.get("score"),
    }


def _figures(setting: Setting, trial: Trial) -> dict[str, float]:
    return {
        f"{split}_{head}_{name}": value
        for split in ("validation", "test")
        for head, figures in setting.figures(trial, split).items()
        for name, value in figures.items()
    }


def _plain(values: list[Any]) -> pa.Array:
    """Numbers, strings or booleans if all are of a kind, and otherwise JSON."""
    kinds = {type(value) for value in values if value is not None}
    if kinds in ({str}, {bool}) or (kinds and kinds <= {int, float}):
        return pa.array(values)
    return pa.array([json.dumps(value, ensure_ascii=False) for value in values])
