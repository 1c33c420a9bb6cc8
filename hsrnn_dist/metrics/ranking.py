"""The HSRNN paper's nine metrics, with top-1 accuracy and Pearson's correlation.

Every argument is [documents, emotions].
"""

import numpy as np


def pro_loss(scores: np.ndarray, shares: np.ndarray, relevant: np.ndarray, threshold: float) -> float:
    def misordered(higher: np.ndarray | float, lower: np.ndarray | float, group: np.ndarray) -> np.ndarray:
        errors = (np.less(higher, lower) + 0.5 * np.equal(higher, lower)) * group
        axes = tuple(range(1, group.ndim))
        return errors.sum(axes) / np.maximum(group.sum(axes), 1)

    first, second = scores[:, :, None], scores[:, None, :]
    stronger = shares[:, :, None] > shares[:, None, :]
    groups = (
        misordered(first, second, relevant[:, :, None] & relevant[:, None, :] & stronger),
        misordered(first, second, relevant[:, :, None] & ~relevant[:, None, :]),
        misordered(scores, threshold, relevant),
        misordered(threshold, scores, ~relevant),
    )
    return float(np.mean(groups))


def ranking_metrics(
    scores: np.ndarray, shares: np.ndarray, relevant: np.ndarray, threshold: float
) -> dict[str, float]:
    from sklearn import metrics  # Over a second, which labelling need not pay.

    predicted = scores > threshold
    at_top = (np.arange(len(scores)), scores.argmax(1))

    def f1(average: str) -> float:
        return metrics.f1_score(relevant, predicted, average=average, zero_division=0)

    figures = {
        "pro_loss": pro_loss(scores, shares, relevant, threshold),
        "hamming_loss": metrics.hamming_loss(relevant, predicted),
        "ranking_loss": metrics.label_ranking_loss(relevant, scores),
        "one_error": np.mean(~relevant[at_top]),
        "average_precision": metrics.label_ranking_average_precision_score(relevant, scores),
        "coverage": metrics.coverage_error(relevant, scores) - 1,
        "example_f1": f1("samples"),
        "micro_f1": f1("micro"),
        "macro_f1": f1("macro"),
        "top1_accuracy": np.mean(shares[at_top] == shares.max(1)),
        "pearson": np.mean((standardise(scores, 1) * standardise(shares, 1)).sum(1)),
    }
    return {name: float(value) for name, value in figures.items()}


def best_threshold(scores: np.ndarray, relevant: np.ndarray) -> float:
    """The Θ with the highest example F1."""
    candidates = np.arange(1, 51) / 100

    def example_f1(threshold: float) -> float:
        predicted = scores > threshold
        return np.mean(2 * (predicted & relevant).sum(1) / (predicted.sum(1) + relevant.sum(1)))

    return float(max(candidates, key=example_f1))


def correlations(shares: np.ndarray) -> np.ndarray:
    """ω: [emotions, emotions]"""
    return (columns := standardise(shares, 0)).T @ columns


def standardise(values: np.ndarray, axis: int) -> np.ndarray:
    """Centre and scale to unit length, so that dot products are correlations. A constant gives 0."""
    centred = values - values.mean(axis, keepdims=True, dtype=np.float64)
    length = np.linalg.norm(centred, axis=axis, keepdims=True)
    return np.divide(centred, length, out=np.zeros_like(centred), where=length > 1e-9)
