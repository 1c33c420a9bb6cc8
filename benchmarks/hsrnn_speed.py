"""HSRNN at the paper's size on Blogs: training, and labelling from raw text."""

from functools import partial

import numpy as np
import torch

from benchmarks import training_loop
from benchmarks.ceilings import ceiling
from benchmarks.harness import FLOATS, SLOWDOWN, Contender, Seat, compare, either_way, table
from benchmarks.padded_hsrnn import PaddedHSRNN
from benchmarks.profiles import print_profile
from hsrnn_dist.config.loading import load_config
from hsrnn_dist.config.schema import Config
from hsrnn_dist.hardware import DTYPES, cast_for_scoring
from hsrnn_dist.tasks.folder import Model
from hsrnn_dist.tasks.predictor import Predictor
from hsrnn_dist.training.plan import make_plan

ROWS, HIDDEN, STEPS = max(16, 48 // SLOWDOWN), 300, 7
KEYS = [f"model.hidden={HIDDEN}", f"model.steps={STEPS}", f"model.vectors={{source: random, size: {HIDDEN}}}"]
KEYS += ["data.supplement=[]", "model.words={}", "train.batch_size=16", "train.lr=2e-3"]
KEYS += ["model.bag_of_words=0"]  # The peers have none.
_SENTENCES_A_BUCKET = 64


def run() -> None:
    config = load_config("configs/hsrnn/blogs.yaml", [*KEYS, "train.epochs=99", "train.patience=99"])
    task, _, texts, _ = _set_up(config)
    words = len(task.collate(task.encode(texts))["words"])
    # W and B_f at every step, and U once.
    operations = 2 * HIDDEN**2 * (STEPS * 22 + 7)
    ours = partial(training_loop.ours, config, ROWS, words)
    contenders = [
        Contender("Ours, one worker", ours),
        Contender(f"Padded, length-sorted, fused, {FLOATS}", partial(_train_padded, config, True)),
        Contender("Padded, fp32", partial(_train_padded, config, False)),
    ]
    results = compare([*contenders, ceiling(FLOATS)], 3)
    table(f"Training HSRNN, hidden {HIDDEN}, {STEPS} steps", "Words/s", results, 3 * operations)
    print_profile(ours)
    table("Training it on more workers", "Words/s", compare(training_loop.by_workers(ours), 3))
    contenders = [
        *either_way(f"Ours, {FLOATS}", partial(_label, config)),
        Contender("jieba and the padded fp32 model", partial(_label_padded, config)),
    ]
    table(
        "Labelling raw Chinese text with it",
        "Words/s",
        compare([*contenders, ceiling(FLOATS)], 3),
        operations,
    )
    print_profile(partial(_label, config), cores=1)


def _set_up(config: Config) -> tuple:
    splits = training_loop.first_rows(config, ROWS)
    plan, model = make_plan(config, splits, lambda _: None)
    return (
        plan.task,
        model,
        splits.train["text"].to_pylist(),
        torch.from_numpy(plan.task.targets(splits.train)),
    )


def _train_padded(config: Config, tuned: bool, seat: Seat) -> None:
    task, model, texts, targets = _set_up(config)
    model = PaddedHSRNN(model.to(DTYPES[FLOATS]), _SENTENCES_A_BUCKET) if tuned else PaddedHSRNN(model)
    optimizer, rows = torch.optim.AdamW(model.parameters(), 1e-4, fused=True), task.encode(texts)
    # Unsorted, it gets small batches, which pad less and fit in memory.
    size, total = (config.train.batch_size, ROWS) if tuned else (8, 8)
    while True:
        words = 0
        for batch in np.split(np.arange(total), total // size):
            inputs = task.collate([rows[row] for row in batch])
            task.loss(model(**inputs), targets[batch]).sum().backward()
            optimizer.step()
            optimizer.zero_grad()
            words += len(inputs["words"])
        seat.tick(words)


def _label(config: Config, seat: Seat) -> None:
    task, model, texts, _ = _set_up(config)
    predictor = Predictor([Model("", task, model, "")]).place(torch.device("cpu"), FLOATS)
    own = texts[seat.rank :: seat.processes]
    words = len(task.collate(task.encode(own))["words"])
    while True:
        predictor.predict(own)
        seat.tick(words)


@torch.no_grad()
def _label_padded(config: Config, seat: Seat) -> None:
    task, model, texts, _ = _set_up(config)
    task.segmenter = type(task.segmenter)(dictionary=("的",))  # With a user dictionary, jieba itself cuts.
    cast_for_scoring(model, torch.device("cpu"), torch.float32)
    while True:
        inputs = task.collate(task.encode(texts[: ROWS // 3]))
        PaddedHSRNN(model)(**inputs)
        seat.tick(len(inputs["words"]))
