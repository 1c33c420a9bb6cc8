"""Triton kernels for scoring on a GPU. Only `fused_encoder` imports this, and only there."""

import torch
import triton
import triton.language as tl
from torch import Tensor, nn

_LOG2_E = 1.4426950408889634


def add_and_normalise(x: Tensor, residual: Tensor, norm: nn.LayerNorm) -> Tensor:
    """norm(x + residual) in one pass over memory. It overwrites x."""
    rows, width = x.shape
    block = triton.next_power_of_2(width)
    _add_and_normalise[(rows,)](x, residual, norm.weight, norm.bias, norm.eps, width, block, num_warps=2)
    return x


def attend(query: Tensor, key: Tensor, value: Tensor, starts: Tensor, longest: int) -> Tensor:
    """As PackedAttention, in tiles the size of a post. Flash attention's are 128 tokens, mostly empty."""
    texts, (_, heads, size) = len(starts) - 1, query.shape
    first_only = len(query) != len(key)
    tile = 16 if first_only or longest <= 16 else 32 if longest <= 32 else 64
    output = torch.empty(query.shape, dtype=query.dtype, device=query.device)
    _attend[(texts * heads, 1 if first_only else triton.cdiv(longest, tile))](
        *(query, key, value, output, starts, query.stride(0), key.stride(0), _LOG2_E * size**-0.5),
        *(heads, size, tile, first_only),
        num_warps=tile // 16,
        num_stages=1,
    )
    return output


@triton.jit
def _add_and_normalise(
    x: tl.tensor, residual: tl.tensor, weight: tl.tensor, bias: tl.tensor, eps: tl.tensor,
    width: tl.constexpr, block: tl.constexpr,
) -> None:  # fmt: skip
    columns = tl.arange(0, block)
    inside, places = columns < width, tl.program_id(0).to(tl.int64) * width + columns
    total = tl.load(x + places, inside, 0).to(tl.float32) + tl.load(residual + places, inside, 0)
    centred = tl.where(inside, total - tl.sum(total) / width, 0)
    scaled = centred * tl.rsqrt(tl.sum(centred * centred) / width + eps)
    tl.store(x + places, scaled * tl.load(weight + columns, inside) + tl.load(bias + columns, inside), inside)


@triton.jit
def _attend(
    query: tl.tensor, key: tl.tensor, value: tl.tensor, output: tl.tensor, starts: tl.tensor,
    query_stride: tl.tensor, key_stride: tl.tensor, scale: tl.tensor,
    heads: tl.constexpr, size: tl.constexpr, tile: tl.constexpr, first_only: tl.constexpr,
) -> None:  # fmt: skip
    text = tl.program_id(0) // heads
    columns = (tl.program_id(0) % heads * size + tl.arange(0, size))[None, :]
    start, end = tl.load(starts + text), tl.load(starts + text + 1)
    if first_only:
        first_query, end_of_queries = text, text + 1
    else:
        first_query, end_of_queries = start + tl.program_id(1) * tile, end
    if first_query < end_of_queries:
        rows = (first_query + tl.arange(0, tile))[:, None]
        queries = tl.load(query + rows * query_stride + columns, rows < end_of_queries, 0)
        # A running softmax: what is summed so far is rescaled whenever a higher score appears.
        peak, total = tl.full([tile], -float("inf"), tl.float32), tl.zeros([tile], tl.float32)
        mixed = tl.zeros([tile, size], tl.float32)
        for first_key in range(start, end, tile):
            tokens = first_key + tl.arange(0, tile)
            places, present = tokens[:, None] * key_stride + columns, tokens[:, None] < end
            scores = tl.dot(queries, tl.trans(tl.load(key + places, present, 0))) * scale
            scores = tl.where(tokens[None, :] < end, scores, -float("inf"))
            new_peak = tl.maximum(peak, tl.max(scores, 1))
            weights, kept = tl.exp2(scores - new_peak[:, None]), tl.exp2(peak - new_peak)
            values = tl.load(value + places, present, 0)
            mixed = mixed * kept[:, None] + tl.dot(weights.to(values.dtype), values)
            peak, total = new_peak, total * kept + tl.sum(weights, 1)
        tl.store(output + rows * (heads * size) + columns, mixed / total[:, None], rows < end_of_queries)
