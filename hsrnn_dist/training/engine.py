"""The DeepSpeed engine around a model."""

import logging
import os
from functools import partial
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn

from hsrnn_dist.config.schema import Config
from hsrnn_dist.errors import UserError
from hsrnn_dist.hardware import has_instructions


def agreed_precision(config: Config, device: torch.device) -> str:
    """With `auto`, bf16 only if every worker has it."""
    if config.deepspeed.precision != "auto":
        return config.deepspeed.precision
    native: list[Any] = [None] * dist.get_world_size()
    dist.all_gather_object(native, has_instructions("bf16", device))
    return "bf16" if all(native) else "fp32"


def deepspeed_settings(config: Config, precision: str) -> dict[str, Any]:
    zero: dict[str, Any] = {
        "stage": config.deepspeed.zero_stage,
        # The default buckets hold 500 million numbers, whatever the model's size.
        "reduce_bucket_size": 50_000_000,
        "allgather_bucket_size": 50_000_000,
    }
    in_cpu_memory = {"device": "cpu", "pin_memory": True}
    if config.deepspeed.offload != "none":
        zero["offload_optimizer"] = in_cpu_memory
    if config.deepspeed.offload == "all":
        zero["offload_param"] = in_cpu_memory
    return {
        "train_micro_batch_size_per_gpu": 1,  # Required, but only DeepSpeed's own counters read it.
        "gradient_accumulation_steps": config.train.accumulation,
        "gradient_clipping": config.train.clip,
        "bf16": {"enabled": precision == "bf16"},
        "fp16": {"enabled": precision == "fp16", "initial_scale_power": 12},
        "zero_optimization": zero,
        "zero_force_ds_cpu_optimizer": False,  # DeepSpeed's own CPU Adam needs a compiler.
    }


def import_deepspeed(device: torch.device) -> Any:
    os.environ["DS_ACCELERATOR"] = device.type
    import deepspeed

    deepspeed.utils.logger.setLevel(logging.ERROR)
    return deepspeed


def start_engine(model: nn.Module, config: Config, precision: str, device: torch.device) -> Any:
    deepspeed = import_deepspeed(device)
    if precision == "fp16" and not deepspeed.get_accelerator().is_fp16_supported():
        raise UserError("DeepSpeed cannot train in fp16 on this hardware; set deepspeed.precision=auto")
    # Marks the shared-memory op as unavailable. It serves inference only, and takes 37 s to compile.
    deepspeed.ops.__compatible_ops__ = {}
    trainable = [parameter for parameter in model.to(device).parameters() if parameter.requires_grad]
    groups = [
        {"params": [p for p in trainable if p.ndim > 1], "weight_decay": config.train.weight_decay},
        {"params": [p for p in trainable if p.ndim <= 1], "weight_decay": 0.0},
    ]
    optimizer = torch.optim.AdamW(groups, config.train.lr, fused=True)
    engine = deepspeed.initialize(
        model=model, optimizer=optimizer, config=deepspeed_settings(config, precision)
    )[0]
    # Alone, it would still copy every gradient out and back to average it with itself.
    engine.enable_backward_allreduce = dist.get_world_size() > 1 or config.deepspeed.zero_stage > 0
    if device.type == "cpu":
        # ZeRO 0 would copy all gradients into one new block each step. The allocator reuses small ones.
        engine.allreduce_gradients = partial(engine.allreduce_gradients, bucket_size=4_000_000)
    return engine


def full_weights(engine: Any) -> dict[str, Tensor]:
    """A CPU copy of the whole model. Every worker must call this, because ZeRO 3 gathers it from all."""
    import deepspeed

    weights = {}
    for name, tensor in engine.module.state_dict(keep_vars=True).items():
        with deepspeed.zero.GatheredParameters([tensor]):
            weights[name] = tensor.detach().to("cpu", copy=True).contiguous()
    return weights
