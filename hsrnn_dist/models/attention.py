"""Self-attention within each of the texts that are packed end to end."""

from functools import cached_property
from typing import cast

import torch
from torch import Tensor
from torch.nn.functional import pad, scaled_dot_product_attention

from hsrnn_dist.models.dropout import dropout as cheap_dropout
from hsrnn_dist.models.segments import Segments


class PackedAttention:
    """Keys and values are [tokens, heads, size]. Queries are too, or [texts, heads, size] with one a text."""

    def __init__(self, segments: Segments) -> None:
        self.segments = segments
        self.lengths: list[int] = segments.lengths.tolist()

    def __call__(self, query: Tensor, key: Tensor, value: Tensor, dropout: float) -> Tensor:
        if not query.is_cuda:
            return self.by_length(query, key, value, dropout)
        has_flash = torch.cuda.get_device_capability(query.device) >= (8, 0) and query.shape[2] % 8 == 0
        if has_flash and query.dtype != torch.float32 and not dropout:
            return self.flash(query, key, value)
        return self.padded(query, key, value, dropout)

    def by_length(self, query: Tensor, key: Tensor, value: Tensor, dropout: float) -> Tensor:
        """Neighbouring texts of one length share a call, so sorted input runs fastest."""
        texts, sizes = self._groups
        queries = query.split(sizes if len(query) == len(key) else texts)
        groups = zip(texts, queries, key.split(sizes), value.split(sizes), strict=True)
        outputs = [
            _attend([part.unflatten(0, (count, -1)) for part in parts], dropout).flatten(0, 1)
            for count, *parts in groups
        ]
        return torch.cat(outputs) if len(outputs) > 1 else outputs[0]

    def flash(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        from torch.nn.attention.varlen import varlen_attn

        starts, longest = self.starts, max(self.lengths)
        if len(query) == len(key):
            return cast(Tensor, varlen_attn(query, key, value, starts, starts, longest, longest))
        one_each = torch.arange(len(starts), dtype=torch.int32, device=query.device)
        return cast(Tensor, varlen_attn(query, key, value, one_each, starts, 1, longest))

    def padded(self, query: Tensor, key: Tensor, value: Tensor, dropout: float) -> Tensor:
        """On a GPU, a kernel launch for each length would cost more than padding for this one step."""
        places, longest = (self.segments.index, self.segments.position), max(self.lengths)

        def spread(packed: Tensor) -> Tensor:
            return packed.new_zeros(len(self.lengths), longest, *packed.shape[1:]).index_put(places, packed)

        mask = (torch.arange(longest, device=key.device) < self.segments.lengths[:, None])[:, None, None]
        if len(query) == len(key):
            return _attend([spread(query), spread(key), spread(value)], dropout, mask)[places]
        return _attend([query[:, None], spread(key), spread(value)], dropout, mask)[:, 0]

    @cached_property
    def _groups(self) -> tuple[list[int], list[int]]:
        lengths, texts = self.segments.lengths.unique_consecutive(return_counts=True)
        return texts.tolist(), (lengths * texts).tolist()

    @cached_property
    def starts(self) -> Tensor:
        """[texts + 1]: each text's first token, then the end."""
        return pad(self.segments.lengths.cumsum(0), (1, 0)).int()


def _attend(parts: list[Tensor], dropout: float, mask: Tensor | None = None) -> Tensor:
    """The query, key, value and result are [texts, tokens, heads, size]."""
    query, key, value = (part.transpose(1, 2) for part in parts)
    if dropout and mask is None:  # With dropout, torch's own falls back to fp32 on a CPU.
        weights = (query * query.shape[3] ** -0.5 @ key.mT).softmax(3)
        return (cheap_dropout(weights, dropout) @ value).transpose(1, 2)
    return scaled_dot_product_attention(query, key, value, mask, dropout).transpose(1, 2)
