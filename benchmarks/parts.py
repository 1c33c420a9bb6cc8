"""Start-up, GloVe, the readers and text length. Each is set beside the plainest thing that does its work."""

import csv
import json
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet as pq
from python_calamine import CalamineWorkbook

import hsrnn_dist
from benchmarks.bert_labelling import tweets
from benchmarks.commands import hsrnn, run_command
from benchmarks.harness import SLOWDOWN
from benchmarks.labelling_scale import TOY_MODELS
from hsrnn_dist.config.loading import load_config
from hsrnn_dist.corpora.formats.reading import read_records
from hsrnn_dist.corpora.formats.records import Request
from hsrnn_dist.corpora.selection import load_splits
from hsrnn_dist.storage import Location
from hsrnn_dist.training.plan import make_plan


def seconds(work: Callable[[], object], rounds: int = 3) -> float:
    times = []
    for _ in range(rounds):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def start_up(model: str) -> None:
    print("\n### Start-up\n\n| | Seconds |\n|---|---|")
    for name, work in {
        "`hsrnn --help`": partial(hsrnn, "--help"),
        "`hsrnn predict` on one text, BERT-base": partial(hsrnn, "predict", "--model", model, "What a day"),
        "The same, a small HSRNN": partial(hsrnn, "predict", "--model", TOY_MODELS / "hsrnn", "今天很开心。"),
        "Importing torch alone": partial(run_command, sys.executable, "-c", "import torch"),
    }.items():
        print(f"| {name} | {seconds(work):.2f} |", flush=True)
    config = load_config(
        "configs/hsrnn/blogs.yaml", ["data.supplement=[]", "model.words={}", "model.bag_of_words=0"]
    )
    prepare = partial(make_plan, config, load_splits(config), lambda _: None)
    print(f"| Words, vocabulary and GloVe for Blogs' posts | {seconds(prepare, 1):.1f} |")


def readers(texts: list[str], folder: Path) -> None:
    rows = [{"id": str(number), "text": " ".join(text.split())} for number, text in enumerate(texts)]
    pyarrow.csv.write_csv(pa.Table.from_pylist(rows), folder / "a.csv")
    pq.write_table(pa.Table.from_pylist(rows), folder / "a.parquet")
    (folder / "a.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    (folder / "a.json").write_text(json.dumps(rows))
    (folder / "a.txt").write_text("\n".join(row["text"] for row in rows))
    book = openpyxl.Workbook()
    for row in [list(rows[0]), *(list(row.values()) for row in rows)]:
        book.active.append(row)
    book.save(folder / "a.xlsx")
    plain = {
        "csv": lambda path: list(csv.DictReader(path.read_text().splitlines())),
        "parquet": lambda path: pq.read_table(path).to_pylist(),
        "jsonl": lambda path: list(map(json.loads, path.read_text().splitlines())),
        "json": lambda path: json.loads(path.read_text()),
        "txt": lambda path: path.read_text().splitlines(),
        "xlsx": lambda path: CalamineWorkbook.from_path(path).get_sheet_by_index(0).to_python(),
    }
    print("\n### Readers\n\n| | Rows/s | Time against a parse with no checks |\n|---|---|---|")
    for kind, parse in plain.items():
        path = folder / f"a.{kind}"
        ours = seconds(lambda path=path: list(read_records(Location.of(path), Request("text"))))
        print(f"| {kind} | {len(rows) / ours:,.0f} | {ours / seconds(partial(parse, path)):.1f}× |")


def text_lengths(model: str, texts: list[str]) -> None:
    predictor, words = hsrnn_dist.load(model), " ".join(texts).split()[:10_000]
    print("\n### `predict` in Python, BERT-base\n\n| Words a text | Words/s | One text, ms |\n|---|---|---|")
    for size in (10, 100, 5000):
        batch = [" ".join(words[start : start + size]) for start in range(0, 5000, size)]
        rounds = 3 if SLOWDOWN == 1 else 1
        whole, one = (seconds(partial(predictor.predict, part), rounds) for part in (batch, batch[:1]))
        print(f"| {size:,} | {5000 / whole:,.0f} | {1000 * one:,.0f} |", flush=True)


def run(model: str) -> None:
    start_up(model)
    with tempfile.TemporaryDirectory() as scratch:
        readers(tweets(), Path(scratch))
    text_lengths(model, tweets())
