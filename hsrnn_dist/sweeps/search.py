"""Which settings to run, and how far.

A search yields settings, and goes on once all their trials have run as far as they may. So what it does
depends on the scores alone, and not on which trial ends first: a rerun retraces it from the stored scores.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from hsrnn_dist.config.sweep import Range, Space, SweepConfig, Values, combinations
from hsrnn_dist.sweeps.settings import Case, Setting, Trial

Search = Iterator[list[Setting]]
MakeSetting = Callable[[Values], Setting]


class Agenda:
    """The searches of all cases, which need not wait for each other."""

    def __init__(self, searches: Iterable[Search]) -> None:
        self._awaited: dict[Search, list[Setting]] = {search: [] for search in searches}

    def due(self) -> list[tuple[Setting, Trial]]:
        """Empty once every search has ended."""
        for search in list(self._awaited):
            while search in self._awaited and not any(setting.due for setting in self._awaited[search]):
                try:
                    self._awaited[search] = next(search)
                except StopIteration:
                    del self._awaited[search]
        return [
            (setting, trial) for own in self._awaited.values() for setting in own for trial in setting.due
        ]


def search_of(case: Case, space: Space, make: MakeSetting) -> Search:
    """Adds the settings that it tries to the case."""
    grid = space.baseline_grid(case.values)
    if space.sweep.search and not grid:
        return _optuna_search(case, space, make)
    case.settings += [make(case.values | values) for values in combinations(grid or space.sweep.grid)]
    return race(case.settings, space.sweep)


def race(settings: list[Setting], rule: SweepConfig) -> Search:
    """If all that were kept go on to fail, those that were stopped get their turn."""
    while leaders := _unfailed(settings):
        epochs = rule.first_epochs
        while rule.early_stopping and len(leaders) > 1 and any(s.status == "stopped" for s in leaders):
            yield _allowed(leaders, epochs)
            ranked = sorted(_unfailed(leaders), key=lambda setting: -setting.score)
            leaders, epochs = ranked[: max(1, len(leaders) // rule.reduction)], epochs * rule.reduction
        yield _allowed(leaders, math.inf)
        if _unfailed(leaders):
            return


def _allowed(settings: list[Setting], epochs: float) -> list[Setting]:
    for setting in settings:
        setting.epochs = epochs
    return settings


def _unfailed(settings: list[Setting]) -> list[Setting]:
    return [setting for setting in settings if setting.status != "failed"]


def _optuna_search(case: Case, space: Space, make: MakeSetting) -> Search:
    import optuna
    from optuna.trial import TrialState

    rule, known = space.sweep, dict[str, Setting]()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler = optuna.samplers.TPESampler(seed=space.examples[0].seed, n_startup_trials=rule.round_size)
    study = optuna.create_study(direction="maximize", sampler=sampler)

    def draw(trial: optuna.Trial, key: str, values: Range | list[Any]) -> Any:
        if not isinstance(values, Range):
            return values[trial.suggest_categorical(key, range(len(values)))]
        if space.takes_whole_numbers(key):
            return trial.suggest_int(key, int(values.low), int(values.high), log=values.log)
        return float(f"{trial.suggest_float(key, values.low, values.high, log=values.log):.3g}")

    for done in range(0, rule.samples, rule.round_size):
        asked = [study.ask() for _ in range(min(rule.round_size, rule.samples - done))]
        drawn = [
            make(case.values | {key: draw(trial, key, own) for key, own in rule.search.items()})
            for trial in asked
        ]
        drawn = [known.setdefault(setting.name, setting) for setting in drawn]
        fresh = list(known.values())[len(case.settings) :]
        case.settings += fresh
        yield from race(fresh, rule)
        for trial, setting in zip(asked, drawn, strict=True):
            if setting.status == "finished":
                study.tell(trial, setting.score)
                continue
            # The sampler ranks pruned trials below finished ones, and would ignore failed ones.
            if setting.status == "stopped":
                trial.report(setting.score, int(setting.epochs))
            study.tell(trial, state=TrialState.PRUNED)
