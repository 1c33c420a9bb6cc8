"""`hsrnn train`, from a config to a run folder."""

import json
import shutil
from pathlib import Path
from typing import Any

import torch
from tensorboardX import SummaryWriter

from hsrnn_dist.config.loading import dump_config
from hsrnn_dist.config.schema import Config
from hsrnn_dist.console import progress, say
from hsrnn_dist.corpora.selection import load_splits
from hsrnn_dist.corpora.splits import Splits
from hsrnn_dist.errors import UserError
from hsrnn_dist.ray_session import Pool, ray_session, size_pool
from hsrnn_dist.tasks.base import Metrics, TrainableTask
from hsrnn_dist.tasks.folder import save_model
from hsrnn_dist.tasks.predictor import Predictor, score_texts
from hsrnn_dist.training.launch import launch
from hsrnn_dist.training.loop import StepDone
from hsrnn_dist.training.plan import Plan, make_plan
from hsrnn_dist.training.run_folder import check_output, new_run


def train(config: Config, output: str | Path, overwrite: bool = False) -> dict[str, Any]:
    """Returns what it writes to metrics.json."""
    check_output(output, overwrite)
    splits = load_splits(config)
    sizes = {"train": len(splits.train), "validation": len(splits.validation), "test": len(splits.test)}
    say("Rows: " + ", ".join(f"{count:,} {name}" for name, count in sizes.items()))
    for reason, count in splits.left_out.items():
        say(f"  {count:,} left out: {reason}")

    plan, model = make_plan(config, splits, say)
    task = plan.task
    with new_run(output, overwrite) as folder:
        (folder / "config.yaml").write_text(dump_config(config), "utf-8")
        with ray_session():
            pool = _pool(config, len(splits.streams[0]))
            say(f"Training {task.family} on {pool}, ZeRO {config.deepspeed.zero_stage}")
            metrics = _follow(plan, model, splits, pool, folder)
        metrics |= {"workers": pool.workers, "rows": sizes, "left_out": splits.left_out}
        if config.data.score_test and sizes["test"]:
            (saved,) = Predictor.load([str(folder / "model")], metrics["precision"]).models
            scores = score_texts(saved, splits.test["text"].to_pylist())
            metrics["test"] = saved.task.measure(scores, task.targets(splits.test))
            say(f"Test: {_headlines(task, metrics['test'])}")
        (folder / "metrics.json").write_text(json.dumps(metrics, indent=2, ensure_ascii=False), "utf-8")
    say(f"Saved epoch {metrics['best_epoch']} to {Path(output) / 'model'}")
    return metrics


def _pool(config: Config, rows: int) -> Pool:
    cluster, most = config.cluster, min(config.train.batch_size, rows)
    pool = size_pool(cluster.workers, cluster.device, cluster.cpus_per_worker, most=most, per_core=False)
    if pool.workers > most:
        raise UserError(f"{pool.workers} workers cannot share steps of {most} rows; raise train.batch_size")
    if config.deepspeed.offload != "none" and not pool.use_gpu:
        raise UserError("deepspeed.offload moves state off a GPU, and these workers have none")
    return pool


def _follow(plan: Plan, model: torch.nn.Module, splits: Splits, pool: Pool, folder: Path) -> dict[str, Any]:
    """Show and record the workers' reports, and keep the best epoch's model."""
    epochs = plan.config.train.epochs
    metrics: dict[str, Any] = {}
    history = []
    with SummaryWriter(str(folder / "tensorboard")) as board, progress("Training") as update:
        for event in launch(plan, model, splits, pool):
            if isinstance(event, StepDone):
                board.add_scalar("train/loss", event.loss, event.step)
                board.add_scalar("train/lr", event.lr, event.step)
                update(
                    event.step / (epochs * plan.schedule.steps_per_epoch),
                    f"step {event.step}, loss {event.loss:.3f}",
                )
                continue
            for head, figures in event.validation.items():
                for name, value in figures.items():
                    board.add_scalar(f"validation/{head}/{name}", value, event.step)
            history.append(
                {name: getattr(event, name) for name in ("epoch", "loss", "seconds", "score", "validation")}
            )
            if event.best:
                metrics = {
                    "best_epoch": event.epoch,
                    "validation": event.validation,
                    "precision": event.precision,
                }
                save_model(folder / "model.new", *event.best, splits, metrics)
                shutil.rmtree(folder / "model", ignore_errors=True)
                (folder / "model.new").rename(folder / "model")
            say(
                f"Epoch {event.epoch}/{epochs} in {event.seconds:.0f} s: loss {event.loss:.3f}, "
                f"validation {_headlines(plan.task, event.validation)}{' (best)' if event.best else ''}"
            )
    return {**metrics, "history": history}


def _headlines(task: TrainableTask, metrics: Metrics) -> str:
    return f"{task.headline}: " + ", ".join(
        f"{head} {figures[task.headline]:.3f}" for head, figures in metrics.items()
    )
