"""Our speed beside its peers', as Markdown tables. The corpora must be under $HSRNN_DATA."""

import argparse
import importlib
from pathlib import Path

from benchmarks.commands import ON_BERT, RECIPE, hsrnn

NEED_MODEL = ("bert_labelling", "parts")
NAMES = (*NEED_MODEL, "bert_training", "hsrnn_speed", "labelling_scale", "training_scale", "sweeping")

if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=NAMES, default=NAMES)
    parser.add_argument("--run", default="runs/bench", help="A run with BERT-base. It is trained if absent.")
    options = parser.parse_args()
    for name in options.only:
        if name in NEED_MODEL and not Path(options.run, "metrics.json").exists():
            hsrnn("train", RECIPE, *ON_BERT, "data.score_test=false", "--output", options.run)
        importlib.import_module(f"benchmarks.{name}").run(*[options.run] * (name in NEED_MODEL))
