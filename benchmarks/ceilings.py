"""The most operations a second that this machine's matrix products reach."""

import time
from functools import partial

import torch

from benchmarks.harness import CEILING, CORES, Contender, Seat
from hsrnn_dist.hardware import DTYPES, best_device
from hsrnn_dist.models.int8 import Int8Linear


def ceiling(precision: str) -> Contender:
    return Contender(CEILING, partial(_products, precision), 1 if torch.cuda.is_available() else CORES)


def _products(precision: str, seat: Seat) -> None:
    device = best_device()
    rows, inputs, outputs = (8192, 8192, 8192) if device.type == "cuda" else (512 * seat.threads, 3072, 768)
    if precision == "int8":
        parts = dict.fromkeys(("scale", "bias", "gain", "offset"), torch.ones(outputs))
        layer = Int8Linear({**parts, "weight": torch.randint(-127, 128, (outputs, inputs), dtype=torch.int8)})
        x = torch.randint(256, (rows, inputs), dtype=torch.uint8)
    else:
        layer = torch.nn.Linear(inputs, outputs, False, device, DTYPES[precision]).requires_grad_(False)
        x = torch.randn(rows, inputs).to(layer.weight)
        if device.type == "cpu":  # With its weights laid out beforehand, as in int8.
            packed = torch.ops.mkldnn._reorder_linear_weight(layer.weight, rows)
            layer = partial(
                torch.ops.mkldnn._linear_pointwise, W=packed, B=None, attr="none", scalars=[], algorithm=""
            )
    while True:
        products, end = 0, time.perf_counter() + 0.5
        while time.perf_counter() < end:
            layer(x)
            products += 1
        seat.tick(products * 2 * rows * inputs * outputs)
