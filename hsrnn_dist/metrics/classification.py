"""Metrics for a head that gives each row one label."""

from collections.abc import Sequence

import numpy as np


def classification_metrics(
    predicted: np.ndarray, truth: np.ndarray, labels: Sequence[str]
) -> dict[str, float]:
    """`predicted` and `truth` index `labels`. A label that is in neither stays out of the macro average."""
    from sklearn import metrics  # Over a second, which labelling need not pay.

    present = np.union1d(predicted, truth)
    f1 = metrics.f1_score(truth, predicted, labels=present, average=None, zero_division=0)
    return {
        "macro_f1": float(f1.mean()),
        "accuracy": float(np.mean(predicted == truth)),
        **{f"f1_{labels[index]}": float(value) for index, value in zip(present, f1, strict=True)},
    }
