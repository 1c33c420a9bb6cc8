"""Sequences packed end to end in one [items, features] tensor, with no padding."""

import torch
from torch import Tensor, nn


def at_least_fp32(values: Tensor) -> Tensor:
    return values.to(torch.promote_types(values.dtype, torch.float32))


class Segments:
    """Which sequence each item belongs to. No sequence is empty."""

    def __init__(self, lengths: Tensor, items: int) -> None:
        self.lengths = lengths
        self.index = torch.repeat_interleave(lengths, output_size=items)
        self.position = torch.arange(items, device=lengths.device) - (lengths.cumsum(0) - lengths)[self.index]

    def spread(self, values: Tensor) -> Tensor:
        """[sequences, features] → [items, features]"""
        return values.index_select(0, self.index)

    def sum(self, values: Tensor) -> Tensor:
        """[items, features] → [sequences, features], in fp32: bf16 cannot count past 256."""
        values = at_least_fp32(values)
        return values.new_zeros(len(self.lengths), values.shape[1]).index_add(0, self.index, values)

    def softmax(self, logits: Tensor) -> Tensor:
        """[items, 1], normalised within each sequence."""
        logits = at_least_fp32(logits)
        peak = torch.segment_reduce(logits.detach(), "max", lengths=self.lengths, unsafe=True)
        weights = (logits - self.spread(peak)).exp()
        return weights / self.spread(self.sum(weights))

    def has_neighbour(self, offset: int) -> Tensor:
        """[items, 1]: whether the item `offset` places on is in the same sequence."""
        target = self.position + offset
        return ((target >= 0) & (target < self.lengths[self.index]))[:, None]


class OutputLayer(nn.Linear):
    """A linear layer that computes in fp32 at least. With bf16's three digits, labels would tie."""

    def forward(self, input: Tensor) -> Tensor:
        return nn.functional.linear(*map(at_least_fp32, (input, self.weight, self.bias)))
