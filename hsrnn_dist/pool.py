"""Sizing workers from what the cluster has, and waiting for them."""

import math
import os
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import psutil
import ray
from ray._private.state import available_resources_per_node
from ray.util import placement_group, remove_placement_group
from ray.util.placement_group import PlacementGroup

from hsrnn_dist.config.schema import ClusterConfig
from hsrnn_dist.console import say
from hsrnn_dist.errors import NoRoom, UserError
from hsrnn_dist.storage import Location

Resources = dict[str, float]
_TRY_SECONDS = 5
_NOTICE_SECONDS = 120
"""Until Ray notices that a node has gone silent, it still counts it."""
_CPUS_A_GPU_WORKER = 4
_MOST_PID = 1 << 22


@dataclass(frozen=True)
class Pool:
    workers: int
    cpus: int
    gpus: float
    """Both for each worker."""

    @property
    def bundle(self) -> Resources:
        return {"CPU": self.cpus, "GPU": self.gpus} if self.gpus else {"CPU": self.cpus}

    def fits(self, nodes: Sequence[Resources]) -> bool:
        return _room(nodes, self.cpus, self.gpus) >= self.workers

    def __str__(self) -> str:
        gpus = f" and {self.gpus:g} GPU" if self.gpus else ""
        return f"{self.workers} worker(s) with {self.cpus} core(s){gpus} each"


def size_pool(request: ClusterConfig, nodes: Sequence[Resources], most: int, per_core: bool) -> Pool:
    """Left open, there is a worker for each GPU, or else each core or node, up to `most`."""
    use_gpu = request.device == "gpu" or (request.device == "auto" and _total(nodes, "GPU") > 0)
    workers, cpus, gpus = request.workers, request.cpus_per_worker, request.gpus_per_worker * use_gpu
    cores = [int(node.get("CPU", 0)) for node in nodes]
    if workers is None:
        fitting = _room(nodes, cpus or 1, gpus) if use_gpu or per_core or cpus else sum(map(bool, cores))
        workers = max(1, min(most, fitting))
    if cpus is None:
        widths = range(1, (_CPUS_A_GPU_WORKER if use_gpu else max(cores)) + 1)
        cpus = max((each for each in widths if _room(nodes, each, gpus) >= workers), default=1)
    return Pool(workers, cpus, gpus)


def claim_pool(request: ClusterConfig, *, most: int, per_core: bool, replacing: Pool | None = None) -> Pool:
    """A pool that the cluster has just shown room for. One that replaces another may be smaller."""
    if replacing:
        request = _on_device_of(replacing, request)
    started, told = time.monotonic(), False
    while True:
        release_groups(lambda owner: not psutil.pid_exists(owner))
        nodes = _node_resources()
        waited = time.monotonic() - started
        may_grow = _may_grow()
        hopeful = may_grow and waited < request.wait_seconds
        pool = size_pool(request, nodes, most, per_core)
        if replacing and not hopeful and not pool.fits(nodes):
            pool = size_pool(request.model_copy(update={"workers": None}), nodes, pool.workers, True)
        cpus, gpus = _total(nodes, "CPU"), _total(nodes, "GPU")
        has = f"the cluster has {cpus:g} CPUs and {gpus:g} GPUs on {len(nodes)} node(s)"
        if not hopeful and not pool.fits(nodes):
            raise NoRoom(f"{pool} do not fit: {has}{f' after {waited:.0f} s' if may_grow else ''}")
        if waited >= _TRY_SECONDS:
            # Another job holds part of the cluster. What the request leaves open can shrink to the rest.
            free = list(available_resources_per_node().values())
            if (smaller := size_pool(_on_device_of(pool, request), free, most, per_core)).fits(free):
                pool = smaller
        if _is_free(pool) and pool.fits(nodes):
            return pool
        if waited >= max(request.wait_seconds, _NOTICE_SECONDS if replacing else 0):
            raise NoRoom(f"{pool} were not free within {request.wait_seconds:g} s: {has}, held by other jobs")
        if not told:
            say(f"Waiting up to {request.wait_seconds:g} s for {pool}: {has}")
            told = True


