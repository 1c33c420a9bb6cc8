"""Dropout with a cheap mask. On a CPU, drawing torch's takes a tenth of a BERT training step."""

import numpy as np
import torch
from torch import Tensor, nn


def dropout(x: Tensor, p: float) -> Tensor:
    if x.is_cuda or not p:
        return nn.functional.dropout(x, p)
    # Seeded from torch, so that torch's state is still all that a checkpoint needs.
    bits = np.random.SFC64(int(torch.randint(1 << 62, ()))).random_raw(-(-x.numel() // 4))
    kept = bits.view(np.uint16)[: x.numel()] >= int(p * 65536)
    # Built from the scale's bit pattern, because casting booleans to bf16 is slower than all the rest.
    pattern = x.new_tensor([1 / (1 - p)]).view(torch.uint8).numpy().view(f"i{x.itemsize}")
    return x * torch.from_numpy(kept * pattern).view(x.dtype).view(x.shape)


class Dropout(nn.Dropout):
    def forward(self, input: Tensor) -> Tensor:
        return dropout(input, self.p) if self.training else input


def use_cheap_dropout(model: nn.Module) -> None:
    for name, module in list(model.named_modules()):
        if type(module) is nn.Dropout:
            model.set_submodule(name, Dropout(module.p).train(module.training))
