"""The chosen settings in the form of the papers' tables, and every setting's score."""

import json
import statistics
from collections.abc import Sequence
from typing import Any

from hsrnn_dist.config.sweep import METHOD, Values
from hsrnn_dist.reports.page import Block, Heading, Table
from hsrnn_dist.sweeps import methods
from hsrnn_dist.sweeps.settings import Case, Setting, Trial
from hsrnn_dist.sweeps.table import steps_of
from hsrnn_dist.tasks.base import TrainableTask
from hsrnn_dist.tasks.folder import FAMILIES


def summary(cases: Sequence[Case], chosen: Setting, winner: Trial, heads: Sequence[str]) -> list[Block]:
    settings = [setting for case in cases for setting in case.settings]
    pairs = [(setting, trial) for setting in settings for trial in setting.trials]
    source = "" if winner.config.baseline else f" The saved model is from {winner.path}."
    steps = sum(steps_of(*pair) for pair in pairs)
    split = "test" if winner.test else "validation"
    blocks: list[Block] = [
        f"Chosen on validation rows: {describe(chosen.values)}.{source}",
        f"{len(settings)} setting(s) in {len(pairs)} trial(s) took {steps:,} training steps. "
        "Figures are the mean ± the sample deviation over folds and seeds.",
    ]
    for head in heads:
        blocks += [
            Heading(f"{head}, on {split} rows"),
            *_paper_table(cases, FAMILIES[winner.config.model.family], head, split),
        ]
    failures = [[describe(own.values), trial.path, trial.error] for own, trial in pairs if trial.error]
    failures += [[describe(setting.values), "", setting.error] for setting in settings if setting.error]
    if failures:
        blocks += [Heading("Failed trials"), Table(["Setting", "Trial", "Cause"], failures)]
    header = ["Setting", "Folder", "Status", "Epochs", "Validation score"]
    return [*blocks, Heading("Every setting"), Table(header, list(map(_standing, settings)))]


def describe(values: Values) -> str:
    def short(value: Any) -> str:
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False).replace('"', "")

    name, values = methods.title(values) if METHOD in values else ("", values)
    parts = [name, *(f"{key}={short(value)}" for key, value in values.items())]
    return ", ".join(filter(None, parts)) or "the config as it is"


def _paper_table(cases: Sequence[Case], task: type[TrainableTask], head: str, split: str) -> list[Block]:
    found = {
        case: [case.chosen.figures(trial, split).get(head, {}) for trial in case.chosen.trials]
        if case.chosen
        else []
        for case in cases
    }
    columns = task.columns(dict.fromkeys(name for trials in found.values() for own in trials for name in own))
    has_methods = METHOD in cases[0].values
    rows = [
        [
            describe(case.chosen.values) if case.chosen else f"{describe(case.values)}: failed",
            *(_spread([figures[name] for figures in trials if name in figures]) for name in columns),
            *(methods.cells(case, cases, split) if has_methods else ()),
        ]
        for case, trials in found.items()
    ]
    leaders = set()
    for column, (name, heading) in enumerate(columns.items(), 1):
        means = {
            row: statistics.fmean(own) * (-1 if "↓" in heading else 1)
            for row, trials in enumerate(found.values())
            if (own := [figures[name] for figures in trials if name in figures])
        }
        leaders |= {
            (row, column) for row, mean in means.items() if len(means) > 1 and mean == max(means.values())
        }
    table = Table(["Setting", *columns.values(), *methods.COLUMNS * has_methods], rows, leaders)
    return [table, methods.NOTE] if has_methods else [table]


def _standing(setting: Setting) -> list[object]:
    epochs = max((len(setting.history(trial)) for trial in setting.trials), default=0)
    score = "" if setting.status == "failed" else _spread(setting.scores)
    return [describe(setting.values), setting.name, setting.status, epochs, score]


def _spread(values: Sequence[float]) -> str:
    if len(values) < 2:
        return "".join(f"{value:.4f}" for value in values)
    return f"{statistics.fmean(values):.4f} ± {statistics.stdev(values):.4f}"
