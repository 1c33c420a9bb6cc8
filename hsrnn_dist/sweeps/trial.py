"""What a Ray Tune trial does. Its process serves one trial after another, and keeps its crew."""

import json
import os
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import ray
import ray.tune
import torch
from ray.tune.trainable import wrap_function
from threadpoolctl import threadpool_limits

from hsrnn_dist.config.loading import dump_config
from hsrnn_dist.config.schema import Config
from hsrnn_dist.corpora.selection import split_corpora
from hsrnn_dist.errors import ClusterError, UserError, last_line
from hsrnn_dist.lock import exclusive
from hsrnn_dist.ray_session import ray_session
from hsrnn_dist.storage import Location
from hsrnn_dist.sweeps.corpora import SharedTable, fetched
from hsrnn_dist.sweeps.folder import PAUSED
from hsrnn_dist.sweeps.handover import conclude
from hsrnn_dist.tasks.folder import load_model
from hsrnn_dist.training.launch import measure
from hsrnn_dist.training.run_folder import FINAL, RunFolder
from hsrnn_dist.training.trainer import Trainer

INHERITED = ("HSRNN_", "HF_", "AWS_", "RAY_JOB_CONFIG_")
"""The driver's variables that decide what a path or a model's name means."""
_KEPT_FOLDS = 10


@dataclass(frozen=True)
class Order:
    config: Config
    tables: tuple[SharedTable, ...]
    root: Location
    cache: Location
    pause_after: float
    threads: int
    directory: str
    environment: dict[str, str]


def run_trial(parameters: dict[str, Any]) -> None:
    """A failure is reported and not raised, or Tune would end the process and its crew with it."""
    order: Order = ray.get(parameters["order"])
    os.chdir(order.directory)
    os.environ.update(order.environment)
    torch.set_num_threads(order.threads)
    failure: Exception | None = None
    try:
        with ray_session(), exclusive(order.root, "training") as guard:
            _train(order, RunFolder(order.root, guard), _trainer())
    except UserError as error:
        failure = error
    except Exception as error:
        failure = ClusterError(last_line(error))
    conclude({"failure": failure})


class TrialProcess(wrap_function(run_trial)):  # type: ignore[misc]
    def cleanup(self) -> None:
        _trainer().close()
        super().cleanup()


@cache
def _trainer() -> Trainer:
    return Trainer(lambda message: ray.tune.report({"message": message}))


@lru_cache(maxsize=_KEPT_FOLDS)
def _fold(tables: tuple[SharedTable, ...], settings: str) -> Any:
    """The features take longer than most methods do."""
    from hsrnn_dist.baselines.run import fold_of

    config = Config.model_validate_json(settings)
    return fold_of(config, split_corpora(fetched(tables), config.data))


def _train(order: Order, folder: RunFolder, trainer: Trainer) -> None:
    config = order.config
    if config.baseline:
        from hsrnn_dist.baselines.run import run_baseline  # scikit-learn takes a second to import.

        folder.write("config.yaml", dump_config(config))
        with threadpool_limits(order.threads):
            shared = config.model_dump_json(include={"data": True, "model": {"family", "labels", "words"}})
            return folder.finish(run_baseline(config, _fold(order.tables, shared)))
    splits = split_corpora(fetched(order.tables), config.data)
    plan, progress = trainer.fit(config, splits, folder, order.cache, True, order.pause_after)
    if not progress.is_over(config.train):
        return folder.write(PAUSED, json.dumps(progress.history))
    metrics, best = trainer.metrics(progress, splits), folder.model(progress.best_epoch)
    if config.data.score_test and len(splits.test):
        crew = trainer.hire(config, splits)
        metrics["test"], metrics["test_seconds"] = measure(
            crew, plan, load_model(str(best)), metrics["precision"], splits.test
        )
    best.copy_to(folder.model(FINAL))
    folder.finish({**metrics, "judged_heads": list(plan.judged_heads)})
