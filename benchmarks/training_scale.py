"""How the memory of `hsrnn train` grows with its corpus."""

import csv
import random
import tempfile
from pathlib import Path

from benchmarks.commands import hsrnn
from benchmarks.labelling_scale import sample

ROW_BYTES = 1000


def run(sizes: tuple[int, ...] = (50_000, 500_000)) -> None:
    print("\n### Training at scale\n\n| Rows | Corpus MB | Peak private MB |\n|---|---|---|")
    posts, chance = sample("posts"), random.Random(0)
    texts = [" ".join(chance.choices(posts, k=40))[:ROW_BYTES] for _ in range(1000)]
    for rows in sizes:
        with tempfile.TemporaryDirectory() as scratch:
            with (corpus := Path(scratch, "corpus.csv")).open("w", newline="", encoding="utf-8") as stream:
                lines = (
                    (f"{number} {chance.choice(texts)}", chance.choice(["HOF", "NOT"]))
                    for number in range(rows)
                )
                csv.writer(stream).writerow(["text", "hate"])
                csv.writer(stream).writerows(lines)
            # A tiny model, so that the memory is the data's.
            keys = "model.scratch.hidden=16", "model.max_tokens=8", "train.epochs=1", "train.batch_size=1024"
            options = (
                f"data.train={corpus}",
                "data.validation_share=0.002",
                *keys,
                "--output",
                f"{scratch}/run",
            )
            _, memory = hsrnn("train", "configs/sample/bert_mtl.yaml", *options, memory="anonymous")
            print(
                f"| {rows:,} | {corpus.stat().st_size / 2**20:,.0f} | {memory:,.0f} |",
                flush=True,
            )
