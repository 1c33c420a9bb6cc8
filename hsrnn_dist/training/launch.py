"""Encoding and sharding with Ray Data, and running the step loop with Ray Train."""

import queue
import tempfile
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import ray
import ray.data
import ray.train
import ray.train.torch
import torch
from ray.util.queue import Queue
from torch import nn

from hsrnn_dist.corpora.splits import Splits
from hsrnn_dist.errors import UserError
from hsrnn_dist.ray_session import Pool
from hsrnn_dist.training.loop import EpochDone, StepDone, train_worker
from hsrnn_dist.training.plan import Plan
from hsrnn_dist.training.shards import Shard, encode_rows, seated_rows

_BLOCK_ROWS = 2048


def launch(plan: Plan, model: nn.Module, splits: Splits, pool: Pool) -> Iterator[StepDone | EpochDone]:
    """Train, and yield what rank 0 reports. Workers touch no file of the run, so they need no shared disk."""
    shards = _shards(plan, splits, pool.workers)
    events = Queue(actor_options={"num_cpus": 0})
    with tempfile.TemporaryDirectory() as scratch:
        trainer = ray.train.torch.TorchTrainer(
            _worker,
            train_loop_config={"start": ray.put((plan, model)), "events": events, "threads": pool.cpus},
            scaling_config=ray.train.ScalingConfig(
                num_workers=pool.workers,
                use_gpu=pool.use_gpu,
                resources_per_worker={"CPU": pool.cpus, "GPU": int(pool.use_gpu)},
            ),
            run_config=ray.train.RunConfig(storage_path=scratch),
            datasets={str(rank): shard for rank, shard in enumerate(shards)},
            # Ray's own split drops the rows that do not divide evenly.
            dataset_config=ray.train.DataConfig(datasets_to_split=[]),
        )
        failures: list[BaseException] = []

        def fit() -> None:
            try:
                trainer.fit()
            except Exception as error:
                failures.append(error)

        fitting = threading.Thread(target=fit, daemon=True)
        fitting.start()
        mistake = None
        while fitting.is_alive() or not events.empty():
            try:
                event = events.get(timeout=0.5)
            except queue.Empty:
                continue
            if isinstance(event, UserError):
                mistake = event
            else:
                yield event
        events.shutdown(force=True)
        if error := mistake or next(iter(failures), None):
            raise error


def _shards(plan: Plan, splits: Splits, workers: int) -> list[Any]:
    rows = seated_rows(plan, splits, workers)
    blocks = [
        rows.take(np.arange(start, min(start + _BLOCK_ROWS, len(rows))))
        for start in range(0, len(rows), _BLOCK_ROWS)
    ]
    dataset = ray.data.from_arrow(blocks)
    dataset.context.execution_options.preserve_order = True
    encoded = dataset.map_batches(
        encode_rows, fn_args=[plan.task], batch_format="pyarrow", batch_size=None
    ).materialize()
    if workers == 1:
        return [encoded]
    return encoded.split_at_indices(np.searchsorted(rows["worker"].to_numpy(), range(1, workers)).tolist())


def _worker(arguments: dict[str, Any]) -> None:
    torch.set_num_threads(arguments["threads"])
    rank = ray.train.get_context().get_world_rank()
    plan, model = ray.get(arguments["start"])
    # Read once and kept: every pass over a Ray Data shard costs about two seconds, however small it is.
    blocks = list(
        ray.train.get_dataset_shard(str(rank)).iter_batches(batch_size=None, batch_format="pyarrow")
    )
    shard = Shard.of(pa.concat_tables(blocks))
    report = arguments["events"].put if rank == 0 else lambda _: None
    try:
        train_worker(plan, model, shard, ray.train.torch.get_device(), report)
    except UserError as error:  # All workers raise it at the same step.
        report(error)
