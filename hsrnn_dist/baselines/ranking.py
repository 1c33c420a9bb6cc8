"""Methods that learn from the emotions' strengths: two plain references, EDL, EmoDetect, RER and INN-RER."""

import numpy as np
import torch
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize
from torch import Tensor

from hsrnn_dist.baselines.base import Examples, Scorer
from hsrnn_dist.models.linear import Linear, minimise
from hsrnn_dist.models.ranking_losses import group_mean, kl_loss, pair_groups, paper_loss

_TIE = 0.1
"""The weight of the pull between correlated emotions, against that of the L2 penalty."""
_NEIGHBOURS, _UPDATES = 20, 30


def prior(examples: Examples, _: float) -> Scorer:
    return lambda x: np.tile(examples.shares.mean(0), (x.shape[0], 1))


def ridge(examples: Examples, alpha: float) -> Scorer:
    return Ridge(alpha).fit(examples.x, examples.shares).predict


def edl(examples: Examples, xi: float) -> Scorer:
    layer, (shares, _) = Linear(examples.x.shape[1], examples.shares.shape[1]), examples.tensors()

    def cost() -> Tensor:
        penalty = layer.size() + _TIE * apart(layer.weights, examples.omega)
        return kl_loss(layer(examples.x), shares).sum() + xi * penalty

    minimise(cost, layer.parameters)
    return lambda x: layer(x).softmax(1).numpy()


def rer(examples: Examples, c: float) -> Scorer:
    """The last output is the threshold, and the scores are measured from it."""
    layer = Linear(examples.x.shape[1], examples.shares.shape[1] + 1)
    shares, relevant = examples.tensors()
    pairs = pair_groups(shares, relevant)

    def scores(x: sparse.csr_array) -> Tensor:
        return (outputs := layer(x))[:, :-1] - outputs[:, -1:]

    def cost() -> Tensor:
        g = scores(examples.x)
        misordered = (1 - g[:, :, None] + g[:, None, :]).relu()
        terms = [*(group_mean(misordered, group) for group in pairs), group_mean((1 - g).relu(), relevant)]
        terms.append(group_mean((1 + g).relu(), ~relevant))
        penalty = layer.size() + _TIE * apart(layer.weights[:, :-1], examples.omega)
        return c * torch.stack(terms).sum() + penalty / 2

    minimise(cost, layer.parameters)
    return lambda x: scores(x).numpy()


def inn_rer(examples: Examples, penalty: float) -> Scorer:
    mixtures = torch.tensor(normalize(examples.topics[0], "l1"))
    hidden = Linear(examples.x.shape[1], mixtures.shape[1])
    minimise(lambda: kl_loss(hidden(examples.x), mixtures).sum() + 0.1 * hidden.size(), hidden.parameters, 10)
    start, output = hidden.weights.clone(), Linear(mixtures.shape[1], examples.shares.shape[1], 0.1)

    def logits(x: sparse.csr_array) -> Tensor:
        return output((outputs := hidden(x)).sub(outputs.mean(1, keepdim=True)).tanh())

    def cost() -> Tensor:
        losses = paper_loss(logits(examples.x), *examples.tensors(), torch.tensor(examples.omega))
        return losses.sum() + penalty * ((hidden.weights - start).square().sum() + output.size())

    minimise(cost, [*hidden.parameters, *output.parameters], 30)
    return lambda x: logits(x).softmax(1).numpy()


def emodetect(examples: Examples, pull: float) -> Scorer:
    """x ≈ d·eᵀ with no negative entry, by multiplicative updates. A document's row of d is its scores."""
    x, shares, alike = examples.x, examples.shares, _ties(examples.omega)
    lexicon = (x.T @ shares) / np.maximum(shares.sum(0), 1e-9)

    def in_topics(rows: sparse.csr_array) -> np.ndarray:
        return normalize(rows @ examples.topics[1].T)

    index = NearestNeighbors(n_neighbors=min(_NEIGHBOURS, len(shares) - 1)).fit(in_topics(x))

    def updated(d: np.ndarray, evidence: np.ndarray, nearby: np.ndarray, held: float) -> np.ndarray:
        raising = evidence + pull * (nearby + _TIE * d @ alike)
        return d * raising / (d @ (e.T @ e) + d * (held + pull * (1 + _TIE * alike.sum(0))) + 1e-12)

    d, e, neighbours = shares + 0.01, lexicon.copy(), index.kneighbors(return_distance=False)
    for _ in range(_UPDATES):
        d = updated(d, x @ e + shares, d[neighbours].mean(1), held=1)
        e *= (x.T @ d + lexicon) / (e @ (d.T @ d) + e + 1e-12)

    def scores(rows: sparse.csr_array) -> np.ndarray:
        nearby = d[index.kneighbors(in_topics(rows), return_distance=False)].mean(1)
        own, evidence = nearby, rows @ e
        for _ in range(_UPDATES):
            own = updated(own, evidence, nearby, held=0)
        return normalize(own, "l1")

    return scores


def apart(weights: Tensor, omega: np.ndarray) -> Tensor:
    """Σ ω‖w_t - w_s‖² over the pairs of columns."""
    ties = torch.tensor(_ties(omega))
    return (weights.T @ weights * (ties.sum(0).diag() - ties)).sum()


def _ties(omega: np.ndarray) -> np.ndarray:
    """With a negative ω, a penalty would have no lower bound."""
    return np.maximum(omega, 0) * ~np.eye(len(omega), dtype=bool)
