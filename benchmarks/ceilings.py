"""The most operations a second that this machine's matrix products reach."""

from functools import cache, partial

import torch

from benchmarks.harness import Seat, fastest, measure
from hsrnn_dist.hardware import DTYPES, best_device
from hsrnn_dist.models.int8 import Int8Linear


@cache
def ceiling(precision: str) -> float:
    contender = partial(_products, precision)
    rate = max((measure(contender) if torch.cuda.is_available() else fastest(contender, rounds=15)).rates)
    print(f"\nThe {precision} ceiling is {rate / 1e9:,.0f} G operations a second.")
    return rate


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
    while True:
        for _ in range(30):
            layer(x)
        seat.tick(30 * 2 * rows * inputs * outputs)
