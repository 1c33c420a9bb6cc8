"""Which reduced precisions a trained model may be scored in by default."""

from collections.abc import Sequence
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from hsrnn_dist.corpora.splits import Splits
from hsrnn_dist.corpora.spool import rows_where
from hsrnn_dist.hardware import ProductsInFp32, best_device, has_instructions
from hsrnn_dist.tasks.base import Scores, TrainableTask
from hsrnn_dist.tasks.folder import Model

MIN_AGREEMENT, MAX_SCORE_LOSS = 0.99, 0.005
_CHECKED_ROWS, _CALIBRATION_ROWS = 2000, 400
_MIN_ROWS_FOR_INT8 = 200
"""On fewer rows, agreement with fp32 would be luck."""
_CPU = torch.device("cpu")


def checked_rows(splits: Splits) -> pa.Table:
    return _evenly(splits.validation, _CHECKED_ROWS)


def vetted(model: Model, splits: Splits, judged_heads: Sequence[str]) -> tuple[Model, Scores]:
    """The model with its int8 weights and how each precision compares with fp32, and its fp32 scores."""
    task, checked = model.task, checked_rows(splits)
    assert isinstance(task, TrainableTask)
    if not task.gives_labels:
        return model, {}
    rows, targets = task.encode(checked["text"].to_pylist()), task.targets(checked)

    def placed(precision: str, device: torch.device) -> torch.nn.Module:
        return replace(model, weights=deepcopy(model.module)).placed(device, precision).module

    def score(scores: Scores) -> float:
        figures = task.measure(scores, targets)
        return float(np.mean([figures[head][task.headline] for head in judged_heads if head in figures]))

    device = best_device()
    exact, has_bf16 = task.scores(placed("fp32", device), rows), has_instructions("bf16", device)
    if has_instructions("int8", _CPU) and len(rows) >= _MIN_ROWS_FOR_INT8:
        calibration = task.encode(_evenly(splits.train, _CALIBRATION_ROWS)["text"].to_pylist())
        fast = "bf16" if has_instructions("bf16", _CPU) else "fp32"
        model = replace(model, int8=task.int8_weights(placed(fast, _CPU), calibration))
    report: dict[str, Any] = {}
    for precision in ("int8", "bf16") if model.int8 else ("bf16",):
        # bf16 is checked even here, because the model may label on other hardware.
        with ProductsInFp32() if precision == "bf16" and not has_bf16 else nullcontext():
            scores = task.scores(placed(precision, _CPU if precision == "int8" else device), rows)
        agreement = {head: float(np.mean(scores[head].argmax(1) == exact[head].argmax(1))) for head in scores}
        loss = score(exact) - score(scores)
        approved = bool(np.mean(list(agreement.values())) >= MIN_AGREEMENT and loss <= MAX_SCORE_LOSS)
        report[precision] = {
            "approved": approved,
            "rows": len(rows),
            "agreement": agreement,
            "score_loss": loss,
        }
    return replace(model, precisions=report), exact


def _evenly(table: pa.Table, most: int) -> pa.Table:
    return rows_where(table, np.arange(len(table)) % -(-len(table) // most) == 0)
