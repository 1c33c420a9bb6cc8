"""python -m benchmarks.transfer GENERATOR EXPORT [validation|test]

How often a separate classifier gives a rewrite its target emotion, and how much of the sentence is left.
The export must be of Ren-CECps's sentences, whose own labels train that classifier.
"""

import sys
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
from sacrebleu import corpus_bleu
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import hsrnn_dist
from hsrnn_dist.config.schema import CONTROL_HEAD, Source
from hsrnn_dist.corpora.catalog import read_corpus
from hsrnn_dist.corpora.corpus import dicts, in_split, text_keys
from hsrnn_dist.text.words import spaced_words

_EXAMPLES = 3


def words(text: str) -> list[str]:
    return [word.strip() for word in spaced_words(text)]


def judge_for(held_out: pa.Table, labels: Sequence[str]) -> tuple[Callable[[list[str]], np.ndarray], float]:
    """Trained on the other posts' sentences that have just one of the labels. Also its held-out accuracy."""
    corpus = read_corpus(Source(path="ren_cecps_sentences"))
    has = np.array([[row[label] > 0 for label in labels] for row in dicts(corpus, "strengths")])
    texts, truth = np.array(corpus["text"].to_pylist(), object), np.array(labels)[has.argmax(1)]
    posts = text_keys(corpus)
    unseen = np.isin(posts, posts[np.isin(corpus["id"].to_pylist(), held_out["id"].to_pylist())])
    train, test = ((has.sum(1) == 1) & own for own in (~unseen, unseen))
    judge = make_pipeline(
        TfidfVectorizer(analyzer=words, sublinear_tf=True), LogisticRegression(C=3, class_weight="balanced")
    ).fit(texts[train], truth[train])
    return judge.predict, judge.score(texts[test], truth[test])


def bleu(rewrites: Sequence[str], texts: Sequence[str]) -> float:
    """Over words. Over characters, as is usual for Chinese, it would be higher."""
    given, wanted = ([" ".join(words(text)) for text in own] for own in (rewrites, texts))
    return corpus_bleu(given, [wanted], tokenize="none", force=True).score


def main(model: str, export: str, split: str = "test") -> None:
    generator, rows = hsrnn_dist.load_generator(model), read_corpus(Source(path=export))
    rows = rows.filter(in_split(rows, split))
    judge, accuracy = judge_for(rows, generator.labels)
    print(f"The judge is right on {accuracy:.1%} of the held-out posts' sentences")
    texts, rewrites, targets = [], [], []
    for label, target in zip(generator.labels, reversed(generator.labels), strict=True):
        own = rows["text"].filter([row[CONTROL_HEAD] == label for row in dicts(rows, "labels")]).to_pylist()
        rewritten = generator.rewrite(own, target)
        print(f"{label} to {target}: {np.mean(judge(rewritten) == target):.1%} of {len(own)}")
        for text, rewrite in list(zip(own, rewritten, strict=True))[:_EXAMPLES]:
            print(f"  {text}\n  → {rewrite}")
        texts, rewrites, targets = texts + own, rewrites + rewritten, targets + [target] * len(own)
    for name, given in (("Generator", rewrites), ("Copying", texts)):
        print(f"{name}: {np.mean(judge(given) == targets):.1%} on target, BLEU {bleu(given, texts):.1f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
