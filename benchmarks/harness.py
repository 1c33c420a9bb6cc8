"""Timing contenders on the same cores. They take turns, because a machine's speed drifts."""

import multiprocessing
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path

import torch

from hsrnn_dist.hardware import has_instructions, keep_freed_memory

CORES = len(os.sched_getaffinity(0))
CEILING = "ceiling"
FLOATS = "bf16" if has_instructions("bf16", torch.device("cpu")) else "fp32"
"""The fastest floating-point format of this CPU, for ours and the peers alike."""
SLOWDOWN = 1 if FLOATS == "bf16" else 8
"""Without bf16 the samples are this much smaller, so that a benchmark still takes minutes."""


@dataclass
class Seat:
    """A contender's process. It calls `tick` after each round of work; the first round is a warm-up."""

    rank: int
    processes: int
    threads: int
    scratch: str
    referee: Connection
    note: str = ""
    started: float = 0.0

    def tick(self, work: float, seconds: float | None = None) -> None:
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        # getrusage would count the parent's peak too.
        megabytes = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024
        self.referee.send((work, seconds or time.perf_counter() - self.started, megabytes, self.note))
        self.referee.recv()
        self.started = time.perf_counter()


@dataclass(frozen=True)
class Contender:
    name: str
    """Of those with one name, the fastest counts."""
    work: Callable[[Seat], None]
    processes: int = 1
    cores: int = CORES


@dataclass(frozen=True)
class Result:
    rates: Sequence[float]
    megabytes: float
    note: str = ""

    @property
    def median(self) -> float:
        return statistics.median(self.rates)


def either_way(name: str, work: Callable[[Seat], None]) -> list[Contender]:
    """As one process on all cores, and as a process on each."""
    return [Contender(name, work, processes) for processes in {1, CORES}]


def compare(contenders: Sequence[Contender], rounds: int = 5) -> dict[str, Result]:
    with ExitStack() as cleanup:
        teams = [_start(contender, cleanup) for contender in contenders]
        turns = [[_turn(pipes) for pipes in teams] for _ in range(rounds)]
    results: dict[str, Result] = {}
    for contender, own in zip(contenders, zip(*turns, strict=True), strict=True):
        result = Result([rate for rate, _, _ in own], *own[-1][1:])
        results[contender.name] = max(
            result, results.get(contender.name, result), key=lambda found: found.median
        )
    return results


def _start(contender: Contender, cleanup: ExitStack) -> list[Connection]:
    context, pipes = multiprocessing.get_context("spawn"), []
    scratch = cleanup.enter_context(tempfile.TemporaryDirectory())
    for rank in range(contender.processes):
        ours, theirs = context.Pipe()
        seat = Seat(rank, contender.processes, contender.cores // contender.processes, scratch, theirs)
        process = context.Process(target=_run, args=(contender.work, seat))
        process.start()
        cleanup.callback(process.join)
        cleanup.callback(process.kill)
        theirs.close()
        pipes.append(ours)
    for pipe in pipes:
        pipe.recv()
    return pipes


def _run(work: Callable[[Seat], None], seat: Seat) -> None:
    torch.set_num_threads(seat.threads)
    keep_freed_memory()  # The peers get it too.
    work(seat)


def _turn(pipes: list[Connection]) -> tuple[float, float, str]:
    for pipe in pipes:
        pipe.send(None)
    work, seconds, megabytes, notes = zip(*(pipe.recv() for pipe in pipes), strict=True)
    return sum(work) / max(seconds), sum(megabytes), notes[0]


def table(title: str, unit: str, results: dict[str, Result], operations: float | None = None) -> None:
    """The first result is ours. `operations` counts those of the matrix products in a unit of work."""
    results, ceiling = dict(results), None
    print(f"\n### {title}\n")
    if operations:
        ceiling = results.pop(CEILING).median / operations
        print(f"The ceiling is {ceiling * operations / 1e9:,.0f} G operations a second.\n")
    print(f"| | {unit} | Spread | Ours is | Peak MB | Of the ceiling | |\n|{'---|' * 7}")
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
