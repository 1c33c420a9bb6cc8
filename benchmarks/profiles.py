"""Where a contender's time goes, by kind of torch operation."""

import re
import time
from collections import Counter
from collections.abc import Callable
from functools import partial

from torch.profiler import ProfilerActivity, profile

from benchmarks.harness import CORES, Contender, Seat, compare

_KINDS = {
    "attention": r"attention|bmm|_softmax",
    "products": r"mm_?$|linear|::mv$",
    "Adam": r"adam",
    "layer norm": r"layer_norm",
    "copies and casts": r"copy|::cat$|roll|fill_|zero_",
    "gathers and sums": r"index|embedding|::sum$|norm$",
    "element-wise": r"^aten::",
}


def print_profile(work: Callable[[Seat], None], processes: int = 1, cores: int = CORES) -> None:
    (result,) = compare([Contender("", partial(_profiled, work), processes, cores)], 1).values()
    print(f"\nOur time: {result.note}.", flush=True)


def _profiled(work: Callable[[Seat], None], seat: Seat) -> None:
    tick, profiler = seat.tick, profile(activities=[ProfilerActivity.CPU])

    def tick_and_profile(amount: float, seconds: float | None = None) -> None:
        if seat.started:
            elapsed = time.perf_counter() - seat.started
            profiler.stop()
            seat.note = _shares(profiler, elapsed)
        tick(amount, seconds)
        profiler.start()
        seat.started = time.perf_counter()

    seat.tick = tick_and_profile
    work(seat)


def _shares(profiler: profile, seconds: float) -> str:
    shares: Counter[str] = Counter()
    for event in profiler.key_averages():
        if kind := next((kind for kind, names in _KINDS.items() if re.search(names, event.key)), None):
            shares[kind] += event.self_cpu_time_total / 1e6 / seconds
    shares["outside torch"] = 1 - shares.total()
    return ", ".join(f"{kind} {share:.0%}" for kind, share in shares.most_common() if share >= 0.005)
