"""Scoring with an encoder's layers on a GPU, in few passes over its memory."""

import os
import shutil
import sysconfig
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import linear

from hsrnn_dist.models.attention import PackedAttention


def runs_fused(encoder: Any, states: Tensor) -> bool:
    config = encoder.config
    return (
        not (encoder.training or torch.is_grad_enabled() or states.dtype == torch.float32)
        and config.hidden_act == "gelu"
        and config.hidden_size // config.num_attention_heads in (16, 32, 64, 128)
        and _has_triton(states.device)
    )


def fused_first_states(encoder: Any, states: Tensor, texts: PackedAttention) -> Tensor:
    """[tokens, hidden] from the embeddings → [texts, hidden]"""
    from hsrnn_dist.models.gpu_kernels import add_and_normalise, attend

    longest = max(texts.lengths)
    for layer in encoder.encoder.layer:
        own, mix, widen = layer.attention.self, layer.attention.output, layer.intermediate.dense
        inputs, heads = states, own.num_attention_heads
        if layer is encoder.encoder.layer[-1]:
            states = states[texts.starts[:-1]]
            parts = [*_projected(states, heads, own.query), *_projected(inputs, heads, own.key, own.value)]
        else:
            parts = _projected(inputs, heads, own.query, own.key, own.value)
        query, key, value = parts
        context = attend(query, key, value, texts.starts, longest).flatten(1)
        states = add_and_normalise(mix.dense(context), states, mix.LayerNorm)
        # cuBLAS applies GELU inside the product. Its tanh form is within 0.0005 of the exact one.
        wide = torch._addmm_activation(widen.bias, states, widen.weight.T, use_gelu=True)
        states = add_and_normalise(layer.output.dense(wide), states, layer.output.LayerNorm)
    return states


def _projected(states: Tensor, heads: int, *layers: Any) -> list[Tensor]:
    """[tokens, heads, size] for each layer, from one product."""
    weight, bias = (torch.cat([getattr(layer, part) for layer in layers]) for part in ("weight", "bias"))
    return list(linear(states, weight, bias).unflatten(1, (len(layers), heads, -1)).unbind(1))


@cache
def _has_triton(device: torch.device) -> bool:
    """Triton builds its launchers with a C compiler, against Python's headers."""
    return bool(
        device.type == "cuda"
        and torch.cuda.get_device_capability(device) >= (8, 0)
        and find_spec("triton")
        and shutil.which(os.environ.get("CC", "gcc"))
        and Path(sysconfig.get_path("include"), "Python.h").exists()
    )
