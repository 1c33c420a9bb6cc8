"""Scoring a saved model on a labelled corpus."""

from typing import Any

import numpy as np
import pyarrow as pa

from hsrnn_dist.config.schema import Source
from hsrnn_dist.corpora.corpus import SPLITS, column_values, leave_out, left_out_counts, text_keys, usable
from hsrnn_dist.errors import UserError, suggest
from hsrnn_dist.tasks.folder import Model
from hsrnn_dist.tasks.predictor import Predictor, score_texts

_CHOICES = ("held-out", "all", *SPLITS)


def evaluate(
    predictor: Predictor, source: Source, split: str = "held-out", by: str | None = None
) -> dict[str, Any]:
    if split not in _CHOICES:
        raise UserError(f"unknown split '{split}'; {suggest(split, _CHOICES)}")
    (model,) = predictor.models
    table, description = _choose_rows(model, model.task.read(source), split)
    rows = usable(table)
    if not rows.num_rows:
        raise UserError(f"{source.path} has no rows for --split {split}; --split all scores every row")
    texts = rows["text"].to_pylist()
    groups = np.array(column_values(rows, by), object) if by else None
    unreadable = int((~predictor.readable(texts)).sum())
    if unreadable > len(texts) / 2:
        scripts = " and ".join(model.task.scripts)
        raise UserError(f"{model.name} reads {scripts} script, and most of {source.path} is in another")

    scores, targets = score_texts(model, texts), model.task.targets(rows)
    report = {
        "corpus": source.path,
        "split": description,
        "rows": rows.num_rows,
        "left_out": left_out_counts(table),
        "rows_in_other_scripts": unreadable,
        "metrics": model.task.measure(scores, targets),
    }
    if groups is not None:
        report["groups"] = {
            group: model.task.measure(
                {head: values[groups == group] for head, values in scores.items()}, targets[groups == group]
            )
            for group in sorted(set(groups))
        }
    return report


def _choose_rows(model: Model, table: pa.Table, split: str) -> tuple[pa.Table, str]:
    published = table["split"].to_numpy()
    if split == "all":
        return table, "all rows"
    if split in published or split == "test":
        return table.filter(published == split), f"{split} split"
    if split != "held-out":
        return table.filter(np.isin(text_keys(table), model.seen(split))), f"the model's {split} rows"
    description = "rows that the model has not seen"
    if "test" in published:
        table, description = table.filter(published == "test"), "test split"
    keys = text_keys(table)
    table = leave_out(table, np.isin(keys, model.seen("train")), "the model was trained on it")
    unseen = leave_out(table, np.isin(keys, model.seen("validation")), "the model was validated on it")
    return (unseen, description) if usable(unseen).num_rows else (table, "the model's validation rows")
