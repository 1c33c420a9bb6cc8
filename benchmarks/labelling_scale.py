"""How `hsrnn label` grows with its input: python benchmarks/labelling_scale.py [--model M] [--rows N]

Each figure is a ratio of two runs of the whole command, Ray's start-up included, one after the other.
"""

import argparse
import csv
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

import hsrnn_dist
from hsrnn_dist.corpora.catalog import SAMPLE_FOLDER

TOY_MODELS = Path(__file__).parent.parent / "tests/stored/v1"


def sample(name: str) -> list[str]:
    with (SAMPLE_FOLDER / f"{name}.csv").open(encoding="utf-8") as stream:
        return [row["text"] for row in csv.DictReader(stream)]


def write_input(folder: Path, rows: int, files: int) -> None:
    """Distinct texts, so that none is skipped as a repeat."""
    folder.mkdir()
    posts, chance = sample("posts"), random.Random(0)
    for file in range(files):
        with (folder / f"{file:05}.csv").open("w", newline="", encoding="utf-8") as stream:
            numbers = range(file, rows, files)
            csv.writer(stream).writerows(
                [("id", "text"), *((n, f"{chance.choice(posts)} {n}") for n in numbers)]
            )


def label(folder: Path, model: str) -> tuple[float, float]:
    """Seconds, and the peak of the proportional memory of all the job's processes, in MB."""
    command = [
        sys.executable,
        "-m",
        "hsrnn_dist",
        "label",
        folder,
        "--model",
        model,
        "--output",
        f"{folder}.out",
    ]
    started, peak = time.perf_counter(), 0
    job = psutil.Popen(command, env={**os.environ, "RAY_ADDRESS": "local"}, stderr=subprocess.PIPE, text=True)
    while True:
        with suppress(psutil.Error):
            peak = max(
                peak, sum(part.memory_full_info().pss for part in (job, *job.children(recursive=True)))
            )
        with suppress(subprocess.TimeoutExpired):
            _, errors = job.communicate(timeout=1)
            break
    if job.returncode:
        sys.exit(errors)
    return time.perf_counter() - started, peak / 1e6


def growth(model: str, rows: int) -> None:
    print("| Input | Seconds | Peak MB | Time ratio | Memory ratio | Rerun, s |\n|---|---|---|---|---|---|")
    base = None
    for count, files in ((rows // 10, 1), (rows, 1), (rows // 10, rows // 1000), (rows, rows // 100)):
        with tempfile.TemporaryDirectory() as scratch:
            write_input(folder := Path(scratch, "in"), count, files)
            (seconds, memory), (rerun, _) = label(folder, model), label(folder, model)
        base = base if base and count == rows else (seconds, memory)
        ratios = f"{seconds / base[0]:.1f} | {memory / base[1]:.2f}"
        name = f"{count:,} rows in {files:,} file(s)"
        print(f"| {name} | {seconds:.0f} | {memory:,.0f} | {ratios} | {rerun:.1f} |", flush=True)


def odd_texts() -> None:
    chinese, english = "".join(sample("stories")), " ".join(sample("posts"))
    print("\n| 50,000 characters of | Model | Time against ordinary text |\n|---|---|---|")
    for family, ordinary in (("hsrnn", chinese), ("bert_mtl", english)):
        (model,) = hsrnn_dist.load(TOY_MODELS / family).models

        def seconds(text: str, model=model) -> float:
            # Past the language check, which would answer null for emoji at once.
            times, text = [], (text * (1 + 50_000 // len(text)))[:50_000]
            for _ in range(7):
                started = time.perf_counter()
                model.task.scores(model.module, model.task.encode([text]))
                times.append(time.perf_counter() - started)
            return statistics.median(times)

        odd = {
            "emoji": "😀😡🎉",
            "unpunctuated Chinese": "".join(filter(str.isalpha, chinese)),
            "one rare character": "龘",
        }
        for name, text in odd.items():
            print(f"| {name} | {family} | {seconds(text) / seconds(ordinary):.1f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=str(TOY_MODELS / "bert_mtl"))
    parser.add_argument("--rows", type=int, default=1_000_000)
    options = parser.parse_args()
    growth(options.model, options.rows)
    odd_texts()
