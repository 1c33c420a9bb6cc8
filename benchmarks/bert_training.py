"""Training BERT-base on HASOC 2021."""

from functools import partial
from typing import Any

import torch
from transformers import (
    AutoModelForSequenceClassification,
    AutoTokenizer,
    DataCollatorWithPadding,
    Trainer,
    TrainerCallback,
    TrainingArguments,
)

from benchmarks import training_loop
from benchmarks.ceilings import ceiling
from benchmarks.commands import ON_BERT, RECIPE
from benchmarks.harness import CORES, FLOATS, SLOWDOWN, Contender, Seat, compare, table
from benchmarks.profiles import print_profile
from hsrnn_dist.config.loading import load_config
from hsrnn_dist.config.schema import Config
from hsrnn_dist.corpora.corpus import dicts
from hsrnn_dist.text.posts import clean_post

ROWS, ROUNDS = max(64, 128 // SLOWDOWN), 3
_BERT_BASE_WEIGHTS = 12 * 12 * 768**2


def run() -> None:
    config = load_config(RECIPE, [*ON_BERT, "train.epochs=99", "train.patience=99"])
    ours = partial(training_loop.ours, config, ROWS, ROWS)
    contenders = [
        Contender("Ours, one worker", ours),
        Contender(f"transformers' Trainer: {FLOATS}, length grouping, fused Adam", partial(_trainer, config)),
        Contender("The paper's recipe in plain torch", partial(_paper, config)),
    ]
    results = compare([*contenders, ceiling(FLOATS)], ROUNDS)
    tokens = sum(len(row["input_ids"]) for row in _examples(config)[1]) / ROWS
    table(
        f"Training BERT-base on tweets of {tokens:.0f} tokens",
        "Rows/s",
        results,
        6 * _BERT_BASE_WEIGHTS * tokens,
    )
    print_profile(ours)
    # Apart from the others: all at once would need 20 GB.
    table("Training BERT-base on more workers", "Rows/s", compare(training_loop.by_workers(ours), ROUNDS - 1))
    print_profile(ours, processes=CORES)


def _examples(config: Config) -> tuple[Any, list[dict[str, Any]]]:
    rows, tokenizer = (
        training_loop.first_rows(config, ROWS).train,
        AutoTokenizer.from_pretrained(config.model.encoder),
    )
    return tokenizer, [
        {
            **tokenizer(clean_post(text), truncation=True, max_length=103),
            "labels": int(labels["hate"] == "HOF"),
        }
        for text, labels in zip(rows["text"].to_pylist(), dicts(rows, "labels"), strict=True)
    ]


def _paper(config: Config, seat: Seat) -> None:
    """Padded to 103 tokens, fp32, batches of 8."""
    tokenizer, examples = _examples(config)
    model = AutoModelForSequenceClassification.from_pretrained(config.model.encoder).train()
    optimizer, collate = (
        torch.optim.Adam(model.parameters(), 2e-5),
        DataCollatorWithPadding(tokenizer, "max_length", 103),
    )
    for start in range(0, ROWS, 8):
        model(**collate(examples[start : start + 8])).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        seat.tick(8)


def _trainer(config: Config, seat: Seat) -> None:
    class Ticker(TrainerCallback):
        def on_epoch_end(self, *_: Any, **__: Any) -> None:
            seat.tick(ROWS)

    tokenizer, examples = _examples(config)
    arguments = TrainingArguments(
        seat.scratch,
        per_device_train_batch_size=config.train.batch_size,
        num_train_epochs=99,
        use_cpu=True,
        bf16=FLOATS == "bf16",
        optim="adamw_torch_fused",
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )

    class Grouped(Trainer):
        def _get_train_sampler(self, *_: Any) -> Any:
            """On so few rows, its own length grouping would form no groups."""
            return sorted(range(ROWS), key=lambda row: len(examples[row]["input_ids"]))

    model = AutoModelForSequenceClassification.from_pretrained(config.model.encoder)
    Grouped(model, arguments, DataCollatorWithPadding(tokenizer), examples, callbacks=[Ticker()]).train()
