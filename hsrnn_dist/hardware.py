"""The device and number format that this machine runs fastest."""

import torch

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
