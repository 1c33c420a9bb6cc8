"""Hate speech, its type and emotion, from one encoder."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
import torch
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors
from torch import Tensor, nn

from hsrnn_dist.addresses import located
from hsrnn_dist.config.schema import BertMtlConfig
from hsrnn_dist.corpora.corpus import dicts
from hsrnn_dist.corpora.splits import Splits
from hsrnn_dist.corpora.spool import values
from hsrnn_dist.errors import UserError
from hsrnn_dist.metrics.calibration import Calibration, fit_calibration
from hsrnn_dist.models.bert_mtl import BertMTL
from hsrnn_dist.models.encoders import runs_packed
from hsrnn_dist.models.int8 import quantised
from hsrnn_dist.tasks.base import Metrics, Scores, Tokens, TrainableTask, Workbench
from hsrnn_dist.tasks.classifier import (
    ClassifierTask,
    from_hub,
    hub_tokenizer,
    token_limit,
)
from hsrnn_dist.text.posts import clean_post
from hsrnn_dist.text.scripts import scripts_of_corpus
from hsrnn_dist.text.subwords import SubwordCutter, Subwords


@dataclass
class BertMtlTask(ClassifierTask, TrainableTask):
    family = "bert_mtl"
    headline = "macro_f1"

    config: BertMtlConfig
    heads: dict[str, list[str]]
    scripts: list[str]
    subwords: Subwords
    encoder_config: dict[str, Any]
    calibration: dict[str, Calibration] = field(default_factory=dict)
    class_weights: Tensor | None = None
    """[1, labels of all heads]. Only training reads them."""

    @classmethod
    def heads_of(cls, config: BertMtlConfig, splits: Splits) -> dict[str, list[str]]:
        return _heads_in_use(config, splits.train, splits.validation)

    @classmethod
    def cutter(cls, config: BertMtlConfig) -> SubwordCutter | None:
        if config.encoder == "scratch":  # Its tokenizer comes from the training rows.
            return None
        return SubwordCutter(
            hub_tokenizer(located(config.encoder)).backend_tokenizer.to_str(), config.clean_posts
        )

    @classmethod
    def prepare(cls, config: BertMtlConfig, splits: Splits, bench: Workbench) -> tuple[Self, nn.Module]:
        train = splits.train
        heads = cls.heads_of(config, splits)
        if unused := [head for head in config.heads if head not in heads]:
            bench.say(f"No training row has a label for {' or '.join(unused)}, so the model will not give it")
        if config.encoder == "scratch":
            encoder, tokenizer = _scratch_encoder(config, map(clean_post, values(train, "text")))
        else:
            from transformers import AutoModel

            encoder, wrapper = from_hub(located(config.encoder), AutoModel.from_pretrained)
            tokenizer = wrapper.backend_tokenizer
            if encoder.config.is_encoder_decoder:
                raise UserError(
                    f"'{config.encoder}' is an encoder-decoder model; model.encoder needs an encoder"
                )
        if config.max_tokens > (limit := token_limit(encoder.config)):
            raise UserError(
                f"model.max_tokens is {config.max_tokens}, but '{config.encoder}' reads at most {limit}"
            )

        encoder_config = json.loads(encoder.config.to_json_string(use_diff=False))
        task = cls(
            config, heads, scripts_of_corpus(train), Subwords(tokenizer, config.max_tokens), encoder_config
        )
        counts = task.by_head(task.targets(train).sum(0, np.float64, keepdims=True)).values()
        weights = [
            own.sum() / (own.size * np.maximum(own, 1)) if config.class_weights else np.ones_like(own)
            for own in counts
        ]
        task.class_weights = torch.from_numpy(np.hstack(weights)).float()
        return task, task._around(encoder)

    def build_model(self) -> nn.Module:
        from transformers import AutoConfig, AutoModel
        from transformers.initialization import no_init_weights

        with no_init_weights():
            return self._around(AutoModel.from_config(AutoConfig.for_model(**self.encoder_config)))

    def _around(self, encoder: Any) -> nn.Module:
        return BertMTL(encoder, sum(map(len, self.heads.values())), self.config.dropout)

    def encode(self, texts: Sequence[str]) -> list[Tokens]:
        return self.subwords.encode(texts, self.config.clean_posts)

    def scores(self, model: nn.Module, rows: Sequence[Tokens]) -> Scores:
        """Abuse anywhere counts, so the hate heads take a text's worst window. Others take the mean."""
        windows = self.windows(model, rows)
        logits = self.by_head(windows.logits)
        scores = self._consistent(logits)
        worst = {
            head: windows.worst(1 - logits[head].softmax(1).numpy()[:, index])
            for head, index in self._harmless.items()
        }
        if self._has_both:
            worst["hate_type"] = worst["hate"]
        return self._calibrated(
            {head: own[worst[head]] if head in worst else windows.mean(own) for head, own in scores.items()}
        )

    @property
    def _harmless(self) -> dict[str, int]:
        """Each hate head's number for the label that means no abuse."""
        return {
            head: self.heads[head].index(label)
            for head, label in self.config.harmless.items()
            if label in self.heads.get(head, ())
        }

    @property
    def _has_both(self) -> bool:
        return {"hate", "hate_type"} <= self._harmless.keys()

    def _consistent(self, logits: dict[str, Tensor]) -> Scores:
        scores = {head: own.softmax(1).numpy() for head, own in logits.items()}
        if self._has_both:
            scores["hate"], scores["hate_type"] = reconcile(
                logits["hate"], logits["hate_type"], self._harmless["hate"], self._harmless["hate_type"]
            )
        return scores

    def _calibrated(self, scores: Scores) -> Scores:
        if not self.calibration:
            return scores
        unchanged = Calibration(1, [0])
        logits = {head: self.calibration.get(head, unchanged).logits(own) for head, own in scores.items()}
        return self._consistent({head: torch.from_numpy(own) for head, own in logits.items()})

    def tuned(self, scores: Scores, targets: np.ndarray) -> tuple[Self, Scores]:
        assert self.class_weights is not None
        weights, calibration = self.by_head(self.class_weights.numpy()), {}
        for head, truth in self.by_head(targets).items():
            # Beside `hate`, the scores of `hate_type` only rank the kinds of abuse.
            if self.config.calibrate and not (head == "hate_type" and self._has_both):
                known = truth.any(1)
                calibration[head] = fit_calibration(scores[head][known], truth[known], weights[head][0])
        task = replace(self, calibration=calibration)
        return task, task._calibrated(scores)

    def measure(self, scores: Scores, targets: np.ndarray) -> Metrics:
        metrics, truth = super().measure(scores, targets), self.by_head(targets)
        for head in metrics.keys() & self._harmless.keys():
            labels = scores[head][truth[head].any(1)].argmax(1)
            metrics[head]["flagged"] = float(np.mean(labels != self._harmless[head]))
        return metrics

    @classmethod
    def columns(cls, metrics: Iterable[str]) -> dict[str, str]:
        by_label = {name: f"F1 {name[3:]}" for name in metrics if name.startswith("f1_")}
        return by_label | {cls.headline: "Macro F1"}

    def truths(self, targets: np.ndarray) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        return {head: (own, own > 0) for head, own in self.by_head(targets).items()}

    def loss_weights(self, targets: Tensor) -> Tensor:
        return self._weighted_sums(targets)

    def loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        log_scores = torch.cat([own.log_softmax(1) for own in self.by_head(logits).values()], 1)
        return self._weighted_sums(-targets * log_scores)

    def _weighted_sums(self, terms: Tensor) -> Tensor:
        """[rows, labels] → [heads]"""
        assert self.class_weights is not None
        return torch.stack([own.sum() for own in self.by_head(terms * self.class_weights.to(terms)).values()])

    def int8_weights(self, model: nn.Module, rows: Sequence[Tokens]) -> dict[str, Tensor] | None:
        if not runs_packed(model.encoder):
            return None
        return quantised(model.encoder, lambda: self.logits(model, rows))

    def stored(self) -> tuple[dict[str, Any], dict[str, str]]:
        settings = {
            "config": self.config.model_dump(),
            "encoder_config": self.encoder_config,
            "calibration": {head: asdict(own) for head, own in self.calibration.items()},
        }
        return settings, {"tokenizer.json": self.subwords.tokenizer.to_str()}

    @classmethod
    def restore(cls, card: dict[str, Any], read_file: Callable[[str], str]) -> Self:
        config = BertMtlConfig(**card["config"])
        subwords = Subwords(Tokenizer.from_str(read_file("tokenizer.json")), config.max_tokens)
        calibration = {head: Calibration(**own) for head, own in card.get("calibration", {}).items()}
        return cls(config, card["heads"], card["scripts"], subwords, card["encoder_config"], calibration)


