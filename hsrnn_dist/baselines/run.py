"""Fitting and scoring one method on one fold."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge

from hsrnn_dist.baselines import multi_label, ranking
from hsrnn_dist.baselines.base import Examples, Method
from hsrnn_dist.config.schema import Config, HsrnnConfig
from hsrnn_dist.corpora.splits import Splits
from hsrnn_dist.errors import UserError
from hsrnn_dist.metrics.ranking import ranking_metrics
from hsrnn_dist.tasks.hsrnn import HEAD, HsrnnTask, documents, ranking_targets, shares_and_relevance

METHODS: dict[str, Method] = {
    method.__name__: method
    for method in (
        *(ranking.prior, ranking.ridge, ranking.edl, ranking.emodetect, ranking.rer, ranking.inn_rer),
        *(multi_label.bp_mll, multi_label.ml_knn, multi_label.ml_rbf, multi_label.ecc),
        *(multi_label.lift, multi_label.mlloc, multi_label.rank_svm),
    )
}


@dataclass(frozen=True)
class Fold:
    """TF-IDF features and labels, which all methods share."""

    train: Examples
    validation: Examples
    test: Examples | None
    train_seconds: float
    test_seconds: float
    """What the features took."""


def fold_of(config: Config, splits: Splits) -> Fold:
    model, started = config.model, time.perf_counter()
    assert isinstance(model, HsrnnConfig)
    emotions, segmenter = HsrnnTask.heads_of(model, splits)[HEAD], HsrnnTask.cutter(model)

    def examples(table: pa.Table, features: Callable[[Any], Any]) -> Examples:
        x = features(list(chain(*document)) for document in documents(table, segmenter))
        return Examples(x, *shares_and_relevance(ranking_targets(table, emotions)))

    tfidf = TfidfVectorizer(analyzer=iter, sublinear_tf=True, min_df=2, dtype=np.float32)
    try:
        train = examples(splits.main_train, tfidf.fit_transform)
    except ValueError as error:
        raise UserError("no word is in two training texts, so there are no TF-IDF features") from error
    validation, fitted = examples(splits.validation, tfidf.transform), time.perf_counter()
    test = examples(splits.test, tfidf.transform) if config.data.score_test and len(splits.test) else None
    return Fold(train, validation, test, fitted - started, time.perf_counter() - fitted)


def run_baseline(config: Config, fold: Fold) -> dict[str, Any]:
    """The trial's metrics, in the form of a training run of one epoch."""
    model, started = config.model, time.perf_counter() - fold.train_seconds
    assert isinstance(model, HsrnnConfig) and model.setting
    torch.manual_seed(config.seed)
    scorer = METHODS[model.method](replace(fold.train, seed=config.seed), model.setting)
    scores = scorer(fold.validation.x)
    cut = least_squares_cut(scores, fold.validation.relevant)

    def figures(scores: np.ndarray, own: Examples) -> dict[str, dict[str, float]]:
        return {
            HEAD: {"rows": len(scores), **ranking_metrics(scores - cut(scores), own.shares, own.relevant, 0)}
        }

    validation = figures(scores, fold.validation)
    epoch = {"epoch": 1, "step": 0, "seconds": time.perf_counter() - started, "validation": validation}
    epoch["score"] = validation[HEAD][HsrnnTask.headline]
    metrics: dict[str, Any] = {"validation": validation, "history": [epoch], "judged_heads": [HEAD]}
    if fold.test:
        started = time.perf_counter() - fold.test_seconds
        scores = scorer(fold.test.x)
        metrics |= {"test_seconds": time.perf_counter() - started, "test": figures(scores, fold.test)}
    return metrics


def least_squares_cut(scores: np.ndarray, relevant: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Each row's best threshold, regressed on its scores. The result gives [rows, 1]."""
    ordered = np.sort(scores, 1).astype(np.float64)
    step = np.ptp(ordered, axis=1, keepdims=True) / scores.shape[1] + 1e-6
    cuts = np.hstack([ordered[:, :1] - step, (ordered[:, 1:] + ordered[:, :-1]) / 2, ordered[:, -1:] + step])
    errors = ((scores[:, None, :] > cuts[:, :, None]) != relevant[:, None, :]).sum(2)
    clearance = np.abs(scores[:, None, :] - cuts[:, :, None]).min(2)
    best = cuts[np.arange(len(cuts)), np.lexsort((-clearance, errors))[:, 0]]
    # A little shrinkage, because scores that sum to 1 are collinear.
    line = Ridge(1e-2 * scores.var(dtype=np.float64) + 1e-12).fit(scores.astype(np.float64), best)
    return lambda rows: line.predict(rows.astype(np.float64))[:, None]
