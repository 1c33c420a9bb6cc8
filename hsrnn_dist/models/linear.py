"""Linear layers on sparse features, fitted to convergence."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from scipy import sparse
from torch import Tensor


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
