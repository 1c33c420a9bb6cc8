"""Ranking the emotions that a document evokes."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Self

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn

from hsrnn_dist.addresses import located
from hsrnn_dist.config.schema import HsrnnConfig, Source
from hsrnn_dist.corpora.corpus import dicts, sampled
from hsrnn_dist.corpora.selection import emotions_of, read_ranked
from hsrnn_dist.corpora.splits import Splits
from hsrnn_dist.corpora.spool import values
from hsrnn_dist.metrics.ranking import best_threshold, correlations, ranking_metrics
from hsrnn_dist.models.bag_of_words import BagOfWords, Blend
from hsrnn_dist.models.comparisons import NETWORKS
from hsrnn_dist.models.ranking_losses import kl_loss, paper_loss, threshold_loss
from hsrnn_dist.tasks.base import Metrics, Scores, Tokens, TrainableTask, Workbench
from hsrnn_dist.text.glove import cooccurrences, train_glove
from hsrnn_dist.text.pieces import PIECES
from hsrnn_dist.text.scripts import scripts_of_corpus
from hsrnn_dist.text.vector_files import load_vectors
from hsrnn_dist.text.vocabulary import UNKNOWN, Vocabulary
from hsrnn_dist.text.words import Segmenter

HEAD = "reader_emotion"
_SENTENCE_END = -1
_PAPER_THRESHOLD = 0.1
_SAMPLE_BYTES = 16 << 20
"""GloVe and the bag of words are fitted in memory, so to a sample of this much text."""
_COLUMNS = {
    "pro_loss": "PL ↓",
    "hamming_loss": "HL ↓",
    "ranking_loss": "RL ↓",
    "one_error": "OE ↓",
    "average_precision": "AP ↑",
    "coverage": "Cov ↓",
    "example_f1": "F1 ↑",
    "micro_f1": "MiF1 ↑",
    "macro_f1": "MaF1 ↑",
    "top1_accuracy": "Top-1 ↑",
}


@dataclass
class HsrnnTask(TrainableTask):
    family = "hsrnn"
    headline = "average_precision"
    tokens_a_core = 2048

    config: HsrnnConfig
    heads: dict[str, list[str]]
    scripts: list[str]
    segmenter: Segmenter
    vocabulary: Vocabulary
    from_votes: bool
    threshold: float = _PAPER_THRESHOLD
    omega: Tensor | None = None
    """The emotions' correlations over the training rows. Only the loss reads it."""

    @classmethod
    def heads_of(cls, config: HsrnnConfig, splits: Splits) -> dict[str, list[str]]:
        return {HEAD: config.labels or emotions_of(splits.train)}

    @classmethod
    def cutter(cls, config: HsrnnConfig) -> Segmenter:
        return Segmenter.from_config(config.words)

    @classmethod
    def prepare(cls, config: HsrnnConfig, splits: Splits, bench: Workbench) -> tuple[Self, nn.Module]:
        train = splits.train
        segmenter = Segmenter.from_config(config.words)
        words = (word for document in documents(train, segmenter) for word in chain(*document))
        vocabulary = Vocabulary.count(
            words, config.words.min_count, config.words.max_vocabulary, "model.words.min_count"
        )
        heads = cls.heads_of(config, splits)
        task = cls(
            config, heads, scripts_of_corpus(train), segmenter, vocabulary, train["are_votes"][0].as_py()
        )
        if config.threshold != "learned":
            task.threshold = config.threshold
        task.omega = torch.from_numpy(correlations(shares_and_relevance(task.targets(train))[0])).float()

        network = task._network()
        if config.vectors.source != "random":
            bench.say(f"Preparing word vectors for {len(vocabulary):,} words")
            vectors = torch.from_numpy(task._vectors(splits, bench))
            # Centred and at unit scale, whatever the source, as the gates' initial weights expect.
            known = vectors.any(1)
            vectors[known] -= vectors[known].mean(0)
            network.embedding.weight.data = vectors / vectors[known].square().mean().sqrt().clamp(min=1e-6)
        network.embedding.requires_grad_(not config.vectors.freeze)
        model = task._blended(network)
        if isinstance(model, Blend):
            sample = sampled(splits.main_train, _SAMPLE_BYTES)
            inputs = task.collate([task._encode(document) for document in documents(sample, segmenter)])
            model.bag.fit(torch.from_numpy(shares_and_relevance(task.targets(sample))[0]), **inputs)
        return task, model

    @classmethod
    def columns(cls, metrics: Iterable[str]) -> dict[str, str]:
        return _COLUMNS

    def _vectors(self, splits: Splits, bench: Workbench) -> np.ndarray:
        settings = self.config.vectors
        if settings.source != "glove":
            return load_vectors(located(settings.source), self.vocabulary, settings.size)

        def glove() -> np.ndarray:
            sample = documents(sampled(splits.train, _SAMPLE_BYTES), self.segmenter)
            ids = [np.array(self.vocabulary.ids(chain(*sentences)), np.int32) for sentences in sample]
            counts = cooccurrences(ids, len(self.vocabulary), settings.window)
            return train_glove(counts, settings.size, settings.passes, bench.seed)

        return bench.remembered((splits.fingerprint, self.stored()[1], settings, bench.seed), glove)

    def build_model(self) -> nn.Module:
        return self._blended(self._network())

    def _blended(self, network: nn.Module) -> nn.Module:
        if not (share := self.config.bag_of_words):
            return network
        return Blend(network, BagOfWords(len(self.vocabulary), len(self.heads[HEAD])), share)

    def _network(self) -> Any:
        config = self.config
        sizes = len(self.vocabulary), config.vectors.size, config.hidden, len(self.heads[HEAD])
        return NETWORKS[config.method](*sizes, config.steps, config.window, config.dropout)

    def encode(self, texts: Sequence[str]) -> list[Tokens]:
        return [self._encode(self.segmenter.sentences(text)) for text in texts]

    def encode_pieces(self, pieces: pa.ChunkedArray) -> list[Tokens]:
        return [self._encode(document) for document in pieces.to_pylist()]

    def runs(self, document: list[list[str]]) -> list[list[str]]:
        """The sentences as the model reads them."""
        if self.config.words.plain_runs:
            document = [[word for word in chain(*document) if word in self.vocabulary.index]]
        limit = self.config.words.max_sentence_words
        return [words[start : start + limit] for words in document for start in range(0, len(words), limit)]

    def _encode(self, document: list[list[str]]) -> Tokens:
        tokens: list[int] = []
        for words in self.runs(document):
            tokens += [*self.vocabulary.ids(words), _SENTENCE_END]
        return np.array(tokens or [UNKNOWN, _SENTENCE_END], np.int32)

    def collate(self, rows: Sequence[Tokens]) -> dict[str, Tensor]:
        tokens = np.concatenate(rows).astype(np.int64)
        ends = tokens == _SENTENCE_END
        return {
            "words": torch.from_numpy(tokens[~ends]),
            "sentence_lengths": torch.from_numpy(np.diff(np.flatnonzero(ends), prepend=-1) - 1),
            "document_lengths": torch.tensor([np.count_nonzero(row == _SENTENCE_END) for row in rows]),
        }

    def scores(self, model: nn.Module, rows: Sequence[Tokens]) -> Scores:
        return {HEAD: self.logits(model, rows).softmax(1).numpy()}

    def read(self, source: Source) -> pa.Table:
        if not (source.votes or source.intensities):
            source = source.model_copy(
                update={"votes" if self.from_votes else "intensities": self.heads[HEAD]}
            )
        return read_ranked(source, self.heads[HEAD])

    def targets(self, table: pa.Table) -> np.ndarray:
        return ranking_targets(table, self.heads[HEAD])

    def truths(self, targets: np.ndarray) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        return {HEAD: shares_and_relevance(targets)}

    def loss_weights(self, targets: Tensor) -> Tensor:
        return targets.new_tensor([len(targets)])

    def loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        assert self.omega is not None
        shares, relevant = targets.chunk(2, 1)
        arguments = logits, shares, relevant.bool(), self.omega.to(logits.device)
        match self.config.loss:
            case "paper":
                losses = paper_loss(*arguments)
            case "threshold":
                losses = threshold_loss(*arguments, self.threshold)
            case "kl":
                losses = kl_loss(logits, shares)
        return losses.sum(0, keepdim=True)

    def tuned(self, scores: Scores, targets: np.ndarray) -> tuple[Self, Scores]:
        if self.config.threshold != "learned":
            return self, scores
        return replace(self, threshold=best_threshold(scores[HEAD], shares_and_relevance(targets)[1])), scores

    def measure(self, scores: Scores, targets: np.ndarray) -> Metrics:
        figures = ranking_metrics(scores[HEAD], *shares_and_relevance(targets), self.threshold)
        return {HEAD: {"rows": len(targets), **figures}}

    def stored(self) -> tuple[dict[str, Any], dict[str, str]]:
        words = {
            "vocabulary": self.vocabulary.words,
            "dictionary": self.segmenter.dictionary,
            "stop_words": sorted(self.segmenter.stop_words),
        }
        settings = {
            "config": self.config.model_dump(),
            "threshold": self.threshold,
            "from_votes": self.from_votes,
        }
        return settings, {"words.json": json.dumps(words, ensure_ascii=False)}

    @classmethod
    def restore(cls, card: dict[str, Any], read_file: Callable[[str], str]) -> Self:
        words = json.loads(read_file("words.json"))
        return cls(
            HsrnnConfig(**card["config"]),
            card["heads"],
            card["scripts"],
            Segmenter(tuple(words["dictionary"]), frozenset(words["stop_words"])),
            Vocabulary(words["vocabulary"]),
            card["from_votes"],
            card["threshold"],
        )


def documents(table: pa.Table, segmenter: Segmenter) -> Iterator[list[list[str]]]:
    if PIECES in table.column_names:
        return values(table, PIECES)
    return map(segmenter.sentences, values(table, "text"))


def shares_and_relevance(targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    shares, relevant = np.split(targets, 2, 1)
    return shares, relevant > 0


def ranking_targets(table: pa.Table, emotions: Sequence[str]) -> np.ndarray:
    """Each emotion's share, then whether each is relevant."""

    def target(strengths: dict[str, float], relevant: list[str]) -> list[float]:
        total = sum(strengths.values())
        return [strengths.get(name, 0) / total for name in emotions] + [name in relevant for name in emotions]

    rows = map(target, dicts(table, "strengths"), values(table, "relevant"))
    return np.fromiter(rows, (np.float32, 2 * len(emotions)), len(table))
