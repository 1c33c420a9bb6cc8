"""Ray Train workers that stay up from one piece of work to the next. Starting them takes many seconds."""

import gc
import os
import pickle
import queue
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import ray
import ray.train
import ray.train.torch
import torch
import torch.distributed as dist
from ray.util.queue import Queue

from hsrnn_dist.errors import UserError
from hsrnn_dist.pool import Pool, owned, release_groups
from hsrnn_dist.ray_session import this_node
from hsrnn_dist.training.checkpoints import Checkpoint
from hsrnn_dist.training.engine import import_deepspeed

WORKER_FAILURES = (ray.train.TrainingFailedError, ray.exceptions.RayError)
_SHUTDOWN_SECONDS = 15


@dataclass(frozen=True)
class Worker:
    """One member of a crew, as its work sees it."""

    rank: int
    device: torch.device
    events: Queue

    def report(self, event: object) -> None:
        """Rank 0 speaks for all, except that anyone may name a mistake."""
        if self.rank == 0 and isinstance(event, Checkpoint):
            while not self.events.empty():
                time.sleep(0.02)  # With slow storage, checkpoints must not pile up in memory.
            self.events.put([ray.put(event)])  # Through the queue itself, it would be copied six times.
        elif self.rank == 0 or isinstance(event, UserError):
            self.events.put(pickle.dumps(event, 5))  # As bytes, so that the queue need not import torch.


class Crew:
    def __init__(self, pool: Pool) -> None:
        """Returns at once. The workers start while the caller prepares their work."""
        self.pool, self.is_idle = pool, True
        options = {"num_cpus": 0, "label_selector": this_node()}
        self._orders, self._events = Queue(actor_options=options), Queue(actor_options=options)
        self._failure: BaseException = ray.exceptions.RayError("the workers ended")
        self._fitting = threading.Thread(target=self._fit, daemon=True)
        self._fitting.start()

    def run(self, work: Callable[[Worker], None]) -> Iterator[Any]:
        """Has every worker call `work`, and yields what they report. After a failure, it is never idle."""
        self.is_idle, mistake = False, None
        self._orders.put_nowait_batch([[ray.put(work)]] * self.pool.workers)
        del work  # It may hold a checkpoint of gigabytes.
        while self._fitting.is_alive() or not self._events.empty():
            try:
                sent = self._events.get(timeout=1)
                event = pickle.loads(sent) if isinstance(sent, bytes) else ray.get(sent.pop())
            # A checkpoint is lost with its worker, whose failure comes next.
            except (queue.Empty, ray.exceptions.ObjectLostError):
                continue
            if event is None:
                self.is_idle = True
                return
            if isinstance(event, UserError):
                mistake = event
            else:
                yield event
        raise mistake or self._failure

    def close(self) -> None:
        if self.is_idle:
            with suppress(ray.exceptions.RayError):
                self._orders.put_nowait_batch([[]] * self.pool.workers)
                self._fitting.join(_SHUTDOWN_SECONDS)
        release_groups(lambda owner: owner == os.getpid())
        self._events.shutdown(force=True)
        self._orders.shutdown(force=True)

    def _fit(self) -> None:
        pool = self.pool
        try:
            with tempfile.TemporaryDirectory() as scratch:
                ray.train.torch.TorchTrainer(
                    _serve,
                    train_loop_config={"orders": self._orders, "events": self._events, "threads": pool.cpus},
                    torch_config=ray.train.torch.TorchConfig(backend="nccl" if pool.gpus else "gloo"),
                    scaling_config=ray.train.ScalingConfig(
                        num_workers=pool.workers,
                        use_gpu=bool(pool.gpus),
                        resources_per_worker=owned(pool.bundle),
                    ),
                    run_config=ray.train.RunConfig(
                        storage_path=scratch,
                        # Left to itself, Ray Train waits for ever for a node that has gone.
                        failure_config=ray.train.FailureConfig(
                            controller_failure_limit=0, max_preemption_failures=0
                        ),
                    ),
                ).fit()
        except Exception as error:
            self._failure = error


def _serve(arguments: dict[str, Any]) -> None:
    torch.set_num_threads(arguments["threads"])
    worker = Worker(dist.get_rank(), ray.train.torch.get_device(), arguments["events"])
    import_deepspeed(worker.device)
    while order := arguments["orders"].get():
        try:
            ray.get(order.pop())(worker)
        except UserError as error:
            worker.report(error)
            raise
        except torch.OutOfMemoryError:
            advice = "raise train.accumulation or deepspeed.zero_stage"
            worker.report(UserError(f"a worker ran out of GPU memory; {advice}"))
            raise
        dist.barrier()  # So that nobody takes a slower worker's copy of the order.
        worker.report(None)
        gc.collect()  # An engine is full of cycles, and holds the optimizer's state.
