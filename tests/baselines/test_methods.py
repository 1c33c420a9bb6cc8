"""Each method against a worked example or a property of its definition."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.metrics import label_ranking_average_precision_score
from sklearn.preprocessing import normalize

from hsrnn_dist.baselines.base import Examples
from hsrnn_dist.baselines.ranking import apart
from hsrnn_dist.baselines.run import METHODS, least_squares_cut
from hsrnn_dist.config.methods import BASELINES


def examples_of(x, shares):
    shares = normalize(np.array(shares, np.float32), "l1")
    return Examples(sparse.csr_array(np.array(x, np.float32)), shares, shares > 0)


def fitted(name, examples, setting):
    torch.manual_seed(0)
    scorer = METHODS[name](examples, setting)
    return lambda x=None: scorer(examples.x if x is None else sparse.csr_array(np.array(x, np.float32)))


def corpus(seed, rows):
    """Each emotion has ten words of its own, among forty that mean nothing."""
    chance = np.random.default_rng(seed)
    shares = chance.dirichlet(np.full(4, 0.4), rows)
    shares *= shares > 0.2
    rates = np.hstack([np.repeat(shares, 10, 1) * 2, np.full((rows, 40), 0.2)])
    return examples_of(normalize(chance.poisson(rates)), shares)


@pytest.mark.parametrize("name", [name for name in BASELINES if name != "prior"])
def test_it_ranks_new_documents_far_better_than_the_prior(name):
    train, test = corpus(0, 150), corpus(1, 100)

    def precision(own):
        scores = fitted(own, train, BASELINES[own].values[1 % len(BASELINES[own].values)])(test.x.toarray())
        return label_ranking_average_precision_score(test.relevant, scores)

    assert precision(name) > 0.9 > 0.7 > precision("prior")


@pytest.mark.parametrize("name", BASELINES)
def test_it_copes_with_few_rows_an_empty_text_and_emotions_that_never_vary(name):
    examples = examples_of(
        [[1, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 0]], [[1, 0, 1], [1, 0, 0], [1, 0, 2], [1, 0, 0]]
    )
    scores = fitted(name, examples, BASELINES[name].values[-1])([[0, 0, 0], [0, 1, 0]])
    assert scores.shape == (2, 3) and np.isfinite(scores).all() and (scores[:, 0] > scores[:, 1]).all()


def test_the_prior_is_the_mean_share_and_ridge_shrinks_towards_it():
    examples = examples_of([[1, 0], [0, 1]], [[1, 0], [0, 1]])
    assert fitted("prior", examples, 1)() == pytest.approx(np.full((2, 2), 0.5))
    assert fitted("ridge", examples, 1)()[0] == pytest.approx([0.75, 0.25], abs=1e-3)


def test_ml_knn_on_a_worked_example():
    # Three pairs of nearest neighbours. For the first emotion they are yes-yes, no-no and no-no.
    x = np.repeat(np.eye(3), 2, 0)
    scores = fitted("ml_knn", examples_of(x, [[1, 0]] * 2 + [[0, 1]] * 4), 1)(np.eye(3)[:2])
    yes, no = 3 / 8 * np.array([3, 1]) / 4, 5 / 8 * np.array([1, 5]) / 6
    assert scores[:, 0] == pytest.approx(yes / (yes + no))


def test_ml_rbf_with_a_centre_on_every_row_passes_through_its_targets():
    examples = corpus(0, 12)
    assert fitted("ml_rbf", examples, 1)() == pytest.approx(2.0 * examples.relevant - 1, abs=1e-2)


def test_lift_separates_what_no_line_can():
    corners = np.repeat([[1, 1], [-1, -1], [1, -1], [-1, 1]], 20, 0)
    examples = examples_of(
        corners + np.random.default_rng(0).normal(0, 0.1, corners.shape), np.repeat(np.eye(2), 40, 0)
    )
    assert ((fitted("lift", examples, 0.2)() > 0) == examples.relevant).all()


def test_ecc_carries_one_emotion_over_to_another_that_always_goes_with_it():
    base = corpus(0, 100)
    first, second = base.relevant[:, 0], base.relevant[:, 1] | ~base.relevant[:, 0]
    scores = fitted("ecc", examples_of(base.x.toarray(), np.c_[first, first, second]), 3)(
        corpus(1, 100).x.toarray()
    )
    assert np.mean((scores[:, 0] > 0.5) == (scores[:, 1] > 0.5)) > 0.95


@pytest.mark.parametrize(("c", "gap"), [(0.1, 0.2), (100, 1)])
def test_rank_svm_has_the_margin_of_its_closed_form(c, gap):
    # Each row has a word of its own, with weights ±gap/2: gap²/4 + C·hinge(1 - gap) is least at min(1, 2C).
    scores = fitted("rank_svm", examples_of(np.eye(2), np.eye(2)), c)()
    assert (scores[0, 0] - scores[0, 1] + scores[1, 1] - scores[1, 0]) / 2 == pytest.approx(gap, abs=0.05)


def test_bp_mll_drives_relevant_and_other_emotions_to_opposite_ends():
    examples = examples_of(np.eye(3), [[1, 1, 0], [0, 1, 0], [0, 0, 1]])
    assert fitted("bp_mll", examples, 1e-4)() == pytest.approx(2.0 * examples.relevant - 1, abs=0.1)


def test_mlloc_gives_each_row_its_own_label_set():
    examples = examples_of(np.repeat(np.eye(3), 9, 0), np.repeat([[1, 1, 0], [0, 1, 1], [1, 0, 0]], 9, 0))
    assert ((fitted("mlloc", examples, 1)() > 0) == examples.relevant).all()


GRADED = examples_of(np.repeat(np.eye(2), 3, 0), np.repeat([[6, 3, 1, 0], [0, 2, 3, 5]], 3, 0))


def test_edl_reproduces_the_distributions_when_it_is_barely_penalised():
    assert fitted("edl", GRADED, 1e-5)() == pytest.approx(GRADED.shares, abs=0.01)


def test_rer_orders_the_relevant_emotions_and_puts_its_threshold_under_them():
    scores = fitted("rer", GRADED, 10)()
    assert (scores.argsort() == GRADED.shares.argsort()).all() and ((scores > 0) == GRADED.relevant).all()


def test_inn_rer_nears_the_one_hot_optimum_of_equation_1():
    examples = examples_of(np.repeat(np.eye(2), 3, 0), np.repeat([[1, 0, 0], [0, 1, 0]], 3, 0))
    scores = fitted("inn_rer", examples, 1e-4)()
    assert (scores[examples.relevant] > 0.9).all() and scores.sum(1) == pytest.approx(1)


def test_emodetect_recovers_the_mixture_of_two_lexicons():
    examples = examples_of(np.repeat(np.eye(2), 5, 0), np.repeat(np.eye(2), 5, 0))
    assert fitted("emodetect", examples, 1e-3)([[0.75, 0.25]])[0] == pytest.approx([0.75, 0.25], abs=0.02)


@given(st.integers(0, 999))
def test_the_tie_penalty_is_its_sum_over_pairs(seed):
    chance = np.random.default_rng(seed)
    weights, omega = chance.normal(size=(5, 4)), np.corrcoef(chance.normal(size=(4, 6)))
    pairs = [(t, s) for t in range(4) for s in range(t)]
    expected = sum(max(omega[t, s], 0) * np.square(weights[:, t] - weights[:, s]).sum() for t, s in pairs)
    assert float(apart(torch.tensor(weights), omega)) == pytest.approx(expected)


@given(st.integers(0, 999), st.floats(1e-3, 1e3))
def test_the_cut_follows_each_rows_own_level_at_any_scale(seed, scale):
    chance = np.random.default_rng(seed)
    relevant = chance.permuted(np.tile([True, True, False, False, False], (60, 1)), axis=1)
    scores = scale * (relevant + chance.normal(0, 3, (60, 1)))
    cut = least_squares_cut(scores[:40], relevant[:40])
    assert ((scores[40:] > cut(scores[40:])) == relevant[40:]).all()
