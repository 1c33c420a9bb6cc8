"""A setting, its trials, and what is known of them."""

import math
import statistics
from dataclasses import dataclass, field
from typing import Any

from hsrnn_dist.config.schema import Config
from hsrnn_dist.config.sweep import Values
from hsrnn_dist.tasks.base import Metrics

Epoch = dict[str, Any]


@dataclass(eq=False)
class Trial:
    """One fold and seed of a setting."""

    path: str
    config: Config
    history: list[Epoch] = field(default_factory=list)
    is_finished: bool = False
    test: Metrics | None = None
    test_seconds: float = 0
    error: Exception | None = None


@dataclass(eq=False)
class Setting:
    name: str
    values: Values
    trials: list[Trial]
    error: Exception | None = None
    """Why it has no trials."""
    epochs: float = 0
    """How far the search has let it run. Epochs beyond it, from an earlier sweep, count for nothing."""

    def history(self, trial: Trial) -> list[Epoch]:
        return [epoch for epoch in trial.history if epoch["epoch"] <= self.epochs]

    def best_epoch(self, trial: Trial) -> Epoch | None:
        return max(self.history(trial), key=lambda epoch: epoch["score"], default=None)

    def status_of(self, trial: Trial) -> str:
        if trial.error:
            return "failed"
        return "finished" if trial.is_finished and len(trial.history) <= self.epochs else "stopped"

    def figures(self, trial: Trial, split: str) -> Metrics:
        if split == "test":
            return (self.status_of(trial) == "finished" and trial.test) or {}
        return (self.best_epoch(trial) or {}).get("validation", {})

    @property
    def status(self) -> str:
        statuses = set(map(self.status_of, self.trials)) or {"failed"}
        return next(status for status in ("failed", "stopped", "finished") if status in statuses)

    @property
    def due(self) -> list[Trial]:
        """The trials that have yet to run as far as the setting may."""
        unfinished = (trial for trial in self.trials if not (trial.is_finished or trial.error))
        return [trial for trial in unfinished if len(trial.history) < self.epochs]

    @property
    def score(self) -> float:
        """The mean validation score over all its trials. A setting that lacks one has none."""
        is_whole = self.status != "failed" and len(self.scores) == len(self.trials)
        return statistics.fmean(self.scores) if is_whole else -math.inf

    @property
    def scores(self) -> list[float]:
        return [epoch["score"] for trial in self.trials if (epoch := self.best_epoch(trial))]


@dataclass(eq=False)
class Case:
    """One combination of the compared values, and the settings tried for it."""

    values: Values
    settings: list[Setting] = field(default_factory=list)

    @property
    def chosen(self) -> Setting | None:
        return best(self.settings)


def best(settings: list[Setting]) -> Setting | None:
    """Of those that finished on every fold and seed. A tie goes to the first."""
    finished = (setting for setting in settings if setting.status == "finished")
    return max(finished, key=lambda setting: setting.score, default=None)