def pools_at_once(request: ClusterConfig, wanted: int | None, most: int) -> tuple[int, Pool]:
    """How many pools to run side by side, and each one's size. Left open, a pool is one worker."""
    request = request.model_copy(update={"workers": request.workers or 1})
    narrow = request.model_copy(update={"cpus_per_worker": request.cpus_per_worker or 1})
    least, nodes = (
        size_pool(narrow, _node_resources(), most, True),
        list(available_resources_per_node().values()),
    )
    if not least.fits(nodes):
        least, nodes = claim_pool(narrow, most=most, per_core=True), _node_resources()
    room = _room(nodes, least.cpus, least.gpus) // least.workers
    count = min(most, wanted if wanted and _may_grow() else min(room, wanted or room))
    together = _on_device_of(least, request).model_copy(update={"workers": min(count, room) * least.workers})
    return count, replace(size_pool(together, nodes, most, True), workers=least.workers)


def owned(bundle: Resources) -> Resources:
    """Marked with this process's id, as a few bytes of memory: Ray Train lets us name nothing else."""
    return {**bundle, "memory": os.getpid()}


def release_groups(of_owner: Callable[[int], bool]) -> None:
    """Frees this job's placement groups of `owned` bundles.

    They outlive a Ray Train run that is killed, because its cleaner needs the dashboard and may die with it.
    """
    job = ray.get_runtime_context().get_job_id()
    for identifier, group in ray.util.placement_group_table().items():
        bundle = group["bundles"][0]
        is_marked = "CPU" in bundle and 0 < bundle.get("memory", 0) <= _MOST_PID
        if (
            is_marked
            and identifier.endswith(job)
            and group["state"] != "REMOVED"
            and of_owner(int(bundle["memory"]))
        ):
            remove_placement_group(PlacementGroup(ray.PlacementGroupID(bytes.fromhex(identifier))))


def require_shared(folder: Location) -> None:
    """Refuse a folder that some node cannot see: a job that is run again may start on any of them."""
    nodes = [node for node in ray.nodes() if node["Alive"]]
    if not folder.is_local or len(nodes) == 1:
        return
    probe = folder / f".probe-{uuid.uuid4().hex}"
    probe.write(b"")
    try:
        sees = ray.remote(num_cpus=0, max_retries=0)(lambda path: os.access(path, os.F_OK))
        answers = {
            sees.options(label_selector={"ray.io/node-id": node["NodeID"]}).remote(probe.path): node
            for node in nodes
        }
        for answer in ray.wait(list(answers), num_returns=len(answers), timeout=60)[0]:
            with suppress(ray.exceptions.RayError):  # A node that has just died needs no storage.
                if not ray.get(answer):
                    address = answers[answer]["NodeManagerAddress"]
                    raise UserError(
                        f"{folder} is not shared: the node {address} cannot see it; "
                        "use an s3:// address, or a folder that every node mounts"
                    )
    finally:
        probe.delete()


def _node_resources() -> list[Resources]:
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]


def _may_grow() -> bool:
    """KubeRay and `ray up` put their nodes in groups, and only they add nodes."""
    return any("ray.io/node-group" in node["Labels"] for node in ray.nodes() if node["Alive"])


def _on_device_of(pool: Pool, request: ClusterConfig) -> ClusterConfig:
    """A job on GPUs must not fall back to the head node's CPUs."""
    return request.model_copy(update={"device": "gpu" if pool.gpus else "cpu"})


def _is_free(pool: Pool) -> bool:
    """The reservation is also what makes an autoscaler add nodes."""
    group = placement_group([pool.bundle] * pool.workers)
    try:
        return group.wait(_TRY_SECONDS)
    finally:
        remove_placement_group(group)


def _room(nodes: Sequence[Resources], cpus: int, gpus: float) -> int:
    # A share cannot span two GPUs.
    return sum(
        int(min(node.get("CPU", 0) // cpus, node.get("GPU", 0) * int(1 / gpus) if gpus else math.inf))
        for node in nodes
    )


def _total(nodes: Sequence[Resources], resource: str) -> float:
    return sum(node.get(resource, 0) for node in nodes)
