"""The `sweep` section of a config, and the training configs that it stands for."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, NonNegativeInt, PositiveInt, model_validator

from hsrnn_dist.config.loading import checked, dotted, parse_overrides, read_tree, resolved
from hsrnn_dist.config.schema import Config, Section
from hsrnn_dist.errors import UserError

Values = dict[str, Any]
"""Config key → value."""
MAX_TRIALS = 10_000
METHOD, MAIN_SETTING = "model.method", "model.setting"
_AXES = ("compare", "grid", "search")
_REPEATS = {"data.fold": "folds", "seed": "seeds"}


def _distinct(values: list[Any]) -> list[Any]:
    if not values or len({json.dumps(value, sort_keys=True) for value in values}) < len(values):
        raise ValueError("list one or more values, each once")
    return values


Choices = Annotated[list[Any], AfterValidator(_distinct)]
Numbers = Annotated[list[NonNegativeInt], AfterValidator(_distinct)]


class Range(Section):
    """Whole numbers if the key takes only those."""

    low: float
    high: float
    log: bool = False

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if self.low >= self.high or (self.log and self.low <= 0):
            raise ValueError("low must be below high, and with log above zero")
        return self


class SweepConfig(Section):
    grid: dict[str, Choices] = {}
    """Config key → values. Every combination is a setting."""
    search: dict[str, Range | Choices] = {}
    """Config key → a range or values, from which Optuna draws settings."""
    samples: PositiveInt = 24
    """Settings that a search draws."""
    round_size: PositiveInt = 6
    """A search draws this many settings at once, and learns from them before the next."""
    compare: dict[str, Choices] = {}
    """Config key → values. Every combination is a row of the summary, and has a setting chosen for it."""
    folds: Numbers | None = None
    """Default: all of `data.folds`."""
    seeds: Numbers | None = None
    """Default: `seed` alone."""
    early_stopping: bool = False
    """Successive halving: drop settings whose mean validation score is poor after a few epochs."""
    first_epochs: PositiveInt = 1
    reduction: Annotated[int, Field(ge=2)] = 3
    """One setting in this many goes on, until it has had this many times the epochs."""
    concurrency: PositiveInt | None = None
    """Trials at once. Default: as many as fit."""

    @property
    def keys(self) -> list[str]:
        return [*self.compare, *self.grid, *self.search]

    @model_validator(mode="after")
    def _axes_are_sound(self) -> Self:
        if self.grid and self.search:
            raise ValueError("give a grid or a search, not both; sweep.grid={} removes the grid")
        if METHOD in (*self.grid, *self.search):
            raise ValueError(f"list {METHOD} under sweep.compare, so that each method is tuned and reported")
        for key in self.keys:
            if key in _REPEATS:
                raise ValueError(f"{key} is not a setting to choose; list it under sweep.{_REPEATS[key]}")
            if sum(is_within(key, other) for other in self.keys) > 1:
                raise ValueError(f"{key} is swept twice")
        return self


class _SweepSection(Section):
    sweep: SweepConfig


@dataclass(frozen=True)
class Space:
    base: dict[str, Any]
    overrides: Sequence[tuple[str, Any]]
    sweep: SweepConfig

    def config(self, values: Values) -> Config:
        return checked(Config, resolved(self.base, [*self.overrides, *values.items()]))

    def repeats(self, values: Values) -> list[Config]:
        """A setting's config for each fold and seed."""
        config = self.config(values)
        folds = self.sweep.folds or range(config.data.folds or 1)
        pairs = product(sorted(folds), sorted(self.sweep.seeds or [config.seed]))
        return [self.config({**values, "data.fold": fold, "seed": seed}) for fold, seed in pairs]

    @cached_property
    def examples(self) -> list[Config]:
        """Every setting of a grid. Of a search, enough to show each choice and the ends of each range."""
        ends = {
            key: [values.low, values.high] if isinstance(values, Range) else values
            for key, values in self.sweep.search.items()
        }
        first = {key: values[0] for key, values in ends.items()}
        drawn = [{**first, key: value} for key, values in ends.items() for value in values]
        settings = drawn or list(combinations(self.sweep.grid))
        return [
            self.config(row | setting) for row in combinations(self.sweep.compare) for setting in settings
        ]

    @cached_property
    def trial_count(self) -> int:
        sweep = self.sweep
        folds = len(sweep.folds or range(self.config(self._first).data.folds or 1))
        count = folds * len(sweep.seeds or [0]) * (sweep.samples if sweep.search else 1)
        for values in (sweep.compare | sweep.grid).values():
            count *= len(values)
        return count

    def baseline_grid(self, row: Values) -> dict[str, Sequence[Any]] | None:
        """A method that is no network has one setting to tune, and the sweep's own grid is not for it."""
        config = self.config(self._first | row)
        if not config.baseline:
            return None
        fixed = config.model.model_dump()["setting"]
        return {
            MAIN_SETTING: self.sweep.grid.get(MAIN_SETTING) or ([fixed] if fixed else config.baseline.values)
        }

    @cached_property
    def _first(self) -> Values:
        first = {key: values[0] for key, values in (self.sweep.compare | self.sweep.grid).items()}
        return first | {
            key: own.low if isinstance(own, Range) else own[0] for key, own in self.sweep.search.items()
        }

    def takes_whole_numbers(self, key: str) -> bool:
        value: Any = self.examples[0].model_dump()
        for part in key.split("."):
            value = value[int(part) if isinstance(value, list) else part]
        return isinstance(value, int)


