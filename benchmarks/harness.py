"""Timing contenders one after another, each in fresh processes that share the same cores."""

import multiprocessing
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import psutil
import torch

from hsrnn_dist.hardware import keep_freed_memory

CORES = len(os.sched_getaffinity(0))


class _Enough(BaseException):
    pass


@dataclass
class Seat:
    """A contender's process. It calls `tick` after each round of work; the first round is a warm-up."""

    rank: int
    processes: int
    threads: int
    rounds: int
    barrier: Any
    scratch: str
    marks: list[tuple[float, float]]
    note: str = ""
    last: float = 0.0

    def tick(self, work: float, seconds: float | None = None) -> None:
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        self.barrier.wait()
        now = time.perf_counter()
        self.marks.append((seconds or now - self.last, work))
        self.last = now
        if len(self.marks) > self.rounds:
            raise _Enough


@dataclass(frozen=True)
class Result:
    rates: Sequence[float]
    megabytes: float
    note: str = ""

    @property
    def median(self) -> float:
        return statistics.median(self.rates)


def measure(
    contender: Callable[[Seat], None], processes: int = 1, cores: int = CORES, rounds: int = 5
) -> Result:
    context = multiprocessing.get_context("spawn")
    barrier, results = context.Barrier(processes), context.SimpleQueue()
    scratch = tempfile.TemporaryDirectory()
    seats = [
        Seat(rank, processes, cores // processes, rounds, barrier, scratch.name, [])
        for rank in range(processes)
    ]
    workers = [context.Process(target=_run, args=(contender, seat, results)) for seat in seats]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    scratch.cleanup()
    if any(worker.exitcode for worker in workers):
        sys.exit(f"{contender} failed")
    marks, peaks, notes = zip(*(results.get() for _ in workers), strict=True)
    rates = [sum(work for _, work in turn) / turn[0][0] for turn in zip(*marks, strict=True)][1:]
    return Result(rates, sum(peaks), max(notes))


def _run(contender: Callable[[Seat], None], seat: Seat, results: Any) -> None:
    torch.set_num_threads(seat.threads)
    keep_freed_memory()  # The peers get it too.
    try:
        with suppress(_Enough):
            contender(seat)
    except Exception:
        seat.barrier.abort()
        raise
    results.put((seat.marks, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, seat.note))


def fastest(contender: Callable[[Seat], None], rounds: int = 5) -> Result:
    """The better of one process on all cores and a process on each."""
    return max(
        (measure(contender, count, rounds=rounds) for count in {1, CORES}), key=lambda found: found.median
    )


def run_command(*command: object, memory: str = "pss") -> tuple[float, float]:
    """Seconds, and the peak MB of all its processes: `pss`, or `anonymous`, which leaves out mapped files."""
    started, peak = time.perf_counter(), 0
    environment = {**os.environ, "RAY_ADDRESS": "local", "RAY_USAGE_STATS_ENABLED": "0"}
    job = psutil.Popen(
        list(map(str, command)), env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    )
    while True:
        with suppress(subprocess.TimeoutExpired):
            _, errors = job.communicate(timeout=2)
            break
        with suppress(psutil.Error):
            peak = max(peak, sum(_bytes(part, memory) for part in (job, *job.children(recursive=True))))
    if job.returncode:
        sys.exit(errors)
    return time.perf_counter() - started, peak / 2**20


def hsrnn(*arguments: object, memory: str = "pss") -> tuple[float, float]:
    return run_command(sys.executable, "-m", "hsrnn_dist", *arguments, memory=memory)


def _bytes(process: psutil.Process, memory: str) -> int:
    if memory == "pss":
        return process.memory_full_info().pss
    usage = process.memory_info()
    return usage.rss - usage.shared


def table(title: str, unit: str, results: dict[str, Result], ceiling: float | None = None) -> None:
    """The first result is ours. `ceiling` is the rate if only the matrix products took time."""
    print(f"\n### {title}\n\n| | {unit} | Spread | Ours is | Peak MB | Of the ceiling | |\n|{'---|' * 7}")
    ours = next(iter(results.values()))
    for name, result in results.items():
        cells = [
            name,
            f"{result.median:,.{1 if result.median < 1000 else 0}f}",
            f"{(max(result.rates) - min(result.rates)) / result.median:.0%}"
            if result.rates[1:]
            else "one run",
            "" if result is ours else f"{ours.median / result.median:.2f}×",
            f"{result.megabytes:,.0f}",
            f"{result.median / ceiling:.0%}" if ceiling else "",
            result.note,
        ]
        print(f"| {' | '.join(cells)} |", flush=True)
