"""Two label columns against each other, with a test of association."""

from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import stats

from hsrnn_dist.corpora.corpus import column_values
from hsrnn_dist.corpora.spool import values
from hsrnn_dist.errors import UserError

_MOST_LABELS = 100
_LEAST_EXPECTED = 5
"""With fewer rows expected in a cell, the statistic does not follow the χ² distribution."""


def crosstab(table: pa.Table, first: str, second: str) -> dict[str, Any]:
    """A row that lacks one of the labels is counted under why, in brackets, and stays out of the test."""
    reasons = [f"({reason or 'none'})" for reason in values(table, "left_out")]
    down, across = (_labels(table, name) for name in (first, second))
    counts = Counter(
        (a or reason, b or reason) for a, b, reason in zip(down, across, reasons, strict=True) if a or b
    )
    both = [(a, b) for a, b in zip(down, across, strict=True) if a and b]
    rows, columns = (_by_size(counts, axis, own) for axis, own in enumerate((down, across)))
    return {
        "columns": [first, second],
        "counts": {a: {b: counts[a, b] for b in columns} for a in rows},
        "test": _association(both),
    }


def _labels(table: pa.Table, name: str) -> list[str]:
    """Spellings that differ only in case are one label."""
    spellings: dict[str, str] = {}
    labels = [spellings.setdefault(value.casefold(), value) for value in column_values(table, name)]
    if len(spellings) > _MOST_LABELS:
        raise UserError(f"'{name}' has {len(spellings):,} values; a cross-table takes up to {_MOST_LABELS}")
    return labels


def _by_size(counts: Counter[tuple[str, str]], axis: int, labels: list[str]) -> list[str]:
    totals: Counter[str] = Counter()
    for pair, count in counts.items():
        totals[pair[axis]] += count
    real = set(labels)
    return sorted(totals, key=lambda name: (name not in real, -totals[name], name))


def _association(pairs: list[tuple[str, str]]) -> dict[str, Any] | None:
    if not pairs or min((observed := stats.contingency.crosstab(*zip(*pairs, strict=True)).count).shape) < 2:
        return None
    result = stats.chi2_contingency(observed, correction=False)
    p, is_sparse = result.pvalue, result.expected_freq.min() < _LEAST_EXPECTED
    if is_sparse:
        method = stats.MonteCarloMethod(rng=np.random.default_rng(0), batch=100)
        p = stats.chi2_contingency(observed, correction=False, method=method).pvalue
    return {
        "rows": len(pairs),
        "chi_square": float(result.statistic),
        "degrees_of_freedom": int(result.dof),
        "p": float(p),
        "p_from": "9,999 random tables" if is_sparse else "the χ² distribution",
        "cramers_v": float(stats.contingency.association(observed)),
    }
