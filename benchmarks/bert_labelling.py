"""Labelling the Davidson tweets with a trained BERT-base: the model alone, and then the whole command."""

import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
import torch

import hsrnn_dist
from benchmarks import bert_peers
from benchmarks.ceilings import ceiling
from benchmarks.commands import hsrnn, run_command
from benchmarks.harness import CORES, FLOATS, SLOWDOWN, Result, Seat, compare, either_way, table
from benchmarks.profiles import print_profile
from hsrnn_dist.config.schema import Source
from hsrnn_dist.corpora.catalog import read_corpus
from hsrnn_dist.corpora.corpus import usable

ALONE_ROWS, PEER_ROWS, ONE_WORKER_ROWS = (rows // SLOWDOWN for rows in (512, 2048, 4096))
FASTEST = "int8" if bert_peers.HAS_INT8 else FLOATS


def tweets() -> list[str]:
    texts = list(dict.fromkeys(usable(read_corpus(Source(path="davidson")))["text"].to_pylist()))
    return [texts[row] for row in np.random.default_rng(0).permutation(len(texts))]


def model_alone(model: str, folder: Path) -> Result:
    (exact,) = hsrnn_dist.load(model, precision="fp32").models
    task, config = exact.task, exact.module.encoder.config
    rows = task.encode(tweets()[: 2 * ALONE_ROWS])
    framed = [task.subwords.framed(row) for row in rows]
    bert_peers.export(model, framed[ALONE_ROWS::2], folder)
    rows, framed = rows[:ALONE_ROWS], framed[:ALONE_ROWS]
    agreement = partial(
        _agreement, task.logits(exact.module, rows).numpy(), list(map(len, task.heads.values()))
    )
    peers = {
        "OpenVINO static int8": (bert_peers.with_openvino, "int8.xml"),
        "ONNX Runtime int8": (bert_peers.with_onnx_runtime, "int8.onnx"),
    }
    if not bert_peers.HAS_INT8:
        peers["ONNX Runtime fp32"] = bert_peers.with_onnx_runtime, "fused.onnx"
    contenders = [
        *(
            contender
            for precision in dict.fromkeys([FASTEST, FLOATS])
            for contender in either_way(
                f"Ours, {precision}", partial(_ours, model, precision, rows, agreement)
            )
        ),
        *(
            contender
            for name, (start, file) in peers.items()
            for contender in either_way(name, partial(_peer, start, folder / file, framed, agreement))
        ),
    ]
    results = compare([*contenders, ceiling(FASTEST)], 3)
    weights = (
        config.num_hidden_layers
        * config.hidden_size
        * (4 * config.hidden_size + 2 * config.intermediate_size)
    )
    tokens = np.mean(list(map(len, framed)))
    table(
        f"BERT alone, on tweets of {tokens:.0f} tokens",
        "Rows/s",
        results,
        2 * weights * tokens,
    )
    print_profile(partial(_ours, model, FASTEST, rows, agreement), cores=1)
    return results[f"Ours, {FASTEST}"]


def _agreement(exact: np.ndarray, widths: list[int], logits: np.ndarray, seat: Seat) -> str:
    heads = (
        np.split(part, np.cumsum(widths)[:-1], 1) for part in (exact[seat.rank :: seat.processes], logits)
    )
    same = np.mean([ours.argmax(1) == theirs.argmax(1) for ours, theirs in zip(*heads, strict=True)])
    error = np.sqrt(np.mean((exact[seat.rank :: seat.processes] - logits) ** 2))
    return f"{same:.1%} of labels as in fp32, logit error {error:.3f}"


def _ours(name: str, precision: str, rows: Sequence[np.ndarray], agreement: Callable, seat: Seat) -> None:
    (model,), own = hsrnn_dist.load(name, precision=precision).models, rows[seat.rank :: seat.processes]
    while True:
        seat.note = agreement(model.task.logits(model.module, own).numpy(), seat)
        seat.tick(len(own))


def _peer(start: Any, file: Path, rows: Sequence[np.ndarray], agreement: Callable, seat: Seat) -> None:
    run, own = start(file, seat.threads), rows[seat.rank :: seat.processes]
    budget = max(128, 512 // SLOWDOWN) * seat.threads  # On a small sample, large batches would pad unfairly.
    while True:
        order, batches = zip(*bert_peers.sorted_batches(own, budget), strict=True)
        seat.note = agreement(
            np.concatenate([run(batch) for batch in batches])[np.argsort(np.concatenate(order))], seat
        )
        seat.tick(len(own))


def command(model: str, folder: Path, alone: Result) -> None:
    texts = tweets()

    def timed(rows: int, *options: object) -> tuple[float, float]:
        scratch = Path(tempfile.mkdtemp(dir=folder))
        pyarrow.csv.write_csv(
            pa.table({"text": [" ".join(text.split()) for text in texts[:rows]]}), scratch / "in.csv"
        )
        if options:
            return hsrnn("label", scratch / "in.csv", "--model", model, "--output", scratch / "out", *options)
        return run_command(
            sys.executable,
            "-m",
            "benchmarks.ray_pipeline",
            scratch / "in.csv",
            folder / "hub",
            scratch / "out",
        )

    def result(rows: int, *options: object) -> tuple[Result, Result]:
        """Over all the tweets, and in the steady state."""
        (start_up, _), (seconds, memory) = timed(16, *options), timed(rows, *options)
        steady = (rows - 16) / (seconds - start_up)
        note = f"{start_up:.0f} s to start" + f"; projected from {rows:,} rows" * (rows < len(texts))
        return Result([len(texts) / (start_up + (len(texts) - 16) / steady)], memory, note), Result(
            [steady], memory
        )

    rows = len(texts) if SLOWDOWN == 1 else 1024 * CORES
    (whole, steady), (peer, _) = result(rows, "--workers", CORES), result(PEER_ROWS)
    _, one_worker = result(ONE_WORKER_ROWS, "--workers", 1, "--cpus-per-worker", 1)
    results = {"`hsrnn label`": whole, "Ray Data over a transformers pipeline": peer}
    table(f"{len(texts):,} tweets from CSV to Parquet, start-up included", "Rows/s", results)
    results = {
        f"`hsrnn label`, {CORES} one-core workers": steady,
        "One such worker": one_worker,
        "The model alone": alone,
    }
    table("The steady state", "Rows/s", results)


def run(model: str) -> None:
    with tempfile.TemporaryDirectory() as scratch, torch.no_grad():
        command(model, Path(scratch), model_alone(model, Path(scratch)))
