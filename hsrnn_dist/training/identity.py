"""What must be unchanged for a run to resume."""

import hashlib
import json
from typing import Any

from hsrnn_dist.config.loading import dotted
from hsrnn_dist.corpora.splits import Splits
from hsrnn_dist.training.plan import Plan

UNRECORDED = {"model.bag_of_words": 0}
"""What runs and sweeps had before these were settings."""


def identity_of(plan: Plan, splits: Splits) -> dict[str, Any]:
    """Data counts by content, so it may move. How the work is divided and saved may change."""
    settings = plan.config.model_dump(mode="json", include={"seed", "model", "train"})
    del settings["train"]["accumulation"]
    text_files = json.dumps(plan.task.stored()[1], sort_keys=True)
    return {
        "data fingerprint": splits.fingerprint,
        **dict(dotted(settings)),
        "vocabulary": hashlib.sha256(text_files.encode()).hexdigest()[:16],
        "list of heads": [[head, labels] for head, labels in plan.task.heads.items()],
    }
