"""The step loop that each worker runs. It needs a torch process group and DeepSpeed, and no Ray."""

import math
import time
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor, nn

from hsrnn_dist.config.schema import TrainConfig
from hsrnn_dist.errors import UserError
from hsrnn_dist.hardware import DTYPES
from hsrnn_dist.tasks.base import Metrics, Scores, TrainableTask, to_device
from hsrnn_dist.tasks.predictor import cast_for_scoring
from hsrnn_dist.training.engine import agreed_precision, full_weights, start_engine
from hsrnn_dist.training.plan import Plan
from hsrnn_dist.training.shards import VALIDATION_STREAM, Shard


@dataclass(frozen=True)
class StepDone:
    step: int
    loss: float
    lr: float


@dataclass(frozen=True)
class EpochDone:
    epoch: int
    step: int
    loss: float
    seconds: float
    score: float
    validation: Metrics
    precision: str
    best: tuple[TrainableTask, dict[str, Tensor]] | None
    """The task and the weights, if no earlier epoch scored as well."""


def train_worker(
    plan: Plan,
    model: nn.Module,
    shard: Shard,
    device: torch.device,
    report: Callable[[StepDone | EpochDone], None],
) -> None:
    settings = plan.config.train
    torch.manual_seed(plan.config.seed + dist.get_rank())
    precision = agreed_precision(plan.config, device)
    # Validation runs on a plain copy. Through ZeRO 3, all workers would need equally many batches.
    scorer = deepcopy(model)
    cast_for_scoring(scorer, torch.device("cpu"), DTYPES[precision])
    engine = start_engine(model.train(), plan.config, precision, device)
    held = {
        seat: row for row, seat in enumerate(zip(shard.streams.tolist(), shard.seats.tolist(), strict=True))
    }
    step, best_score, score_to_beat, stale_epochs = 0, -math.inf, -math.inf, 0
    for epoch in range(settings.epochs):
        started, losses = time.perf_counter(), []
        for rows in plan.schedule.epoch(epoch, held):
            lr = learning_rate(settings, step, settings.epochs * plan.schedule.steps_per_epoch)
            losses.append(_step(engine, plan, shard, rows, lr, device))
            step += 1
            if not math.isfinite(losses[-1]):
                raise UserError(
                    f"the loss became NaN or infinite at step {step}; lower train.lr (now {settings.lr:g})"
                )
            report(StepDone(step, losses[-1], lr))
        seconds = time.perf_counter() - started

        weights = full_weights(engine)
        scorer.load_state_dict(weights)
        scores, targets = _validation_scores(plan.task, scorer.to(device), shard)
        scorer.cpu()
        if not all(np.isfinite(values).all() for values in scores.values()):
            raise UserError(f"the scores became NaN at step {step}; lower train.lr (now {settings.lr:g})")
        task = plan.task.tuned(scores, targets)
        metrics = task.measure(scores, targets)
        score = float(np.mean([metrics[head][task.headline] for head in plan.judged_heads]))
        best = (task, weights) if score > best_score else None
        report(EpochDone(epoch + 1, step, float(np.mean(losses)), seconds, score, metrics, precision, best))
        best_score = max(best_score, score)
        if score > score_to_beat:
            score_to_beat, stale_epochs = score + settings.min_delta, 0
        elif (stale_epochs := stale_epochs + 1) == settings.patience:
            break


def learning_rate(settings: TrainConfig, step: int, total: int) -> float:
    warmup = round(settings.warmup * total)
    if step < warmup:
        return settings.lr * (step + 1) / warmup
    return settings.lr * ((total - step) / (total - warmup) if settings.schedule == "linear" else 1)


def _step(engine: Any, plan: Plan, shard: Shard, rows: list[int], lr: float, device: torch.device) -> float:
    """One optimizer step. Returns the loss of the whole batch, the same on every worker."""
    task = plan.task
    # Each term is divided by its weight over all workers, however the labels fall among them.
    weights = task.loss_weights(torch.from_numpy(shard.targets[rows])).to(device)
    dist.all_reduce(weights)
    scale = torch.where(weights > 0, 1 / weights, 0)
    for group in engine.optimizer.param_groups:
        group["lr"] = lr
    total = torch.zeros((), device=device)
    by_length = np.array(sorted(rows, key=lambda row: len(shard.tokens[row])), int)
    for part in np.array_split(by_length, plan.config.train.accumulation):
        # A worker with no rows still has to join the others' collectives, so it runs one at weight 0.
        batch = [shard.tokens[row] for row in part] or task.encode(["a"])
        logits = engine(**to_device(task.collate(batch), device))
        targets = torch.from_numpy(shard.targets[part]).to(device)
        loss = (task.loss(logits[: len(part)], targets) * scale).sum()
        engine.backward(loss * dist.get_world_size(), scale_wrt_gas=False)  # DeepSpeed averages over workers.
        engine.step()
        total += loss.detach()
    dist.all_reduce(total)
    return total.item()


def _validation_scores(task: TrainableTask, scorer: nn.Module, shard: Shard) -> tuple[Scores, np.ndarray]:
    """Every worker's validation scores and targets."""
    rows = np.flatnonzero(shard.streams == VALIDATION_STREAM).tolist()
    own = (task.scores(scorer, [shard.tokens[row] for row in rows]), shard.targets[rows]) if rows else None
    gathered: list[Any] = [None] * dist.get_world_size()
    dist.all_gather_object(gathered, own)
    scores, targets = zip(*filter(None, gathered), strict=True)
    return {head: np.concatenate([part[head] for part in scores]) for head in task.heads}, np.concatenate(
        targets
    )
