"""Our step loop under DeepSpeed, as a contender. Each epoch is a round."""

import os
import warnings
from collections.abc import Callable

import numpy as np
import torch
import torch.distributed as dist

from benchmarks.harness import CORES, Contender, Seat
from hsrnn_dist.config.schema import Config
from hsrnn_dist.corpora.selection import load_splits
from hsrnn_dist.corpora.splits import Splits
from hsrnn_dist.training.loop import EpochDone, train_worker
from hsrnn_dist.training.plan import make_plan
from hsrnn_dist.training.shards import Shard, encode_rows, seated_blocks, streams_of


def ours(config: Config, rows: int, work: float, seat: Seat) -> None:
    warnings.simplefilter("ignore", FutureWarning)
    os.environ.update(RANK=str(seat.rank), LOCAL_RANK=str(seat.rank), WORLD_SIZE=str(seat.processes))
    dist.init_process_group("gloo", f"file://{seat.scratch}/store", rank=seat.rank, world_size=seat.processes)
    splits = first_rows(config, rows)
    plan, model = make_plan(config, splits, lambda _: None)
    blocks = seated_blocks(plan, streams_of(splits), seat.processes)
    shard = Shard(encode_rows(block, plan.task) for worker, block in blocks if worker == seat.rank)

    def report(event: object) -> None:
        if isinstance(event, EpochDone):
            seat.tick(work / seat.processes, event.progress.history[-1]["seconds"])

    train_worker(plan, model, shard, torch.device("cpu"), report)


def by_workers(work: Callable[[Seat], None]) -> list[Contender]:
    return [Contender(f"{CORES} one-core workers", work, CORES), Contender("One such worker", work, cores=1)]


def first_rows(config: Config, rows: int) -> Splits:
    """An even sample of the training rows, and a few to validate on."""
    splits = load_splits(config)
    sample = splits.train.take(np.linspace(0, len(splits.train) - 1, rows).astype(int))
    return Splits([sample], splits.validation[:8], splits.test[:0], {})
