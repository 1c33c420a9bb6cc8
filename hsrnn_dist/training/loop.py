"""The step loop that each worker runs. It needs a torch process group and DeepSpeed, and no Ray."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor, nn

from hsrnn_dist.config.schema import TrainConfig
from hsrnn_dist.corpora.spool import in_lists
from hsrnn_dist.errors import UserError
from hsrnn_dist.hardware import DTYPES, cast_for_scoring, keep_freed_memory, prefetched
from hsrnn_dist.tasks.base import Scores, TrainableTask, joined
from hsrnn_dist.training import engine_state
from hsrnn_dist.training.checkpoints import Checkpoint
from hsrnn_dist.training.engine import agreed_precision, full_weights, start_engine
from hsrnn_dist.training.plan import Plan
from hsrnn_dist.training.progress import Progress
from hsrnn_dist.training.shards import HELD_OUT_STREAM, Shard


@dataclass(frozen=True)
class StepDone:
    step: int
    loss: float
    lr: float


@dataclass(frozen=True)
class EpochDone:
    progress: Progress
    best: tuple[TrainableTask, dict[str, Tensor]] | None
    """The task and the weights, if no earlier epoch scored as well."""


Event = StepDone | EpochDone | Checkpoint
Passes = list[tuple[dict[str, Tensor], Tensor]]
"""A worker's share of a step: the inputs and targets of each forward pass."""


def train_worker(
    plan: Plan,
    model: nn.Module,
    shard: Shard,
    device: torch.device,
    report: Callable[[Event], None],
    resumed: Checkpoint | None = None,
    pause_after: float = math.inf,
) -> None:
    """A run that pauses after an epoch has just reported the checkpoint to go on from."""
    settings, saving, epoch_steps = plan.config.train, plan.config.checkpoint, plan.schedule.steps_per_epoch
    keep_freed_memory()
    torch.manual_seed(plan.config.seed + dist.get_rank())
    precision = agreed_precision(plan.config, device)
    # Validation runs on a plain copy. Through ZeRO 3, all workers would need equally many batches.
    scorer = deepcopy(model)
    cast_for_scoring(scorer, torch.device("cpu"), DTYPES[precision])
    progress = deepcopy(resumed.progress) if resumed else Progress()
    if resumed:
        engine_state.load_weights(model, resumed)
    engine = start_engine(model.train(), plan.config, precision, device)
    if resumed:
        _step(engine, plan.task, next(_passes(plan, shard, [[]], 0, device)), lr=0.0)
        engine_state.restore(engine, resumed)

    saved_at = time.monotonic()
    while not progress.is_over(settings) and len(progress.history) < pause_after:
        started = time.monotonic() - progress.seconds
        steps = _rest_of_epoch(plan, shard, progress.step)
        for passes in _passes(plan, shard, steps, len(progress.history), device):
            lr = learning_rate(settings, progress.step, settings.epochs * epoch_steps)
            # Summed with the loss, so that all workers go by the same clock reading.
            is_late = time.monotonic() - saved_at >= saving.every_seconds
            loss, late_workers = _summed([_step(engine, plan.task, passes, lr), is_late], device)
            progress.step += 1
            if not math.isfinite(loss):
                raise UserError(
                    f"the loss became NaN or infinite at step {progress.step}; "
                    f"lower train.lr (now {settings.lr:g})"
                )
            progress.loss_sum, progress.seconds = progress.loss_sum + loss, time.monotonic() - started
            report(StepDone(progress.step, loss, lr))
            is_due = late_workers or (saving.every_steps and progress.step % saving.every_steps == 0)
            if is_due and progress.step % epoch_steps:
                report(engine_state.capture(engine, progress))
                saved_at = time.monotonic()

        weights = full_weights(engine)
        scorer.load_state_dict(weights)
        task, record = _validate(plan, scorer.to(device), shard)
        scorer.cpu()
        epoch = len(progress.history) + 1
        record = {
            "epoch": epoch,
            "step": progress.step,
            "loss": progress.loss_sum / epoch_steps,
            "seconds": progress.seconds,
            **record,
        }
        progress = Progress(progress.step, history=[*progress.history, {**record, "precision": precision}])
        report(EpochDone(deepcopy(progress), (task, weights) if progress.best_epoch == epoch else None))
        if not progress.is_over(settings):
            report(engine_state.capture(engine, progress))
            saved_at = time.monotonic()
    engine.destroy()


