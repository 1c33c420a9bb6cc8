"""`hsrnn train`, from a config to a run folder."""

import statistics
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, cast

from hsrnn_dist.addresses import lasting
from hsrnn_dist.config.loading import require_network
from hsrnn_dist.config.schema import Config
from hsrnn_dist.console import say
from hsrnn_dist.corpora.selection import load_splits
from hsrnn_dist.corpora.splits import Splits
from hsrnn_dist.corpora.spool import values
from hsrnn_dist.hardware import best_device
from hsrnn_dist.pool import Pool, require_shared
from hsrnn_dist.ray_session import muted_stdout, ray_session
from hsrnn_dist.reports.page import REPORT
from hsrnn_dist.reports.run_report import run_report
from hsrnn_dist.storage import Location
from hsrnn_dist.tasks.base import Scores, TrainableTask
from hsrnn_dist.tasks.folder import FAMILIES, Model, load_model, save_precisions
from hsrnn_dist.tasks.precision import checked_rows, vetted
from hsrnn_dist.tasks.predictor import score_texts
from hsrnn_dist.text.pieces import Cutter
from hsrnn_dist.training.launch import with_pieces
from hsrnn_dist.training.recorder import headlines
from hsrnn_dist.training.run_folder import FINAL, RunFolder, check_output, open_run
from hsrnn_dist.training.trainer import Trainer


def train(config: Config, output: str | Path, overwrite: bool = False) -> dict[str, Any]:
    """Returns what it writes to metrics.json."""
    require_network(config)
    root = Location.of(lasting(output))
    check_output(root, overwrite)
    return train_on(config, load_splits(config), root, overwrite)


def train_on(
    config: Config,
    splits: Splits,
    root: Location,
    overwrite: bool,
    more_metrics: Callable[[RunFolder, Sequence[str]], dict[str, Any]] | None = None,
) -> dict[str, Any]:
    """`more_metrics` gets the folder with its final model in the draft, and the judged heads."""
    say("Rows: " + ", ".join(f"{count:,} {name}" for name, count in splits.sizes.items()))
    for reason, count in splits.left_out.items():
        say(f"  {count:,} left out: {reason}")

    cutter = FAMILIES[config.model.family].cutter(config.model)
    with open_run(root, overwrite) as folder:
        with ray_session(), muted_stdout(), closing(Trainer(say)) as trainer:
            pool = trainer.hire(config, splits).pool
            require_shared(root)
            plan, progress = trainer.fit(config, _cut(splits, cutter, pool), folder, folder.cache, overwrite)
            metrics = trainer.metrics(progress, splits)
        best = load_model(str(folder.model(progress.best_epoch)))
        metrics["precisions"], checked = save_final_model(best, splits, plan.judged_heads, folder)
        if config.data.score_test and len(splits.test):
            saved = load_model(str(folder.model(FINAL))).placed(best_device(), "auto")
            scores = score_texts(saved, values(splits.test, "text"))
            metrics["test"] = saved.task.measure(scores, plan.task.targets(splits.test))
            say(f"Test: {headlines(plan.task, metrics['test'])}")
        metrics |= more_metrics(folder, plan.judged_heads) if more_metrics else {}
        folder.write(
            REPORT,
            run_report(root.name, metrics, cast(TrainableTask, best.task), checked_rows(splits), checked),
        )
        folder.finish(metrics)
    say(f"Saved epoch {metrics['best_epoch']} to {root / 'model'}")
    return metrics


def _cut(splits: Splits, cutter: Cutter | None, pool: Pool) -> Splits:
    validation, *streams = with_pieces([splits.validation, *splits.streams], cutter, pool.workers * pool.cpus)
    return replace(splits, validation=validation, streams=streams)


def save_final_model(
    model: Model, splits: Splits, judged_heads: Sequence[str], folder: RunFolder
) -> tuple[dict[str, Any], Scores]:
    """Returns how each reduced precision compares with fp32, and the fp32 scores that showed it."""
    model, exact = vetted(model, splits, judged_heads)
    folder.save_model(FINAL, partial(save_precisions, model=model))
    for name, report in model.precisions.items():
        same, verdict = statistics.mean(report["agreement"].values()), "" if report["approved"] else "not "
        say(
            f"In {name}, {same:.1%} of validation labels are as in fp32 "
            f"and the score changes by {0 - report['score_loss']:+.3f}: {verdict}approved"
        )
    return model.precisions, exact
