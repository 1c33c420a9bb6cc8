"""GloVe (Pennington et al. 2014), fitted to the whole co-occurrence matrix at once."""

import warnings
from collections.abc import Sequence

import numpy as np
import torch
from scipy import sparse

_X_MAX = 10  # Stanford's setting for a small corpus.
_RATE = 0.05
_CHUNK_WORDS = 1_000_000


def cooccurrences(documents: Sequence[np.ndarray], vocabulary_size: int, window: int) -> sparse.csr_array:
    """X_ij sums 1/distance over the pairs within `window` words of each other in one document."""
    gap = np.full(window, -1)
    ids = np.concatenate([part for document in documents for part in (document, gap)]).astype(np.int32)
    counts = sparse.csr_array((vocabulary_size, vocabulary_size), dtype=np.float32)
    for start in range(0, len(ids), _CHUNK_WORDS):
        for distance in range(1, window + 1):
            right = ids[start + distance : start + distance + _CHUNK_WORDS]
            left = ids[start : start + len(right)]
            inside = (left >= 0) & (right >= 0)
            weights = np.full(inside.sum(), 1 / distance, np.float32)
            counts += sparse.csr_array((weights, (left[inside], right[inside])), shape=counts.shape)
    return (counts + counts.T).tocsr().sorted_indices()


def train_glove(counts: sparse.csr_array, size: int, passes: int, seed: int) -> np.ndarray:
    """[vocabulary, size]: w + w̃. Each pass is one Adam step, made of three sparse matrix products."""
    rows, columns = torch.from_numpy(counts.indptr).int(), torch.from_numpy(counts.indices).int()

    def matrix(values: torch.Tensor) -> torch.Tensor:
        with warnings.catch_warnings(action="ignore"):  # "Sparse CSR tensor support is in beta state."
            return torch.sparse_csr_tensor(rows, columns, values, counts.shape)

    x = torch.from_numpy(counts.data)
    weight, log_x = (x / _X_MAX).pow(0.75).clamp(max=1), matrix(x.log())
    # X is symmetric, so a transpose only reorders the values.
    positions = sparse.csr_array((np.arange(counts.nnz), counts.indices, counts.indptr), counts.shape)
    transposed = torch.from_numpy(positions.T.tocsr().data)

    # The biases ride in two more columns: [w, b, 1] · [w̃, 1, b̃].
    start = torch.rand(2, counts.shape[0], size + 2, generator=torch.Generator().manual_seed(seed))
    words, contexts = ((part - 0.5) / size**0.5 for part in start)
    optimizer = torch.optim.Adam([words, contexts], _RATE, betas=(0.8, 0.95), fused=True)
    for done in range(passes):
        words[:, -1] = contexts[:, -2] = 1
        errors = torch.sparse.sampled_addmm(log_x, words, contexts.T, beta=-1).values() * weight
        words.grad, contexts.grad = matrix(errors) @ contexts, matrix(errors[transposed]) @ words
        optimizer.param_groups[0]["lr"] = _RATE * min(1, 2 * (1 - done / passes))
        optimizer.step()
    return (words + contexts)[:, :size].numpy()
