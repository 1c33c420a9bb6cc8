"""Starting or joining Ray quietly, and sizing workers from what the cluster has."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import ray
import ray.data

from hsrnn_dist.errors import UserError, first_line


@contextmanager
def ray_session() -> Iterator[None]:
    """Join the running cluster, or start Ray in this process. Ray's own logs stay in its log folder."""
    started = not ray.is_initialized()
    if started:
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        try:
            ray.init(include_dashboard=False, log_to_driver=False, logging_level=logging.ERROR)
        except (ConnectionError, ValueError, RuntimeError, ray.exceptions.AuthenticationError) as error:
            raise UserError(f"cannot start Ray or join its cluster: {first_line(error)}") from error
    for name in ("ray.data", "ray.train"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = context.print_on_execution_start = False
    try:
        yield
    finally:
        if started:
            ray.shutdown()


@contextmanager
def muted_stderr() -> Iterator[None]:
    """For Ray's C++ core, which Python's logging does not reach. Its log file still gets every line."""
    saved = os.dup(2)
    with Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)


@dataclass(frozen=True)
class Pool:
    workers: int
    cpus: int
    """For each worker."""
    use_gpu: bool

    def __str__(self) -> str:
        return f"{self.workers} worker(s) with {'a GPU' if self.use_gpu else f'{self.cpus} core(s)'} each"


def size_pool(workers: int | None, device: str, cpus: int | None, *, most: int, per_core: bool) -> Pool:
    """Check a request against the cluster, and fill in what it leaves open.

    Left open, there is a worker for each GPU, or else each core or node, up to `most`.
    """
    resources = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    nodes = [(int(node.get("CPU", 0)), int(node.get("GPU", 0))) for node in resources]
    use_gpu = device == "gpu" or (device == "auto" and any(gpus for _, gpus in nodes))

    def room(cpus_each: int) -> int:
        return sum(min(cores // cpus_each, gpus if use_gpu else cores) for cores, gpus in nodes)

    if workers is None:
        fitting = room(cpus or 1) if use_gpu or per_core or cpus else sum(cores > 0 for cores, _ in nodes)
        workers = max(1, min(most, fitting))
    if room(cpus or 1) < workers:
        each = f"{cpus or 1} CPU{' and 1 GPU' if use_gpu else ''}"
        has = f"{sum(cores for cores, _ in nodes)} CPUs and {sum(gpus for _, gpus in nodes)} GPUs"
        raise UserError(f"{workers} worker(s) with {each} each do not fit: the cluster has {has}")
    if cpus is None:
        widest = 4 if use_gpu else max(cores for cores, _ in nodes)
        cpus = max(each for each in range(1, widest + 1) if room(each) >= workers)
    return Pool(workers, cpus, use_gpu)
