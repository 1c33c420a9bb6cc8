"""What every method is given, and the parts that several share."""

import warnings
from collections.abc import Callable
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
