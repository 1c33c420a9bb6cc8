"""Losses for emotion ranking.

`logits`, `shares` and `relevant` are [documents, emotions], and `omega` is [emotions, emotions].
Each loss returns [documents].
"""

import math

import torch
from torch import Tensor


def paper_loss(logits: Tensor, shares: Tensor, relevant: Tensor, omega: Tensor) -> Tensor:
    """Equation 1, on softmax outputs. Its optimum is nearly one-hot."""
    return _pairwise(logits.softmax(1), shares, relevant, omega)


def threshold_loss(
    logits: Tensor, shares: Tensor, relevant: Tensor, omega: Tensor, threshold: float
) -> Tensor:
    """Equation 1 on log-probabilities, with pairs against Θ, so that relevant emotions stay above it."""
    g = logits.log_softmax(1)
    margin = g - math.log(threshold)
    return (
        _pairwise(g, shares, relevant, omega.clamp(min=0))
        + group_mean((-margin * relevant).exp(), relevant)
        + group_mean(margin.exp(), ~relevant)
    )


def kl_loss(logits: Tensor, shares: Tensor) -> Tensor:
    return torch.nn.functional.kl_div(logits.log_softmax(1), shares, reduction="none").sum(1)


def pair_groups(shares: Tensor, relevant: Tensor) -> tuple[Tensor, Tensor]:
    """[documents, t, s]: where t should outrank s, among the relevant emotions and against the rest."""
    among_relevant = relevant[:, :, None] & relevant[:, None, :] & (shares[:, :, None] > shares[:, None, :])
    return among_relevant, relevant[:, :, None] & ~relevant[:, None, :]


def _pairwise(g: Tensor, shares: Tensor, relevant: Tensor, omega: Tensor) -> Tensor:
    among_relevant, against_rest = pair_groups(shares, relevant)
    # Masked before exp: an unused pair could overflow, and 0 × inf is NaN.
    gap = (g[:, :, None] - g[:, None, :]) * (among_relevant | against_rest)
    cost = (-gap).exp() + omega * gap.square()
    return group_mean(cost, among_relevant) + group_mean(cost, against_rest)


def group_mean(values: Tensor, group: Tensor) -> Tensor:
    return (values * group).flatten(1).sum(1) / group.flatten(1).sum(1).clamp(min=1)