def reconcile(hate: Tensor, hate_type: Tensor, not_hate: int, no_type: int) -> tuple[np.ndarray, np.ndarray]:
    """Scores from two heads' logits, such that NONE leads `hate_type` exactly when NOT leads `hate`.

    `hate` decides whether there is abuse, and `hate_type` which kind.
    """
    margin = hate[:, not_hate] - hate[:, 1 - not_hate]
    # Away from zero, so that rounding cannot break a tie one way in each head.
    margin = margin.abs().clamp(min=1e-3).copysign(margin)
    coarse, fine = torch.zeros_like(hate), hate_type.clone()
    coarse[:, not_hate] = margin
    fine[:, no_type] = -torch.inf
    fine -= fine.amax(1, keepdim=True)
    fine[:, no_type] = margin
    return coarse.softmax(1).numpy(), fine.softmax(1).numpy()


def _heads_in_use(config: BertMtlConfig, train: pa.Table, validation: pa.Table) -> dict[str, list[str]]:
    trained = {pair for row in dicts(train, "labels") for pair in row.items()}
    used = (
        trained
        | {pair for row in dicts(validation, "labels") for pair in row.items()}
        | config.harmless.items()
    )
    heads = {}
    for head, labels in config.heads.items():
        if seen := [label for label in labels if (head, label) in trained]:
            heads[head] = [label for label in labels if (head, label) in used]
            if len(seen) == 1:
                raise UserError(
                    f"every training row has the {head} label '{seen[0]}'; a head needs two or more"
                )
    return heads


def _scratch_encoder(config: BertMtlConfig, texts: Iterable[str]) -> tuple[Any, Tokenizer]:
    from transformers import BertConfig, BertModel

    normalizer, splitter = normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer()
    counts = Counter(
        word for text in texts for word, _ in splitter.pre_tokenize_str(normalizer.normalize_str(text))
    )
    # Words seen once stay unknown, so that [UNK] is trained too.
    words = [
        "[PAD]",
        "[UNK]",
        "[CLS]",
        "[SEP]",
        *sorted(word for word, n in counts.most_common(30_000) if n > 1),
    ]
    tokenizer = Tokenizer(models.WordLevel({word: index for index, word in enumerate(words)}, "[UNK]"))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizer, splitter
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    size = config.scratch
    encoder_config = BertConfig(
        vocab_size=len(words),
        hidden_size=size.hidden,
        num_hidden_layers=size.layers,
        num_attention_heads=size.hidden // 16,
        intermediate_size=4 * size.hidden,
        max_position_embeddings=8 * -(-config.max_tokens // 8),
        hidden_dropout_prob=size.dropout,
        attention_probs_dropout_prob=size.dropout,
    )
    return BertModel(encoder_config), tokenizer
