"""A training run's page: its curves, and how its model does on validation rows."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from hsrnn_dist.reports.charts import svg
from hsrnn_dist.reports.page import Block, Chart, Heading, Hidden, Table, counts_table, html
from hsrnn_dist.tasks.base import Scores, TrainableTask

_MISTAKES, _SHOWN_CHARACTERS, _BINS = 10, 2000, 10


def run_report(
    name: str, metrics: dict[str, Any], task: TrainableTask, rows: pa.Table, scores: Scores
) -> str:
    """`scores` are the model's on `rows`, which are validation rows."""
    blocks = list(_overview(metrics, task))
    for head, (shares, relevant) in task.truths(task.targets(rows)).items():
        if (known := relevant.any(1)).any():
            texts = rows["text"].filter(known).to_pylist()
            blocks.append(Heading(f"{head}, on {len(texts):,} validation rows"))
            blocks += _head(
                task.heads[head], scores[head][known], shares[known], relevant[known], task.threshold, texts
            )
    return html(f"Training run {name}", blocks)


def _overview(metrics: dict[str, Any], task: TrainableTask) -> Iterator[Block]:
    history, sizes = metrics["history"], ", ".join(f"{n:,} {name}" for name, n in metrics["rows"].items())
    yield f"The model is from epoch {metrics['best_epoch']} of {len(history)}. Rows: {sizes}."
    splits = [split for split in ("validation", "test") if split in metrics]
    cells = {
        head: [metrics[split].get(head, {}).get(task.headline) for split in splits] for head in task.heads
    }
    yield Table(
        [task.headline, *splits],
        [[head, *("" if cell is None else f"{cell:.4f}" for cell in own)] for head, own in cells.items()],
    )

    def curves(lines: dict[str, list[float]], label: str) -> Chart:
        def draw(axes: Any) -> None:
            for name, values in lines.items():
                axes.plot([epoch["epoch"] for epoch in history], values, marker=".", label=name)
            axes.axvline(metrics["best_epoch"], color="grey", linestyle=":")
            axes.locator_params(axis="x", integer=True)

        return Chart(svg(draw, xlabel="Epoch", ylabel=label), f"{label} by epoch")

    yield curves({"loss": [epoch["loss"] for epoch in history]}, "Training loss")
    by_head = {
        head: [own["validation"][head][task.headline] for own in history] for head in metrics["validation"]
    }
    yield curves(by_head, f"Validation {task.headline}")


def _head(
    labels: Sequence[str],
    scores: np.ndarray,
    shares: np.ndarray,
    relevant: np.ndarray,
    threshold: float | None,
    texts: Sequence[str],
) -> Iterator[Block]:
    from sklearn.metrics import precision_recall_fscore_support

    top, truth, size = scores.argmax(1), shares.argmax(1), len(labels)
    given = np.eye(size, dtype=bool)[top] if threshold is None else scores > threshold
    figures = zip(labels, *precision_recall_fscore_support(relevant, given, zero_division=0), strict=True)
    yield Table(
        ["Label", "Precision", "Recall", "F1", "Rows"],
        [[label, *(f"{value:.3f}" for value in own), f"{count:,.0f}"] for label, *own, count in figures],
    )
    confusion = np.bincount(truth * size + top, minlength=size**2).reshape(size, size)
    yield counts_table("True \\ given", labels, labels, confusion)
    yield _reliability(scores.ravel(), shares.ravel())
    wrong = np.flatnonzero(~relevant[np.arange(len(top)), top])
    if len(wrong):
        yield "The most confident mistakes. A text may be abusive, so click to see it."
    for row in wrong[np.argsort(-scores[wrong].max(1), kind="stable")][:_MISTAKES].tolist():
        caption = f"{labels[truth[row]]}, given {labels[top[row]]} at {scores[row].max():.2f}"
        yield Hidden(caption, texts[row][:_SHOWN_CHARACTERS] + "…" * (len(texts[row]) > _SHOWN_CHARACTERS))


def _reliability(scores: np.ndarray, shares: np.ndarray) -> Chart:
    bins = np.unique(np.minimum(scores * _BINS, _BINS - 1).astype(int), return_inverse=True)[1]
    counts = np.bincount(bins)

    def draw(axes: Any) -> None:
        axes.plot([0, 1], [0, 1], color="grey", linestyle=":")
        axes.scatter(
            *(np.bincount(bins, own) / counts for own in (scores, shares)), 10 + 200 * counts / counts.max()
        )

    chart = svg(draw, xlabel="Score of a label", ylabel="Its true share", title="Calibration")
    return Chart(chart, "Calibration: true share against score. A larger point has more rows.")
