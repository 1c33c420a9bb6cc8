"""Encoding and sharding with Ray Data, and running the step loop with Ray Train."""

import pickle
import queue
import tempfile
import threading
import time
from collections.abc import Iterator
from itertools import accumulate, chain
from typing import Any

import ray
import ray.data
import ray.train
import ray.train.torch
import torch
from ray.util.queue import Queue
from torch import nn

from hsrnn_dist.corpora.splits import Splits
from hsrnn_dist.errors import UserError
from hsrnn_dist.pool import Pool
from hsrnn_dist.ray_session import this_node
from hsrnn_dist.training.checkpoints import Checkpoint
from hsrnn_dist.training.loop import Event, train_worker
from hsrnn_dist.training.plan import Plan
from hsrnn_dist.training.shards import Shard, encode_rows, seated_blocks

WORKER_FAILURES = (ray.train.TrainingFailedError, ray.exceptions.RayError)


def launch(
    plan: Plan, model: nn.Module, splits: Splits, pool: Pool, resumed: Checkpoint | None
) -> Iterator[Event]:
    """One attempt at training. Yields what rank 0 reports: workers touch no file of the run."""
    shards = _shards(plan, splits, pool.workers)
    events = Queue(actor_options={"num_cpus": 0, "label_selector": this_node()})
    with tempfile.TemporaryDirectory() as scratch:
        trainer = ray.train.torch.TorchTrainer(
            _worker,
            train_loop_config={
                "start": ray.put((plan, model, resumed)),
                "events": events,
                "threads": pool.cpus,
            },
            torch_config=ray.train.torch.TorchConfig(backend="nccl" if pool.gpus else "gloo"),
            scaling_config=ray.train.ScalingConfig(
                num_workers=pool.workers, use_gpu=bool(pool.gpus), resources_per_worker=pool.bundle
            ),
            run_config=ray.train.RunConfig(
                storage_path=scratch,
                # Left to itself, Ray Train waits for ever for a node that has gone.
                failure_config=ray.train.FailureConfig(controller_failure_limit=0, max_preemption_failures=0),
            ),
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
        try:
            while fitting.is_alive() or not events.empty():
                try:
                    event = pickle.loads(events.get(timeout=0.2))
                except queue.Empty:
                    continue
                if isinstance(event, UserError):
                    failures.insert(0, event)
                else:
                    yield event
        finally:
            events.shutdown(force=True)  # If the driver gave up, rank 0's next report ends the workers.
        if failures:
            raise failures[0]


def _shards(plan: Plan, splits: Splits, workers: int) -> list[Any]:
    """Blocks pass through Ray's object store, which spills to disk what its memory cannot hold."""
    blocks: list[list[Any]] = [[] for _ in range(workers)]
    sizes = [0] * workers
    for worker, block in seated_blocks(plan, splits, workers):
        blocks[worker].append(ray.put(block))
        sizes[worker] += len(block)
    dataset = ray.data.from_arrow_refs(list(chain(*blocks)))
    dataset.context.execution_options.preserve_order = True
    encoded = dataset.map_batches(
        encode_rows, fn_args=[plan.task], batch_format="pyarrow", batch_size=None
    ).materialize()
    return encoded.split_at_indices(list(accumulate(sizes[:-1]))) if workers > 1 else [encoded]


def _worker(arguments: dict[str, Any]) -> None:
    torch.set_num_threads(arguments["threads"])
    rank, events = ray.train.get_context().get_world_rank(), arguments["events"]
    plan, model, resumed = ray.get(arguments["start"])
    # Read once and kept: every pass over a Ray Data shard costs about two seconds, however small it is.
    shard = Shard(
        ray.train.get_dataset_shard(str(rank)).iter_batches(batch_size=None, batch_format="pyarrow")
    )

    def report(event: Event | UserError) -> None:
        if rank == 0 or isinstance(event, UserError):
            while isinstance(event, Checkpoint) and not events.empty():
                time.sleep(0.02)  # With slow storage, checkpoints must not pile up in memory.
            events.put(pickle.dumps(event, 5))  # As bytes, so that the queue need not import torch.

    try:
        train_worker(plan, model, shard, ray.train.torch.get_device(), report, resumed)
    except UserError as error:
        report(error)
        raise
    except torch.OutOfMemoryError:
        report(UserError("a worker ran out of GPU memory; raise train.accumulation or deepspeed.zero_stage"))
        raise
