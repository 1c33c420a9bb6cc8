"""Methods that learn only which emotions are relevant."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from scipy import sparse
from scipy.spatial.distance import pdist
from scipy.special import expit
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import euclidean_distances
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from torch import Tensor

from hsrnn_dist.baselines.base import Examples, Scorer, centres
from hsrnn_dist.models.linear import Linear, minimise
from hsrnn_dist.models.ranking_losses import group_mean, pair_groups

_CHAINS, _HIDDEN, _LABEL_CLUSTERS, _ALTERNATIONS = 10, 32, 15, 3


def ml_knn(examples: Examples, k: float) -> Scorer:
    y, count = examples.relevant, min(int(k), len(examples.relevant) - 1)
    index = NearestNeighbors(n_neighbors=count, metric="cosine").fit(examples.x)
    positives = y[index.kneighbors(return_distance=False)].sum(1)  # No row is its own neighbour.
    has_count = positives[:, :, None] == np.arange(count + 1)

    def joint(rows: np.ndarray) -> np.ndarray:
        """[emotions, counts]: the chance of being such a row, and of having that many positive neighbours."""
        total = rows.sum(0)[:, None]
        return (1 + total) / (2 + len(y)) * (1 + (has_count & rows[:, :, None]).sum(0)) / (count + 1 + total)

    posterior = joint(y) / (joint(y) + joint(~y))
    return lambda x: posterior[np.arange(y.shape[1]), y[index.kneighbors(x, return_distance=False)].sum(1)]


def ml_rbf(examples: Examples, alpha: float) -> Scorer:
    groups = (centres(examples.x[own], alpha * own.sum(), examples.seed) for own in examples.relevant.T)
    prototypes = np.vstack(list(groups))
    sigma = (pdist(prototypes).mean() if len(prototypes) > 1 else 0) or 1

    def features(x: sparse.csr_array) -> np.ndarray:
        squares = euclidean_distances(x, prototypes, squared=True).astype(np.float64)
        return np.c_[np.exp(-squares / (2 * sigma**2)), np.ones(len(squares))]

    weights = np.linalg.lstsq(features(examples.x), 2.0 * examples.relevant - 1)[0]
    return lambda x: features(x) @ weights


def lift(examples: Examples, ratio: float) -> Scorer:
    def one_label(y: np.ndarray) -> Scorer:
        count = max(1, ratio * min(y.sum(), (~y).sum()))
        prototypes = np.vstack([centres(examples.x[side], count, examples.seed) for side in (y, ~y)])
        # Distances between sparse documents are all nearly equal, so they are standardised.
        svm = make_pipeline(StandardScaler(), LinearSVC(C=0.01, dual=False))
        margin = _margin(svm, euclidean_distances(examples.x, prototypes), y)
        return lambda x: margin(euclidean_distances(x, prototypes))

    labels = [one_label(y) for y in examples.relevant.T]
    return lambda x: np.stack([label(x) for label in labels], 1)


def ecc(examples: Examples, c: float) -> Scorer:
    chance, (rows, emotions) = np.random.default_rng(examples.seed), examples.relevant.shape

    def with_labels(x: sparse.csr_array, labels: np.ndarray) -> sparse.csr_array:
        return sparse.hstack([x, sparse.csr_array(labels.astype(np.float32))], "csr")

    def chain() -> Scorer:
        sample, order = chance.integers(rows, size=rows), chance.permutation(emotions)
        x, y = examples.x[sample], examples.relevant[sample][:, order]
        model = LogisticRegression(C=c, solver="liblinear", tol=0.01)
        links = [_margin(clone(model), with_labels(x, y[:, :n]), y[:, n]) for n in range(emotions)]

        def scores(x: sparse.csr_array) -> np.ndarray:
            margins = np.zeros((x.shape[0], emotions))
            for n, link in enumerate(links):
                margins[:, n] = link(with_labels(x, margins[:, :n] > 0))
            return expit(margins[:, np.argsort(order)])

        return scores

    chains = [chain() for _ in range(_CHAINS)]
    return lambda x: np.mean([scores(x) for scores in chains], 0)


def bp_mll(examples: Examples, penalty: float) -> Scorer:
    hidden, output = (
        Linear(examples.x.shape[1], _HIDDEN, 0.01),
        Linear(_HIDDEN, examples.shares.shape[1], 0.3),
    )

    def scores(x: sparse.csr_array) -> Tensor:
        return output(hidden(x).tanh()).tanh()

    def cost() -> Tensor:
        losses = against_rest(lambda gaps: (-gaps).exp(), scores(examples.x), examples)
        return losses + penalty * (hidden.size() + output.size())

    minimise(cost, [*hidden.parameters, *output.parameters])
    return lambda x: scores(x).numpy()


def rank_svm(examples: Examples, c: float) -> Scorer:
    layer = Linear(examples.x.shape[1], examples.shares.shape[1])

    def cost() -> Tensor:
        return layer.size() / 2 + c * against_rest(
            lambda gaps: (1 - gaps).relu(), layer(examples.x), examples
        )

    minimise(cost, layer.parameters)
    return lambda x: layer(x).numpy()


def mlloc(examples: Examples, c: float) -> Scorer:
    """Each row's code says which clusters of label sets it is like. New rows get theirs by regression."""
    y = torch.tensor(examples.relevant).float()
    clusters = torch.tensor(centres(y.numpy(), _LABEL_CLUSTERS, examples.seed))
    words, codes = Linear(examples.x.shape[1], y.shape[1]), Linear(len(clusters), y.shape[1])
    logits = -torch.cdist(y, clusters).square()

    def cost() -> Tensor:
        code = logits.softmax(1)
        hinges = (1 - (2 * y - 1) * (words(examples.x) + codes(code))).relu().square().sum()
        return (words.size() + codes.size()) / 2 + c * (
            hinges + (code * torch.cdist(y, clusters).square()).sum()
        )

    for _ in range(_ALTERNATIONS):
        minimise(cost, [*words.parameters, *codes.parameters], 15)
        minimise(cost, [logits], 5)
        code = logits.softmax(1)
        clusters = code.T @ y / code.sum(0)[:, None].clamp(min=1e-9)
    regression = Ridge().fit(examples.x, code.numpy())
    return lambda x: (
        words(x) + codes(torch.tensor(regression.predict(x)).float().view(x.shape[0], -1))
    ).numpy()


def against_rest(cost: Callable[[Tensor], Tensor], g: Tensor, examples: Examples) -> Tensor:
    """Σ over documents of the mean cost of g_t - g_s, where t is relevant and s is not."""
    return group_mean(cost(g[:, :, None] - g[:, None, :]), pair_groups(*examples.tensors())[1]).sum()


def _margin(classifier: Any, x: Any, y: np.ndarray) -> Callable[[Any], np.ndarray]:
    """scikit-learn refuses a label that all rows have, or none."""
    if y.all() or not y.any():
        return lambda rows: np.full(rows.shape[0], math.copysign(5, y.mean() - 0.5))
    return classifier.fit(x, y).decision_function
