"""A label folder's page: each night's rows, how the labels' shares moved, and emotion against hate."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from hsrnn_dist.reports.page import Bars, Block, Heading, Table, counts_table, html

_NIGHTS_BEFORE, _LEAST_SHIFT, _LEAST_ERRORS = 7, 0.05, 4
Crossings = Mapping[tuple[str, str], Counter[tuple[str, str]]]
"""Two heads → the rows with each pair of their labels."""


@dataclass
class _Night:
    files: int = 0
    rows: int = 0
    unreadable: set[str] = field(default_factory=set)
    rejected: Counter[str] = field(default_factory=Counter)
    labels: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    model_id: str = ""


def labels_report(
    name: str, records: Sequence[dict[str, Any]], heads: Mapping[str, Sequence[str]], crossings: Crossings
) -> str:
    """`records` are those of the runs, oldest first."""
    nights = _nights(records)
    rows = [
        [date, f"{own.files:,}", f"{own.rows:,}", f"{own.rejected.total():,}", _reasons(own)]
        for date, own in reversed(nights.items())
    ]
    blocks: list[Block] = [Table(["Day (UTC)", "Files", "Labelled", "Rejected", "Why"], rows)]
    blocks += [
        f"Unreadable on the last day: {cause}" for cause in sorted([*nights.values()][-1].unreadable)[:20]
    ]
    for head, labels in heads.items():
        if bars := list(_shares(nights, head, labels)):
            blocks += [Heading(f"Shares of {head}"), Bars(labels, bars[::-1])]
    for (down, across), counts in crossings.items():
        cells = [[counts[first, second] for second in heads[across]] for first in heads[down]]
        blocks += [
            Heading(f"{across} against {down}, in the whole folder"),
            counts_table(down, heads[down], heads[across], cells),
        ]
    return html(f"Labels in {name}", blocks)


def drift(tonight: Counter[str], before: Counter[str]) -> str:
    """The largest shift of a label's share, if it is too large both to ignore and to be chance."""
    n, m, shifts = tonight.total(), before.total(), {}
    for label in (tonight | before) if n and m else ():
        shift, pooled = tonight[label] / n - before[label] / m, (tonight[label] + before[label]) / (n + m)
        if abs(shift) > max(_LEAST_SHIFT, _LEAST_ERRORS * math.sqrt(pooled * (1 - pooled) * (1 / n + 1 / m))):
            shifts[label] = round(shift, 9)
    label = max(shifts, key=lambda own: (abs(shifts[own]), shifts[own]), default="")
    return f"Drift: {label} from {before[label] / m:.0%} to {tonight[label] / n:.0%}" if label else ""


def _nights(records: Sequence[dict[str, Any]]) -> dict[str, _Night]:
    nights: dict[str, _Night] = defaultdict(_Night)
    for record in records:
        night = nights[record["started"][:10]]
        night.files += record["files"]["labelled"]
        night.rows += record["rows_labelled"]
        night.unreadable = set(record["files"]["unreadable"])
        night.rejected.update(record["rows_rejected"])
        if night.model_id != record["model_id"]:  # It has relabelled what came before.
            night.labels.clear()
        night.model_id = record["model_id"]
        for head, shares in record["label_shares"].items():
            count = record["rows_labelled"] - record["rows_null"][head]
            night.labels[head].update({label: round(share * count) for label, share in shares.items()})
    return nights


def _reasons(night: _Night) -> str:
    return ", ".join(f"{count:,} {reason}" for reason, count in night.rejected.most_common())


def _shares(
    nights: Mapping[str, _Night], head: str, labels: Sequence[str]
) -> Iterator[tuple[str, list[float], str]]:
    earlier: list[_Night] = []
    for date, night in nights.items():
        if total := (counts := night.labels[head]).total():
            note = drift(counts, sum((own.labels[head] for own in earlier[-_NIGHTS_BEFORE:]), Counter()))
            if earlier and earlier[-1].model_id != night.model_id:
                note, earlier = "Another model", []
            earlier.append(night)
            yield date, [counts[label] / total for label in labels], note
