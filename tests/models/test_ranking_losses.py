import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from hsrnn_dist.models.ranking_losses import kl_loss, paper_loss, threshold_loss


@given(st.lists(st.integers(0, 3), min_size=5, max_size=5).filter(any), st.integers(0, 99))
def test_paper_loss_matches_equation_1(strengths, seed):
    torch.manual_seed(seed)
    logits, omega = torch.randn(1, 5), torch.rand(5, 5) * 2 - 1
    g = logits.softmax(1)[0].tolist()
    pairs = [(t, s) for t in range(5) for s in range(5) if strengths[t] > strengths[s]]
    groups = [(t, s) for t, s in pairs if strengths[s]], [(t, s) for t, s in pairs if not strengths[s]]
    expected = sum(
        (math.exp(g[s] - g[t]) + omega[t, s].item() * (g[t] - g[s]) ** 2) / len(group)
        for group in groups
        for t, s in group
    )
    shares = torch.tensor([strengths]) / sum(strengths)
    assert paper_loss(logits, shares, shares > 0, omega).item() == pytest.approx(expected, abs=1e-5)


SHARES, NO_CORRELATION = torch.tensor([[0.5, 0.3, 0.2, 0, 0, 0]]), torch.zeros(6, 6)


@pytest.mark.parametrize(
    ("loss", "optimum"),
    [
        (lambda logits: paper_loss(logits, SHARES, SHARES > 0, NO_CORRELATION), [0.88, 0.12, 0]),
        (lambda logits: threshold_loss(logits, SHARES, SHARES > 0, NO_CORRELATION, 0.1), [0.61, 0.27, 0.12]),
        (lambda logits: kl_loss(logits, SHARES), [0.5, 0.3, 0.2]),
    ],
)
def test_optimum(loss, optimum):
    logits = torch.zeros(1, 6, requires_grad=True)
    optimizer = torch.optim.Adam([logits], 0.1, betas=(0.9, 0.99))
    for _ in range(600):
        optimizer.zero_grad()
        loss(logits).backward()
        optimizer.step()
    assert logits.softmax(1)[0, :3].tolist() == pytest.approx(optimum, abs=0.015)


def test_a_confident_right_answer_stays_finite():
    logits = torch.tensor([[2.0, 1, 0, -200, -200, -200]], requires_grad=True)
    threshold_loss(logits, SHARES, SHARES > 0, NO_CORRELATION, 0.1).backward()
    assert logits.grad.isfinite().all()
