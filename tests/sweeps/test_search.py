"""What a search runs and chooses, given curves of validation scores."""

import math
import random
import statistics

from hypothesis import given
from hypothesis import strategies as st

from hsrnn_dist.config.sweep import load_sweep
from hsrnn_dist.errors import UserError
from hsrnn_dist.sweeps.search import Agenda, search_of
from hsrnn_dist.sweeps.settings import Case, Setting, Trial
from tests.support import ROOT

EPOCHS = 10


def space_of(*keys):
    space = load_sweep(ROOT / "configs/sample/sweep.yaml", keys)
    return space, space.repeats({})


GRID = space_of(f"sweep.grid.train.lr={list(range(1, 11))}")
HALVING = space_of(f"sweep.grid.train.lr={list(range(1, 11))}", "sweep.early_stopping=true")
DRAWN = "sweep.grid={}", "sweep.search.train.lr={low: 1, high: 1000, log: true}"
OPTUNA = space_of(*DRAWN)
OPTUNA_HALVING = space_of(*DRAWN, "sweep.early_stopping=true", "sweep.samples=9")


def searched(space, curve, stored=None, order=0, kill_after=math.inf):
    """`curve(rate, fold, epoch)` is a score, or None for a failure. `stored` plays the sweep's folder."""
    (space, configs), stored, chance = space, {} if stored is None else stored, random.Random(order)

    def make(values):
        trials = [Trial(f"{values}/{config.data.fold}", config) for config in configs]
        for trial in trials:
            trial.history = stored.setdefault(trial.path, [])
            trial.is_finished = len(trial.history) == EPOCHS
        return Setting(str(values), values, trials)

    case = Case({})
    agenda = Agenda([search_of(case, space, make)])
    while (due := agenda.due()) and (kill_after := kill_after - 1) >= 0:
        setting, trial = chance.choice(due)
        for epoch in range(len(trial.history) + 1, int(min(setting.epochs, EPOCHS)) + 1):
            if (score := curve(setting.values["train.lr"], trial.config.data.fold, epoch)) is None:
                trial.error = UserError("NaN")
                break
            trial.history.append({"epoch": epoch, "score": score})
        trial.is_finished = len(trial.history) == EPOCHS
    return case


def epochs_run(case):
    return sum(len(trial.history) for setting in case.settings for trial in setting.trials)


def test_halving_finds_the_grids_choice_in_under_a_third_of_the_epochs():
    def curve(rate, fold, epoch):
        return epoch / 10 - abs(rate - 7)

    whole, halved = searched(GRID, curve), searched(HALVING, curve)
    assert whole.chosen.values == halved.chosen.values == {"train.lr": 7}
    assert (epochs_run(whole), epochs_run(halved)) == (300, 3 * (10 + 3 * 2 + 7))


def test_one_unlucky_fold_does_not_stop_the_best_setting():
    case = searched(
        HALVING, lambda rate, fold, epoch: [0.1, 0.9, 0.9][fold] if rate == 4 else 0.5 + rate / 100
    )
    assert case.chosen.values == {"train.lr": 4}


def test_a_setting_does_not_win_by_failing_on_its_hard_fold():
    def curve(rate, fold, epoch):
        return None if (rate, fold) == (1, 0) else 0.99 if rate == 1 else [0.1, 0.5, 0.5][fold] + rate / 100

    for space in (GRID, HALVING):
        case = searched(space, curve)
        assert case.chosen.values == {"train.lr": 10}
        assert [bool(trial.history) for trial in case.settings[0].trials] == [False, True, True]


def test_when_the_leader_fails_late_the_next_gets_its_turn():
    case = searched(HALVING, lambda rate, fold, epoch: None if rate == 10 and epoch == 8 else rate)
    assert case.chosen.values == {"train.lr": 9}


def test_optuna_draws_near_what_scored_well():
    def later_rates(best):
        case = searched(OPTUNA, lambda rate, fold, epoch: -abs(math.log(rate / best)))
        return statistics.geometric_mean(setting.values["train.lr"] for setting in case.settings[6:])

    assert later_rates(3) < 15 and later_rates(300) > 70  # At random, both would be near 32.


@given(st.sampled_from([HALVING, OPTUNA_HALVING]), st.integers(0, 999), st.integers(0, 45))
def test_neither_the_order_of_trials_nor_a_kill_changes_the_outcome(space, seed, kill_after):
    def curve(*place):
        score = random.Random(str((seed, place))).random()
        return score if score > 0.01 else None

    def outcome(case):
        return [(own.values, own.status, own.score, own is case.chosen) for own in case.settings]

    stored = {}
    searched(space, curve, stored, order=1, kill_after=kill_after)
    calm = searched(space, curve)
    assert outcome(searched(space, curve, stored, order=2)) == outcome(calm)
    assert calm.chosen is None or all(len(trial.history) == EPOCHS for trial in calm.chosen.trials)
