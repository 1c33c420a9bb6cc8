"""Taking a checkpoint from a DeepSpeed engine, and putting one back. Every worker must make each call."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor, nn

from hsrnn_dist.training.checkpoints import Checkpoint
from hsrnn_dist.training.engine import full_weights
from hsrnn_dist.training.progress import Progress

_MOMENTS = ("exp_avg", "exp_avg_sq")
_LOSS_SCALE = ("cur_scale", "cur_iter", "last_overflow_iter", "cur_hysteresis")


def capture(engine: Any, progress: Progress) -> Checkpoint:
    """Only rank 0's result holds the tensors."""
    tensors: dict[str, dict[str, np.ndarray]] = {part: {} for part in ("weights", *_MOMENTS)}
    for part, name, tensor in _whole_tensors(engine):
        if dist.get_rank() == 0:
            dtype = torch.float32 if tensor.is_floating_point() else tensor.dtype
            tensors[part][name] = tensor.detach().to("cpu", dtype, copy=True).contiguous().numpy()
    states: list[Any] = [None] * dist.get_world_size()
    dist.all_gather_object(states, _generator(engine.device).get_state().numpy())
    tensors["random"] = {f"{engine.device.type}-{rank}": state for rank, state in enumerate(states)}
    counters = {
        name: getattr(_scaler(engine), name) for name in _LOSS_SCALE if hasattr(_scaler(engine), name)
    }
    counters["adam_steps"] = _adam_steps(engine)
    return Checkpoint(deepcopy(progress), counters, tensors)


def load_weights(model: nn.Module, checkpoint: Checkpoint) -> None:
    """Before the engine starts, which makes its reduced-precision copy from them."""
    model.load_state_dict(
        {name: torch.tensor(array) for name, array in checkpoint.tensors["weights"].items()}
    )


def restore(engine: Any, checkpoint: Checkpoint) -> None:
    """After one idle step, because the optimizer has no state before its first."""
    from deepspeed.utils import safe_set_full_fp32_param, safe_set_full_optimizer_state

    for name, parameter, master in _trained(engine):
        for part in ("weights", *_MOMENTS):
            if name not in checkpoint.tensors[part]:
                continue
            value = torch.tensor(checkpoint.tensors[part][name], device=engine.device)
            if master is not None:
                state = {"weights": master.data, **engine.basic_optimizer.state[master]}
                if part in state:
                    state[part].copy_(value)
            elif part == "weights":
                safe_set_full_fp32_param(parameter, value)
            else:
                safe_set_full_optimizer_state(parameter, value, part)
    for state in filter(None, engine.basic_optimizer.state.values()):
        state["step"].fill_(checkpoint.counters["adam_steps"])
    if engine.fp16_enabled() and checkpoint.counters.get("cur_scale", 1) != 1:
        for name in checkpoint.counters.keys() & set(_LOSS_SCALE):
            setattr(_scaler(engine), name, checkpoint.counters[name])
    if (random := checkpoint.tensors["random"].get(f"{engine.device.type}-{dist.get_rank()}")) is not None:
        _generator(engine.device).set_state(torch.tensor(random))


def _whole_tensors(engine: Any) -> Iterator[tuple[str, str, Tensor]]:
    from deepspeed.utils import safe_get_full_fp32_param, safe_get_full_optimizer_state

    # Frozen parameters and buffers come from the module. The others are replaced by their fp32 masters.
    for name, tensor in full_weights(engine).items():
        yield "weights", name, tensor
    for name, parameter, master in _trained(engine):
        if master is None:
            yield "weights", name, safe_get_full_fp32_param(parameter)
            for part in _MOMENTS if _adam_steps(engine) else ():  # fp16 skips the steps that overflow.
                yield part, name, safe_get_full_optimizer_state(parameter, part)
        else:
            state = engine.basic_optimizer.state[master]
            yield "weights", name, master
            yield from ((part, name, state[part]) for part in _MOMENTS if part in state)


def _trained(engine: Any) -> Iterator[tuple[str, Tensor, Tensor | None]]:
    """Each trained parameter, and the tensor that Adam updates for it, or None if ZeRO has split that up."""
    wrapper = engine.optimizer
    if engine.zero_optimization_stage() in (1, 2):
        # DeepSpeed links parameters to Adam's state before the second parameter group has any.
        wrapper._relink_hp_params_optimizer_state()
    groups = zip(getattr(wrapper, "fp16_groups", ()), getattr(wrapper, "fp32_groups", ()), strict=False)
    masters = {low: high for group in groups for low, high in zip(*group, strict=True)}
    for name, parameter in engine.module.named_parameters():
        if parameter.requires_grad:
            yield name, parameter, None if engine.zero_optimization() else masters.get(parameter, parameter)


def _adam_steps(engine: Any) -> float:
    return max(
        (float(state["step"]) for state in engine.basic_optimizer.state.values() if state), default=0.0
    )


def _scaler(engine: Any) -> Any:
    """Where DeepSpeed keeps the loss scale depends on the ZeRO stage."""
    return getattr(engine.optimizer, "loss_scaler", None) or getattr(
        engine.optimizer, "loss_scale_config", None
    )


def _generator(device: torch.device) -> torch.Generator:
    return torch.cuda.default_generators[device.index] if device.type == "cuda" else torch.default_generator