def learning_rate(settings: TrainConfig, step: int, total: int) -> float:
    warmup = round(settings.warmup * total)
    if step < warmup:
        return settings.lr * (step + 1) / warmup
    return settings.lr * ((total - step) / (total - warmup) if settings.schedule == "linear" else 1)


def _rest_of_epoch(plan: Plan, shard: Shard, step: int) -> Iterator[list[int]]:
    epoch, done = divmod(step, plan.schedule.steps_per_epoch)
    return (shard.rows_at(*seats) for seats in islice(plan.schedule.epoch(epoch), done, None))


def _passes(
    plan: Plan, shard: Shard, steps: Iterable[list[int]], epoch: int, device: torch.device
) -> Iterator[Passes]:
    count = plan.config.train.accumulation

    def batches() -> Iterator[dict[str, Tensor]]:
        for rows in steps:
            tokens = dict(zip(rows, shard.tokens(rows), strict=True))
            for part in np.array_split(np.array(sorted(rows, key=lambda row: len(tokens[row])), int), count):
                # A worker with no rows still has to join the others' collectives, so it runs one at weight 0.
                own = [tokens[row] for row in part] or plan.task.encode(["a"])
                inputs = plan.task.training_inputs(own, shard.targets[part if len(part) else [0]], epoch)
                yield {**inputs, "targets": torch.from_numpy(shard.targets[part])}

    for step in in_lists(prefetched(batches(), device), count):
        yield [(batch, batch.pop("targets")) for batch in step]


def _step(engine: Any, task: TrainableTask, passes: Passes, lr: float) -> Tensor:
    """One optimizer step. Returns this worker's part of the batch's loss."""
    # Each term is divided by its weight over all workers, however the labels fall among them.
    weights = task.loss_weights(torch.cat([targets for _, targets in passes]))
    dist.all_reduce(weights)
    scale = torch.where(weights > 0, 1 / weights, 0)
    for group in engine.optimizer.param_groups:
        group["lr"] = lr
    losses = []
    for inputs, targets in passes:
        loss = (task.loss(engine(**inputs)[: len(targets)], targets) * scale).sum()
        engine.backward(loss * dist.get_world_size(), scale_wrt_gas=False)  # DeepSpeed averages over workers.
        engine.step()
        losses.append(loss.detach())
    return torch.stack(losses).sum()


def _summed(own: list[Any], device: torch.device) -> list[float]:
    totals = torch.tensor([float(value) for value in own], device=device)
    dist.all_reduce(totals)
    return totals.tolist()


def held_out_scores(task: TrainableTask, scorer: nn.Module, shard: Shard | None) -> tuple[Scores, np.ndarray]:
    """The scores and targets of every worker's held-out rows. A worker may have no shard."""
    own = []
    if shard:
        parts = in_lists(shard.rows_in(HELD_OUT_STREAM))
        own = [(task.scores(scorer, shard.tokens(rows)), shard.targets[rows]) for rows in parts]
    gathered: list[Any] = [None] * dist.get_world_size()
    dist.all_gather_object(gathered, own)
    scores, targets = zip(*chain(*gathered), strict=True)
    return joined(scores), np.concatenate(targets)


def _validate(plan: Plan, scorer: nn.Module, shard: Shard) -> tuple[TrainableTask, dict[str, Any]]:
    """The task as tuned on every worker's validation rows, and its score and figures there."""
    scores, targets = held_out_scores(plan.task, scorer, shard)
    if not all(np.isfinite(values).all() for values in scores.values()):
        raise UserError(f"the validation scores became NaN; lower train.lr (now {plan.config.train.lr:g})")
    task, scores = plan.task.tuned(scores, targets)
    figures = task.measure(scores, targets)
    score = float(np.mean([figures[head][task.headline] for head in plan.judged_heads]))
    return task, {"score": score, "validation": figures}
