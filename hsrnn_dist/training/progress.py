"""How far a run has come. The best epoch and early stopping follow from its history."""

import math
from dataclasses import dataclass, field
from typing import Any

from hsrnn_dist.config.schema import TrainConfig


@dataclass
class Progress:
    step: int = 0
    loss_sum: float = 0.0
    seconds: float = 0.0
    """Both for the epoch under way."""
    history: list[dict[str, Any]] = field(default_factory=list)
    """Each finished epoch's number, loss, seconds, score, validation figures and precision."""

    @property
    def best_epoch(self) -> int | None:
        return max(self.history, key=lambda epoch: epoch["score"])["epoch"] if self.history else None

    def is_over(self, settings: TrainConfig) -> bool:
        score_to_beat, stale_epochs = -math.inf, 0
        for epoch in self.history:
            if epoch["score"] > score_to_beat:
                score_to_beat, stale_epochs = epoch["score"] + settings.min_delta, 0
            else:
                stale_epochs += 1
        return len(self.history) >= settings.epochs or stale_epochs >= settings.patience
