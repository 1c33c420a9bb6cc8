"""`hsrnn train`, from a config to a run folder."""

import math
import statistics
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from torch import nn

from hsrnn_dist.addresses import lasting
from hsrnn_dist.config.loading import dump_config
from hsrnn_dist.config.schema import Config
from hsrnn_dist.console import say
from hsrnn_dist.corpora.selection import load_splits
from hsrnn_dist.corpora.splits import Splits
from hsrnn_dist.corpora.spool import values
from hsrnn_dist.errors import ClusterError, UserError, last_line
from hsrnn_dist.pool import Pool, claim_pool, require_shared
from hsrnn_dist.ray_session import ray_session
from hsrnn_dist.storage import Location
from hsrnn_dist.tasks.folder import load_model, save_precisions
from hsrnn_dist.tasks.precision import vetted
from hsrnn_dist.tasks.predictor import Predictor, score_texts
from hsrnn_dist.training.identity import identity_of
from hsrnn_dist.training.launch import WORKER_FAILURES, launch
from hsrnn_dist.training.plan import Plan, make_plan
from hsrnn_dist.training.progress import Progress
from hsrnn_dist.training.recorder import best_of, headlines, record
from hsrnn_dist.training.run_folder import FINAL, RunFolder, check_output, open_run


def train(config: Config, output: str | Path, overwrite: bool = False) -> dict[str, Any]:
    """Returns what it writes to metrics.json."""
    root = Location.of(lasting(output))
    check_output(root, overwrite)
    splits = load_splits(config)
    sizes = {"train": len(splits.train), "validation": len(splits.validation), "test": len(splits.test)}
    say("Rows: " + ", ".join(f"{count:,} {name}" for name, count in sizes.items()))
    for reason, count in splits.left_out.items():
        say(f"  {count:,} left out: {reason}")

    with open_run(root, overwrite) as folder:
        with ray_session():
            pool = _pool(config, splits)
            require_shared(root)
            plan, model = make_plan(config, splits, say)
            folder.begin(identity_of(plan, splits), dump_config(config), overwrite)
            progress, pool = _train_through_failures(plan, model, splits, folder, pool)
        metrics = {**best_of(progress), "history": progress.history}
        metrics |= {"workers": pool.workers, "rows": sizes, "left_out": splits.left_out}
        metrics["precisions"] = _save_final_model(plan, splits, folder, progress)
        if config.data.score_test and sizes["test"]:
            (saved,) = Predictor.load([str(folder.model(FINAL))]).models
            scores = score_texts(saved, values(splits.test, "text"))
            metrics["test"] = saved.task.measure(scores, plan.task.targets(splits.test))
            say(f"Test: {headlines(plan.task, metrics['test'])}")
        folder.finish(metrics)
    say(f"Saved epoch {metrics['best_epoch']} to {root / 'model'}")
    return metrics


def _train_through_failures(
    plan: Plan, model: nn.Module, splits: Splits, folder: RunFolder, first_pool: Pool
) -> tuple[Progress, Pool]:
    config, pool, failures, furthest = plan.config, first_pool, 0, 0
    while True:
        resumed = folder.checkpoints.latest()
        start = resumed.progress if resumed else Progress()
        if start.step > furthest:
            failures, furthest = 0, start.step
        say(
            f"{f'Resuming from step {start.step}' if resumed else f'Training {plan.task.family}'} "
            f"on {pool}, ZeRO {config.deepspeed.zero_stage}"
        )
        try:
            events = launch(_within_memory(plan, first_pool, pool), model, splits, pool, resumed)
            return record(events, plan, splits, folder, start), pool
        except WORKER_FAILURES as error:
            if (failures := failures + 1) > config.cluster.max_failures:
                raise ClusterError(f"training failed {failures} time(s): {last_line(error)}") from error
            say(f"A worker failed: {last_line(error)}")
        pool = _pool(config, splits, replacing=pool)


def _save_final_model(plan: Plan, splits: Splits, folder: RunFolder, progress: Progress) -> dict[str, Any]:
    model = vetted(load_model(str(folder.model(progress.best_epoch))), splits, plan.judged_heads)
    folder.save_model(FINAL, partial(save_precisions, model=model))
    for name, report in model.precisions.items():
        same, verdict = statistics.mean(report["agreement"].values()), "" if report["approved"] else "not "
        say(
            f"In {name}, {same:.1%} of validation labels are as in fp32 "
            f"and the score changes by {0 - report['score_loss']:+.3f}: {verdict}approved"
        )
    return model.precisions


def _within_memory(plan: Plan, first_pool: Pool, pool: Pool) -> Plan:
    """Fewer workers each get more of a step. More passes keep a pass no larger than it was."""
    settings = plan.config.train
    passes = math.ceil(settings.accumulation * max(1, first_pool.workers / pool.workers))
    update = {"train": settings.model_copy(update={"accumulation": passes})}
    return replace(plan, config=plan.config.model_copy(update=update))


def _pool(config: Config, splits: Splits, replacing: Pool | None = None) -> Pool:
    cluster, most = config.cluster, min(config.train.batch_size, len(splits.streams[0]))
    if cluster.gpus_per_worker < 1 and cluster.workers != 1:
        raise UserError(
            "NCCL needs a whole GPU a worker; with cluster.gpus_per_worker, set cluster.workers=1"
        )
    pool = claim_pool(cluster, most=most, per_core=False, replacing=replacing)
    if pool.workers > most:
        raise UserError(f"{pool.workers} workers cannot share steps of {most} rows; raise train.batch_size")
    if config.deepspeed.offload != "none" and not pool.gpus:
        raise UserError("deepspeed.offload moves state off a GPU, and these workers have none")
    return pool
