"""What every method is given, and the parts that several share."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.decomposition import NMF
from torch import Tensor

from hsrnn_dist.metrics.ranking import correlations

_TOPICS = 60


@dataclass(eq=False)
class Examples:
    x: sparse.csr_array
    """[documents, words], each row of unit length."""
    shares: np.ndarray
    relevant: np.ndarray
    """Both [documents, emotions]."""
    seed: int = 0

    @cached_property
    def omega(self) -> np.ndarray:
        return correlations(self.shares).astype(np.float32)

    @cached_property
    def topics(self) -> tuple[np.ndarray, np.ndarray]:
        """[documents, topics] and [topics, words]"""
        model = NMF(min(_TOPICS, *self.x.shape), init="nndsvd", max_iter=15, random_state=self.seed)
        with warnings.catch_warnings(action="ignore"):  # It need not converge to be useful.
            return model.fit_transform(self.x), model.components_

    def tensors(self) -> tuple[Tensor, Tensor]:
        return torch.tensor(self.shares), torch.tensor(self.relevant)


Scorer = Callable[[sparse.csr_array], np.ndarray]
"""Features in, [documents, emotions] out. Higher is more relevant."""
Method = Callable[[Examples, float], Scorer]
"""Fits the examples, with its main setting."""


class _SparseProduct(torch.autograd.Function):
    """SciPy multiplies by a transpose as it is. Torch would rebuild it at every step."""

    @staticmethod
    def forward(context: Any, x: sparse.csr_array, weights: Tensor) -> Tensor:
        context.x = x
        return torch.from_numpy(x @ weights.detach().numpy())

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[None, Tensor]:
        return None, torch.from_numpy(context.x.T @ gradients[0].numpy())


class Linear:
    def __init__(self, inputs: int, outputs: int, spread: float = 0) -> None:
        self.weights, self.bias = spread * torch.randn(inputs, outputs), torch.zeros(outputs)

    def __call__(self, x: sparse.csr_array | Tensor) -> Tensor:
        product = x @ self.weights if isinstance(x, Tensor) else _SparseProduct.apply(x, self.weights)
        return product + self.bias

    @property
    def parameters(self) -> list[Tensor]:
        return [self.weights, self.bias]

    def size(self) -> Tensor:
        return self.weights.square().sum()


def minimise(cost: Callable[[], Tensor], parameters: Sequence[Tensor], steps: int = 50) -> None:
    for parameter in parameters:
        parameter.requires_grad_()
    optimizer = torch.optim.LBFGS(parameters, max_iter=steps, history_size=5, line_search_fn="strong_wolfe")

    def evaluate() -> Tensor:
        optimizer.zero_grad()
        (value := cost()).backward()
        return value.detach()

    optimizer.step(evaluate)
    for parameter in parameters:
        parameter.requires_grad_(False)


def centres(rows: Any, count: float, seed: int) -> np.ndarray:
    """⌈count⌉ k-means centres, or one for each row if there are fewer."""
    if not (clusters := min(int(np.ceil(count)), rows.shape[0])):
        return np.empty((0, rows.shape[1]), np.float32)
    with warnings.catch_warnings(action="ignore"):  # Repeated rows give repeated centres, which do no harm.
        return (
            KMeans(clusters, init="random", n_init=1, max_iter=20, random_state=seed)
            .fit(rows)
            .cluster_centers_
        )
