"""An encoder's linear layers in 8-bit integers, on oneDNN.

The scales are fixed when the model is saved, so a row's scores never depend on its batch. Each input channel
has its own, folded into the weights: BERT has a few channels fifty times the size of the rest.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch
from torch import Tensor, nn

_HEADROOM = 1.05
"""Over the range that calibration saw."""
_NARROWEST = 0.9
"""A channel that was nearly silent in calibration may wake, so none is narrower than this quantile."""
_PARTS = ("weight", "scale", "bias", "gain", "offset")


class Int8Linear(nn.Module):
    def __init__(self, parts: Mapping[str, Tensor], gelu: bool = False, spoils_input: bool = False) -> None:
        super().__init__()
        weight, self.scale, self.bias, self.gain, self.offset = (parts[name] for name in _PARTS)
        self.packed = torch.ops.onednn.qlinear_prepack(weight, [512, weight.shape[1]])
        self.zeros = torch.zeros(len(weight), dtype=torch.int64)
        self.after: tuple = ("gelu", [], "none") if gelu else ("none", [], "")
        self.spoils_input = spoils_input

    def quantise(self, x: Tensor) -> Tensor:
        levels = torch.addcmul(self.offset, x, self.gain, out=x if self.spoils_input else None)
        return levels.clamp_(0, 255).short().byte()  # Straight to uint8 is three times slower.

    def forward(self, x: Tensor) -> Tensor:
        levels = x if x.dtype == torch.uint8 else self.quantise(x)
        weights = self.packed, self.scale, self.zeros, self.bias
        return torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, 0, *weights, 1.0, 0, torch.float32, *self.after
        )


def quantised(encoder: Any, run: Callable[[], object]) -> dict[str, Tensor]:
    """The tensors of an int8 copy of the encoder, scaled to the inputs that it sees during `run`."""
    seen: dict[nn.Module, list[tuple[Tensor, Tensor, Tensor, int]]] = {
        layer: [] for _, layer in _linears(encoder)
    }

    def watch(layer: nn.Module, inputs: tuple[Tensor]) -> None:
        x = inputs[0].float()
        seen[layer].append((x.amin(0), x.amax(0), x.sum(0), len(x)))

    hooks = [layer.register_forward_pre_hook(watch) for layer in seen]
    run()
    for hook in hooks:
        hook.remove()
    tensors: dict[str, Tensor] = {}
    for name, layer in _linears(encoder):
        # The query reads the key's quantised input, though in the last layer only part of it.
        lows, highs, sums, counts = zip(
            *seen[encoder.get_submodule(name.replace("query", "key"))], strict=True
        )
        low, high, mean = (
            torch.stack(lows).amin(0),
            torch.stack(highs).amax(0),
            torch.stack(sums).sum(0) / sum(counts),
        )
        tensors |= {f"{name}.{part}": value for part, value in _parts(layer, low, high, mean).items()}
    return tensors


def use_int8(encoder: Any, tensors: Mapping[str, Tensor]) -> None:
    for name, _ in list(_linears(encoder)):
        gelu = name.endswith("intermediate.dense") and encoder.config.hidden_act == "gelu"
        linear = Int8Linear(
            {part: tensors[f"{name}.{part}"] for part in _PARTS}, gelu, name.endswith("output.dense")
        )
        encoder.set_submodule(name.removesuffix(".dense") if gelu else name, linear)


def _linears(encoder: Any) -> Iterator[tuple[str, nn.Linear]]:
    layers = encoder.encoder.named_modules(prefix="encoder")
    return ((name, layer) for name, layer in layers if isinstance(layer, nn.Linear))


@torch.no_grad()
def _parts(layer: nn.Linear, low: Tensor, high: Tensor, mean: Tensor) -> dict[str, Tensor]:
    span, exact = high - low, layer.weight.float()
    width = _HEADROOM * span.clamp(min=span.quantile(_NARROWEST).clamp(min=1e-6))
    # Centred on what was seen, but no lower than any channel went: GELU's outputs have a floor.
    bottom, step = (low - (width - span) / 2).clamp(min=_HEADROOM * low.min().clamp(max=0)), width / 255
    scale = (exact * step).abs().amax(1).clamp(min=1e-12) / 127
    weight = (exact * step / scale[:, None]).round()
    # Exact for the mean input, whatever rounding did to the weights.
    bias = exact @ mean + layer.bias - scale * (weight @ ((mean - bottom) / step))
    offset = 0.5 - bottom / step  # The cast rounds down.
    return {"weight": weight.to(torch.int8), "scale": scale, "bias": bias, "gain": 1 / step, "offset": offset}
