import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from hsrnn_dist.metrics.calibration import calibration_error, fit_calibration


def test_the_error_of_a_worked_example():
    scores = np.array([[0.95, 0.05]] * 4 + [[0.35, 0.65]] * 2)
    expected = 4 / 6 * (0.95 - 0.75) + 2 / 6 * (1 - 0.65)
    assert calibration_error(scores, np.array([0, 0, 0, 1, 1, 1])) == pytest.approx(expected)


@given(st.integers(0, 999), st.floats(0.5, 3), st.integers(2, 6))
def test_it_recovers_the_probabilities_behind_overconfident_weighted_scores(seed, sharpness, labels):
    chance = np.random.default_rng(seed)
    logits, weights = chance.normal(size=(4000, labels)), chance.uniform(0.3, 5, labels)
    truth = chance.multinomial(1, softmax(logits, 1))
    scores = softmax(sharpness * (logits + np.log(weights)), 1)
    calibrated = softmax(fit_calibration(scores, truth, weights).logits(scores), 1)
    assert np.abs(calibrated - softmax(logits, 1)).mean() < 0.025


def test_with_no_rows_it_divides_out_the_weights_and_few_rows_do_not_make_it_certain():
    unseen = fit_calibration(np.empty((0, 2)), np.empty((0, 2)), np.array([1, 4]))
    assert softmax(unseen.logits(np.array([[0.5, 0.5]])), 1)[0] == pytest.approx([0.8, 0.2])
    scores = np.array([[0.7, 0.3], [0.3, 0.7]] * 2)
    assert softmax(fit_calibration(scores, scores > 0.5, np.ones(2)).logits(scores), 1).max() < 0.95
