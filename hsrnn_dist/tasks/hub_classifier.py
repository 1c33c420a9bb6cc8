"""Any Hugging Face sequence classifier, as a model with one head."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import nn

from hsrnn_dist.errors import UserError
from hsrnn_dist.models.bert_mtl import SequenceClassifier
from hsrnn_dist.tasks.base import Scores, Tokens
from hsrnn_dist.tasks.classifier import ClassifierTask, from_hub, token_limit
from hsrnn_dist.text.scripts import scripts_of_vocabulary
from hsrnn_dist.text.subwords import Subwords

NO_LABEL = "none"
_HARM = re.compile(
    "tox|hate|offen|abus|insult|obscen|threat|profan|harass|unsafe|nsfw|spam|^hof$", re.IGNORECASE
)
_DENIAL = re.compile("no|neither", re.IGNORECASE)
# One abusive sentence is drowned out in a longer window.
_HARM_WINDOW = 128


@dataclass
class HubClassifierTask(ClassifierTask):
    heads: dict[str, list[str]]
    scripts: list[str]
    subwords: Subwords
    independent: bool
    """Each label has its own probability."""
    harmful: list[int]
    """The labels that name abuse."""

    def encode(self, texts: Sequence[str]) -> list[Tokens]:
        return self.subwords.encode(texts)

    def scores(self, model: nn.Module, rows: Sequence[Tokens]) -> Scores:
        (head,) = self.heads
        windows = self.windows(model, rows)
        if self.independent:
            return {head: np.maximum.reduceat(windows.logits.sigmoid().numpy(), windows.starts)}
        scores = windows.logits.softmax(1).numpy()
        return {
            head: scores[windows.worst(scores[:, self.harmful].sum(1))]
            if self.harmful
            else windows.mean(scores)
        }

    def top_labels(self, head: str, scores: np.ndarray) -> np.ndarray:
        labels = super().top_labels(head, scores)
        return np.where(scores.max(1) < 0.5, NO_LABEL, labels) if self.independent else labels


def load_hub_classifier(name: str) -> tuple[HubClassifierTask, nn.Module, str]:
    """The task, the model, and a hash of their content."""
    from transformers import AutoModelForSequenceClassification

    (classifier, report), tokenizer = from_hub(
        name, AutoModelForSequenceClassification.from_pretrained, output_loading_info=True
    )
    config = classifier.config
    if report["missing_keys"] or config.problem_type == "regression":
        raise UserError(f"'{name}' is not a trained sequence classifier")
    labels = [str(config.id2label[index]) for index in range(config.num_labels)]
    harmful = [
        index for index, label in enumerate(labels) if _HARM.search(label) and not _DENIAL.match(label)
    ]
    backend = tokenizer.backend_tokenizer
    sample = range(0, len(tokenizer), max(1, len(tokenizer) // 5000))
    task = HubClassifierTask(
        heads={re.sub(r"\W+", "_", Path(name).resolve().name).lower(): labels},
        scripts=scripts_of_vocabulary(backend.decode_batch([[token] for token in sample])),
        subwords=Subwords(backend, min(token_limit(config), _HARM_WINDOW if harmful else 512)),
        independent=config.problem_type == "multi_label_classification" or len(labels) == 1,
        harmful=harmful,
    )
    digest = hashlib.sha256(
        repr((task.heads, task.independent, sorted(backend.get_vocab().items()))).encode()
    )
    for _, tensor in sorted(classifier.state_dict().items()):
        digest.update(tensor.contiguous().view(-1).view(torch.uint8).numpy().data)
    return task, SequenceClassifier(classifier), digest.hexdigest()
