"""How `hsrnn label` grows with its input. Each figure is a ratio of two runs of the whole command."""

import csv
import random
import statistics
import tempfile
import time
from pathlib import Path

import hsrnn_dist
from benchmarks.commands import hsrnn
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
    return hsrnn("label", folder, "--model", model, "--output", f"{folder}.out")


def growth(model: str, rows: int) -> None:
    print("\n### Labelling at scale\n")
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


def run(rows: int = 1_000_000) -> None:
    growth(str(TOY_MODELS / "bert_mtl"), rows)
    odd_texts()