def load_sweep(path: str | Path, overrides: Sequence[str] = ()) -> Space:
    base, fixed = read_tree(path), []
    options = base.pop("sweep", None) or {}
    if not isinstance(options, dict):
        raise UserError(f"{path}: sweep must be a mapping")
    axes = {axis: _by_key(options.pop(axis, {}), axis) for axis in _AXES}
    for key, value in parse_overrides(overrides):
        section, name, swept = [*key.split(".", 2), "", ""][:3]
        if section != "sweep":
            # A value on the command line fixes a key that the file sweeps.
            fixed.append((key, value))
            axes = {
                axis: {k: v for k, v in own.items() if not is_within(k, key)} for axis, own in axes.items()
            }
            options |= {_REPEATS[key]: [value]} if key in _REPEATS else {}
        elif name in _AXES:
            axes[name] = {**axes[name], swept: value} if swept else _by_key(value, name)
        else:
            options[key.removeprefix("sweep.")] = value
    space = Space(base, fixed, checked(_SweepSection, {"sweep": options | axes}).sweep)
    if space.trial_count > MAX_TRIALS:
        raise UserError(f"the sweep has {space.trial_count:,} trials; the limit is {MAX_TRIALS:,}")
    for config in space.examples:  # Building them checks them.
        if (last := max(space.sweep.folds or [0])) >= (config.data.folds or 1):
            raise UserError(f"sweep.folds: fold {last} needs data.folds of at least {last + 1}")
    return space


def combinations(axes: Mapping[str, Sequence[Any]]) -> Iterator[Values]:
    return (dict(zip(axes, values, strict=True)) for values in product(*axes.values()))


def is_within(key: str, section: str) -> bool:
    return f"{key}.".startswith(f"{section}.")


def _by_key(axes: Any, name: str) -> dict[str, Any]:
    """`train: {lr: [...]}` means `train.lr: [...]`."""
    if not isinstance(axes or {}, dict):
        raise UserError(f"sweep.{name} must map config keys to their values")
    flat: dict[str, Any] = {}
    for key, value in dotted(axes or {}):
        parent, _, last = key.rpartition(".")
        if last in Range.model_fields:
            flat.setdefault(parent, {})[last] = value
        else:
            flat[key] = value
    return flat
