"""Whether explanations point at the words that count: python -m benchmarks.explanations MODEL CORPUS"""

import math
import sys

import numpy as np

import hsrnn_dist
from hsrnn_dist.config.schema import Source
from hsrnn_dist.corpora.corpus import text_keys, usable
from hsrnn_dist.tasks.attribution import attention, occlusion
from hsrnn_dist.tasks.folder import Model
from hsrnn_dist.tasks.hsrnn import HsrnnTask
from hsrnn_dist.tasks.predictor import score_texts

TEXTS, REMOVED_SHARE = 40, 0.1


def removal_effects(model: Model, head: str, text: str, chance: np.random.Generator) -> np.ndarray:
    """How far the top score moves without the most weighted words, and without as many random ones."""
    if isinstance(model.task, HsrnnTask):
        sentences = attention(model, text)
        pieces = [part for words, _, _ in sentences for part in (*(f"{word} " for word in words), "\n")]
        weights = np.concatenate([np.append(own * weight, 0) for _, own, weight in sentences])
    else:
        pieces, effects = occlusion(model, text)
        weights = effects[head]
    words = np.flatnonzero([not piece.isspace() for piece in pieces])
    count = math.ceil(REMOVED_SHARE * len(words))
    removals = (), words[np.argsort(-weights[words])[:count]], chance.choice(words, count, replace=False)
    texts = ["".join(piece for n, piece in enumerate(pieces) if n not in gone) for gone in removals]
    whole, *shortened = score_texts(model, texts)[head]
    return np.abs(np.array(shortened) - whole)[:, whole.argmax()]


if __name__ == "__main__":
    (model,) = hsrnn_dist.load(sys.argv[1], precision="fp32").models
    table, chance = usable(model.task.read(Source(path=sys.argv[2]))), np.random.default_rng(0)
    texts = table.filter(np.isin(text_keys(table), model.seen("validation")))["text"].to_pylist()[:TEXTS]
    head = next(iter(model.task.heads))
    effects = np.array([removal_effects(model, head, text, chance) for text in texts])
    weighted, random = effects.mean(0)
    wins = (effects[:, 0] > effects[:, 1]).sum()
    print(f"{head}: {weighted:.3f} against {random:.3f} at random; larger in {wins} of {len(texts)} texts")
