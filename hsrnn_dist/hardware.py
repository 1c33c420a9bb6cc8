"""The device and number format that this machine runs fastest, and how batches reach it."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import torch
from torch import Tensor

from hsrnn_dist.errors import UserError, suggest

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def resolve_precision(precision: str, device: torch.device) -> str:
    """`auto` is bf16 only where there are instructions for it: emulated, it is slower than fp32."""
    if precision in DTYPES:
        return precision
    if precision != "auto":
        raise UserError(f"unknown precision '{precision}'; {suggest(precision, ['auto', *DTYPES])}")
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        capabilities = torch.cpu.get_capabilities()
        native = any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16"))
    return "bf16" if native else "fp32"


def prefetched(batches: Iterator[dict[str, Tensor]], device: torch.device) -> Iterator[dict[str, Tensor]]:
    """The batches on the device. For a GPU, a thread builds the next in pinned memory while this one runs."""
    if device.type == "cpu":
        yield from batches
        return

    def pinned() -> dict[str, Tensor]:
        with torch.cuda.device(device):
            return {name: tensor.pin_memory() for name, tensor in next(batches, {}).items()}

    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(pinned)
        while batch := coming.result():
            coming = thread.submit(pinned)
            yield {name: tensor.to(device, non_blocking=True) for name, tensor in batch.items()}
