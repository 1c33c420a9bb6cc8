"""Distributed training and batch labelling of emotion and hate speech."""

from __future__ import annotations

from os import PathLike
from typing import TYPE_CHECKING

from hsrnn_dist.errors import UserError

if TYPE_CHECKING:
    from hsrnn_dist.tasks.predictor import Predictor
    from hsrnn_dist.tasks.rewriter import Rewriter

__all__ = ["UserError", "load", "load_generator"]


def load(*models: str | PathLike[str], precision: str = "auto") -> Predictor:
    """Load model folders or Hugging Face classifiers: `load(model).predict(texts)`."""
    from hsrnn_dist.tasks.predictor import Predictor  # Imports torch, which `hsrnn --help` must not.

    return Predictor.load([str(model) for model in models], precision)


def load_generator(model: str | PathLike[str]) -> Rewriter:
    """Load a generator's model folder: `load_generator(model).rewrite(texts, to="Joy")`."""
    from hsrnn_dist.tasks.rewriter import Rewriter

    return Rewriter(str(model))
