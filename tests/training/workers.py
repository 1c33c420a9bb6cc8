"""Runs the step loop in real processes with real DeepSpeed. One start-up serves many configs."""

import os
import pickle
import warnings
from types import SimpleNamespace

import torch
import torch.distributed as dist

from hsrnn_dist.corpora.selection import load_splits
from hsrnn_dist.training.checkpoints import Checkpoint
from hsrnn_dist.training.loop import EpochDone, train_worker
from hsrnn_dist.training.plan import make_plan
from hsrnn_dist.training.shards import Shard, encode_rows, seated_blocks, streams_of


def set_up(config, rank=0, workers=1):
    splits = load_splits(config)
    plan, model = make_plan(config, splits, print)
    blocks = seated_blocks(plan, streams_of(splits), workers)
    shard = Shard(encode_rows(block, plan.task) for worker, block in blocks if worker == rank)
    if "emotion" in plan.task.heads:
        # Of two workers, one then has hate labels only and the other emotion labels only.
        shard.targets, training = shard.targets.copy(), shard.streams >= 0
        for head, targets in plan.task.by_head(shard.targets).items():
            targets[training & (shard.seats % 2 == (head != "emotion"))] = 0
    return plan, model, shard


def _work(rank, workers, configs, folder, backend):
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE=str(workers))
    torch.set_num_threads(1)
    warnings.simplefilter("ignore", FutureWarning)  # DeepSpeed calls deprecated collectives at every step.
    device = torch.device("cuda", rank) if backend == "nccl" else torch.device("cpu")
    if backend == "nccl":
        torch.cuda.set_device(device)
    dist.init_process_group(backend, f"file://{folder}/store", rank=rank, world_size=workers)
    if backend == "gloo":
        os.environ["DS_ACCELERATOR"] = "cpu"
        import deepspeed

        # Few CPUs have fp16 instructions. Torch emulates them, which is enough to test loss scaling.
        deepspeed.get_accelerator().is_fp16_supported = lambda: True
    results = {}
    for name, run in configs.items():
        config, resumed = run if isinstance(run, tuple) else (run, None)
        if isinstance(resumed, tuple):
            shared = [results[resumed[0]].checkpoints[resumed[1]]]
            dist.broadcast_object_list(shared)
            (resumed,) = shared
        events = []
        train_worker(*set_up(config, rank, workers), device, events.append, resumed)
        results[name] = SimpleNamespace(
            epochs=[event for event in events if isinstance(event, EpochDone)],
            checkpoints={event.progress.step: event for event in events if isinstance(event, Checkpoint)},
        )
    if rank == 0:
        (folder / "results").write_bytes(pickle.dumps(results))
    dist.destroy_process_group()


def run_workers(workers, configs, folder, backend="gloo"):
    """Name → the epochs and checkpoints that rank 0 reported.

    A run is a config, or a config and where to resume: a checkpoint, or an earlier run's name and a step.
    """
    torch.multiprocessing.spawn(_work, (workers, configs, folder, backend), workers)
    return pickle.loads((folder / "results").read_bytes())
