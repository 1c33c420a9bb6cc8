"""Showing and storing what the workers report."""

import tempfile
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from tensorboardX import SummaryWriter

from hsrnn_dist.console import progress as progress_bar
from hsrnn_dist.corpora.splits import Splits
from hsrnn_dist.storage import Location
from hsrnn_dist.tasks.base import Metrics, TrainableTask
from hsrnn_dist.tasks.folder import save_model
from hsrnn_dist.training.loop import EpochDone, Event, StepDone
from hsrnn_dist.training.plan import Plan
from hsrnn_dist.training.progress import Progress
from hsrnn_dist.training.run_folder import RunFolder


def record(
    events: Iterable[Event],
    plan: Plan,
    splits: Splits,
    folder: RunFolder,
    start: Progress,
    say: Callable[[str], None],
) -> Progress:
    """Returns the progress at the last epoch's end."""
    progress, total = start, plan.config.train.epochs * plan.schedule.steps_per_epoch
    curves = folder.draft / "tensorboard"
    with tempfile.TemporaryDirectory() as scratch, progress_bar("Training") as update:
        local = curves if curves.is_local else Location.of(scratch)

        def store_curves() -> None:
            board.flush()
            if local != curves:
                local.copy_to(curves)

        # The purge hides the steps that an interrupted attempt logged after its last checkpoint.
        with SummaryWriter(local.path, purge_step=start.step + 1, filename_suffix=f".{start.step}") as board:
            for event in events:
                if isinstance(event, StepDone):
                    board.add_scalar("train/loss", event.loss, event.step)
                    board.add_scalar("train/lr", event.lr, event.step)
                    update(event.step / total, f"step {event.step}, loss {event.loss:.3f}")
                elif isinstance(event, EpochDone):
                    progress = event.progress
                    say(_record_epoch(event, plan, splits, folder, board))
                else:
                    store_curves()
                    folder.save_checkpoint(event, plan.config.checkpoint.keep)
        store_curves()
    return progress


def best_of(progress: Progress) -> dict[str, Any]:
    (best,) = (epoch for epoch in progress.history if epoch["epoch"] == progress.best_epoch)
    return {"best_epoch": best["epoch"], "validation": best["validation"], "precision": best["precision"]}


def headlines(task: TrainableTask, metrics: Metrics) -> str:
    return f"{task.headline}: " + ", ".join(
        f"{head} {figures[task.headline]:.3f}" for head, figures in metrics.items()
    )


def _record_epoch(
    event: EpochDone, plan: Plan, splits: Splits, folder: RunFolder, board: SummaryWriter
) -> str:
    epoch = event.progress.history[-1]
    for head, figures in epoch["validation"].items():
        for name, value in figures.items():
            board.add_scalar(f"validation/{head}/{name}", value, event.progress.step)
    if event.best:
        task, weights = event.best
        about = best_of(event.progress)
        folder.save_model(
            epoch["epoch"], partial(save_model, task=task, weights=weights, splits=splits, about=about)
        )
    return (
        f"Epoch {epoch['epoch']}/{plan.config.train.epochs} in {epoch['seconds']:.0f} s: "
        f"loss {epoch['loss']:.3f}, validation {headlines(plan.task, epoch['validation'])}"
        f"{' (best)' if event.best else ''}"
    )
