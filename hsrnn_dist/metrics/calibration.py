"""Turning a head's scores into probabilities, and measuring how far they are from it."""

from dataclasses import dataclass

import numpy as np

_BINS = 10
_SCALE_SPREAD, _BIAS_SPREAD = 1.0, 0.5
"""Deviations of the priors on the log of the scale and on the biases. They matter when rows are few."""


@dataclass(frozen=True)
class Calibration:
    """Temperature scaling with a bias a label, which is what undoes class weights."""

    scale: float
    biases: list[float]

    def logits(self, scores: np.ndarray) -> np.ndarray:
        return (self.scale * _log(scores) + self.biases).astype(np.float32)


def fit_calibration(scores: np.ndarray, truth: np.ndarray, class_weights: np.ndarray) -> Calibration:
    """`scores` and `truth` are [rows, labels]. With no rows, it divides the class weights out."""
    from scipy import optimize, special  # Labelling need not pay for the import.

    logits = _log(scores)
    prior = np.append(0, -np.log(class_weights))
    precision = np.append(_SCALE_SPREAD, np.full(len(class_weights), _BIAS_SPREAD)) ** -2

    def cost(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        scaled = np.exp(parameters[0]) * logits
        log_p = special.log_softmax(scaled + parameters[1:], 1)
        residual, pull = np.exp(log_p) - truth, precision * (parameters - prior)
        gradient = np.append((residual * scaled).sum(), residual.sum(0)) + pull
        return -(truth * log_p).sum() + pull @ (parameters - prior) / 2, gradient

    found = optimize.minimize(cost, prior, jac=True, method="L-BFGS-B").x
    return Calibration(float(np.exp(found[0])), found[1:].tolist())


def calibration_error(scores: np.ndarray, truth: np.ndarray) -> float:
    """The top score's mean distance from how often it is right, in ten bins of equal width."""
    confidence = scores.max(1).astype(np.float64)
    bins = np.minimum(confidence * _BINS, _BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, confidence - (scores.argmax(1) == truth))).sum() / len(truth))


def _log(scores: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(scores, 1e-30), dtype=np.float64)
