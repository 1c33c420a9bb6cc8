"""Runs the step loop in real processes with real DeepSpeed. One start-up serves many configs."""

import os
import pickle
from dataclasses import replace

import torch
import torch.distributed as dist

from hsrnn_dist.corpora.selection import load_splits
from hsrnn_dist.training.loop import EpochDone, train_worker
from hsrnn_dist.training.plan import make_plan
from hsrnn_dist.training.shards import Shard, encode_rows, seated_rows


def set_up(config, rank=0, workers=1):
    splits = load_splits(config)
    plan, model = make_plan(config, splits, print)
    rows = seated_rows(plan, splits, workers)
    shard = Shard.of(encode_rows(rows.filter(rows["worker"].to_numpy() == rank), plan.task))
    if "emotion" in plan.task.heads:
        # Of two workers, one then has hate labels only and the other emotion labels only.
        targets, training = shard.targets.copy(), shard.streams >= 0
        targets[training & (shard.seats % 2 == 0), 2] = -1
        targets[training & (shard.seats % 2 == 1), :2] = -1
        shard = replace(shard, targets=targets)
    return plan, model, shard


def _work(rank, workers, configs, folder, backend):
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE=str(workers))
    torch.set_num_threads(1)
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
    for name, config in configs.items():
        events = []
        train_worker(*set_up(config, rank, workers), device, events.append)
        results[name] = [event for event in events if isinstance(event, EpochDone)]
    if rank == 0:
        (folder / "results").write_bytes(pickle.dumps(results))
    dist.destroy_process_group()


def run_workers(workers, configs, folder, backend="gloo"):
    """Name → the epochs that rank 0 reported."""
    torch.multiprocessing.spawn(_work, (workers, configs, folder, backend), workers)
    return pickle.loads((folder / "results").read_bytes())
