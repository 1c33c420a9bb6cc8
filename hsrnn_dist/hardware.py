"""The device and number format that this machine runs fastest, and how batches reach it."""

import ctypes
import platform
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
_CPU_FLAGS = {"bf16": ("avx512_bf16", "amx_bf16"), "int8": ("avx512_vnni", "avx_vnni", "amx_int8")}
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def has_instructions(precision: str, device: torch.device) -> bool:
    """Emulated, bf16 is slower than fp32, and int8 overflows."""
    if device.type == "cuda":
        return precision == "bf16" and torch.cuda.is_bf16_supported(including_emulation=False)
    return any(map(torch.cpu.get_capabilities().get, _CPU_FLAGS[precision]))


class ProductsInFp32(TorchFunctionMode):
    """bf16 products as the instructions compute them, summed in fp32. Torch's emulation is 7 times slower."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func not in (torch.nn.functional.linear, Tensor.addmm_) or args[0].dtype != torch.bfloat16:
            return func(*args, **kwargs or {})
        result = func(*(part if part is None else part.float() for part in args), **kwargs or {})
        return args[0].copy_(result) if func is Tensor.addmm_ else result.bfloat16()


def keep_freed_memory() -> None:
    """For worker processes. glibc hands large blocks back, and each batch then faults its pages in again."""
    if platform.libc_ver()[0] == "glibc":
        # Activations are under 32 MB. Keeping larger blocks too would fragment the heap by gigabytes.
        for setting, size in ((_M_MMAP_THRESHOLD, 32 << 20), (_M_TRIM_THRESHOLD, 512 << 20)):
            ctypes.CDLL(None).mallopt(setting, size)


def cast_for_scoring(module: torch.nn.Module, device: torch.device, dtype: torch.dtype) -> None:
    """Buffers keep their type: rotary frequencies, for one, need fp32."""
    for parameter in module.parameters():
        parameter.data = parameter.data.to(dtype)
    module.to(device).eval()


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
