"""What `hsrnn corpus stats` prints."""

from collections import Counter, defaultdict
from typing import Any

import pyarrow as pa

from hsrnn_dist.corpora.corpus import dicts, left_out_counts, usable
from hsrnn_dist.corpora.spool import values


def corpus_stats(table: pa.Table) -> dict[str, Any]:
    used = usable(table)
    labels: dict[str, Counter[str]] = defaultdict(Counter)
    for row in dicts(used, "labels"):
        for head, label in row.items():
            labels[head][label] += 1
    # Totals are over all rows, left out or not, as the corpora's authors report them.
    totals: dict[str, float] = defaultdict(float)
    for row in dicts(table, "strengths"):
        for emotion, value in row.items():
            totals[emotion] += value
    relevant = Counter(emotion for row in values(used, "relevant") for emotion in row)
    return {
        "rows": table.num_rows,
        "usable": used.num_rows,
        "splits": dict(Counter(filter(None, values(used, "split")))),
        "left_out": left_out_counts(table),
        "labels": {head: dict(counts.most_common()) for head, counts in labels.items()},
        "emotions": {
            name: {"total": round(total, 6), "relevant": relevant[name]} for name, total in totals.items()
        },
    }
