import numpy as np
import pytest

from hsrnn_dist.metrics.classification import classification_metrics
from hsrnn_dist.metrics.ranking import best_threshold, pro_loss, ranking_metrics, standardise

SHARES = np.array([[0.6, 0.4, 0, 0, 0, 0]])


def test_worked_example():
    figures = ranking_metrics(np.array([[0.4, 0.2, 0.3, 0.05, 0.03, 0.02]]), SHARES, SHARES > 0, 0.1)
    expected = {"pro_loss": 0.09375, "average_precision": 5 / 6, "coverage": 2, "ranking_loss": 0.125}
    expected |= {
        "one_error": 0,
        "hamming_loss": 1 / 6,
        "example_f1": 0.8,
        "micro_f1": 0.8,
        "top1_accuracy": 1,
    }
    assert {name: figures[name] for name in expected} == pytest.approx(expected)


def test_ties_cost_a_half_and_empty_groups_nothing():
    assert pro_loss(np.full((1, 6), 0.1), SHARES, SHARES > 0, 0.1) == 0.5
    tied = np.array([[0.5, 0.5]])
    assert pro_loss(np.array([[0.95, 0.05]]), tied, tied > 0, 0.1) == 0.125


def test_learned_threshold_separates_relevant_emotions():
    assert 0.2 <= best_threshold(np.array([[0.4, 0.3, 0.2, 0.05, 0.03, 0.02]]), SHARES > 0) < 0.3


def test_a_constant_column_correlates_with_nothing():
    values = np.random.default_rng(0).random((20, 3)).astype(np.float32)
    values[:, 2] = 0.1
    unit = standardise(values, 0)
    assert (unit.T @ unit)[:2, :2] == pytest.approx(np.corrcoef(values[:, :2].T))
    assert not unit[:, 2].any()


def test_macro_f1_leaves_out_labels_that_never_occur():
    figures = classification_metrics(np.array([0, 1, 1]), np.array([0, 0, 1]), ["a", "b", "c"])
    assert figures == pytest.approx({"macro_f1": 2 / 3, "accuracy": 2 / 3, "f1_a": 2 / 3, "f1_b": 2 / 3})
