"""Timing whole commands."""

import os
import subprocess
import sys
import time
from contextlib import suppress

import psutil

RECIPE = "configs/bert_mtl/hasoc.yaml"
ON_BERT = ["model.encoder=google-bert/bert-base-uncased", "data.supplement=[]"]
"""The speed targets are set for BERT-base on tweets."""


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
