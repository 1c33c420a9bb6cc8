"""How a student compares with its teachers, and which of its rows a teacher should score instead."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hsrnn_dist.tasks.base import Scores, TrainableTask
from hsrnn_dist.tasks.predictor import margins

_SHARES = np.linspace(0.95, 0.05, 19)


@dataclass(frozen=True)
class Judge:
    task: TrainableTask
    heads: Sequence[str]
    targets: np.ndarray

    def score(self, scores: Scores) -> float:
        figures = self.task.measure(scores, self.targets)
        return statistics.fmean(figures[head][self.task.headline] for head in self.heads if head in figures)


def choose_cut(judge: Judge, student: Scores, teacher: Scores, max_loss: float) -> float:
    """The lowest margin from which on every cut is good enough, so that one lucky cut does not count."""
    margin, floor = margins(student, judge.heads), judge.score(teacher) - max_loss
    if judge.score(student) >= floor:
        return 0
    chosen = 2.0  # No margin is above 1.
    for cut in np.quantile(margin, _SHARES):
        unsure = (margin < cut)[:, None]
        if judge.score({head: np.where(unsure, teacher[head], own) for head, own in student.items()}) < floor:
            break
        chosen = cut
    return float(chosen)
