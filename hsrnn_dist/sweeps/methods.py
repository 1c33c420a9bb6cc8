"""What the summary adds when it compares methods: their names, their times, and a test against HSRNN."""

import math
import statistics
from collections import defaultdict
from collections.abc import Sequence

from hsrnn_dist.config.methods import BASELINES, NETWORKS
from hsrnn_dist.config.sweep import MAIN_SETTING, METHOD
from hsrnn_dist.sweeps.settings import Case, Setting
from hsrnn_dist.tasks.hsrnn import HEAD, HsrnnTask

COLUMNS = ["AP against HSRNN", "p", "Training, s", "Scoring, ms a row"]
NOTE = (
    "† is an approximation, rebuilt without its authors' code. p is from a two-sided paired t-test over "
    "folds, with the variance widened because folds share training rows. Times are for one fold, and leave "
    "out cutting the text into words and fitting GloVe."
)


def title(values: dict[str, object]) -> tuple[str, dict[str, object]]:
    """The method's name, and the other values."""
    rest = dict(values)
    method = str(rest.pop(METHOD))
    if method in NETWORKS:
        return NETWORKS[method], rest
    about, value = BASELINES[method], rest.pop(MAIN_SETTING, None)
    rest |= {about.setting: value} if about.setting and value else {}
    return about.title + " †" * about.is_approximation, rest


def cells(case: Case, cases: Sequence[Case], split: str) -> list[str]:
    if not (setting := case.chosen):
        return [""] * len(COLUMNS)
    training = statistics.fmean(sum(epoch["seconds"] for epoch in trial.history) for trial in setting.trials)
    scoring = [1000 * trial.test_seconds / trial.test[HEAD]["rows"] for trial in setting.trials if trial.test]
    times = [f"{training:.1f}", f"{statistics.fmean(scoring):.2f}" if scoring else ""]
    reference = next((own.chosen for own in cases if own.values == case.values | {METHOD: "hsrnn"}), None)
    if reference in (None, setting):
        return ["", "", *times]
    assert reference
    gaps = [
        ours - theirs
        for ours, theirs in zip(_by_fold(setting, split), _by_fold(reference, split), strict=True)
    ]
    folds = setting.trials[0].config.data.folds
    p = f"{paired_p(gaps, folds):.2g}" if folds and len(gaps) > 1 else ""
    return [f"{statistics.fmean(gaps):+.4f}", p, *times]


def paired_p(gaps: Sequence[float], folds: int) -> float:
    from scipy import stats

    error = math.sqrt(statistics.variance(gaps) * (1 / len(gaps) + 1 / (folds - 1)))
    if not error:
        return float(not any(gaps))
    return float(2 * stats.t.sf(abs(statistics.fmean(gaps)) / error, len(gaps) - 1))


def _by_fold(setting: Setting, split: str) -> list[float]:
    """Seeds share their rows, so they are averaged and not counted as more evidence."""
    scores = defaultdict(list)
    for trial in setting.trials:
        scores[trial.config.data.fold].append(setting.figures(trial, split)[HEAD][HsrnnTask.headline])
    return [statistics.fmean(own) for own in scores.values()]
