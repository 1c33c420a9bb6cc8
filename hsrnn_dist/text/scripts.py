"""Which writing systems a text is in, to tell whether a model can read it."""

import re
from collections.abc import Sequence
from itertools import islice

import numpy as np
import pyarrow as pa
import regex

from hsrnn_dist.corpora.spool import values
from hsrnn_dist.text.posts import prose_of

_SPACED = [
    "Latin",
    "Cyrillic",
    "Greek",
    "Arabic",
    "Hebrew",
    "Hangul",
    "Devanagari",
    "Bengali",
    "Gujarati",
    "Gurmukhi",
    "Tamil",
    "Telugu",
    "Kannada",
    "Malayalam",
]
SCRIPTS = ["Han", "Japanese", "Thai", *_SPACED, "other"]

_RUN = regex.compile(
    r"(\p{Han}+)|([\p{Hiragana}\p{Katakana}]+)|(\p{Thai}+)|"
    + "".join(rf"(\p{{{script}}}+)|" for script in _SPACED)
    + r"(\p{L})"
)
# Scripts without spaces are counted by the character.
_WORDS_A_CHARACTER = {"Han": 0.6, "Japanese": 0.4, "Thai": 0.2, "other": 0.2}
_HAN, _JAPANESE, _LATIN = (SCRIPTS.index(script) for script in ("Han", "Japanese", "Latin"))
_ASCII_LETTER = re.compile("[A-Za-z]")

READABLE_SHARE = 1 / 3
"""A model reads a text if at least this share of its words is in the model's scripts."""


def script_shares(texts: Sequence[str]) -> np.ndarray:
    """[texts, SCRIPTS]: each script's share of the words. A text without letters has none."""
    words = np.zeros((len(texts), len(SCRIPTS)))
    for row, text in zip(words, map(prose_of, texts), strict=True):
        if text.isascii():
            row[_LATIN] = bool(_ASCII_LETTER.search(text))
            continue
        counts = [0.0] * len(SCRIPTS)
        for run in _RUN.finditer(text):
            index = run.lastindex - 1
            weight = _WORDS_A_CHARACTER.get(SCRIPTS[index])
            counts[index] += weight * len(run[0]) if weight else 1
        # Japanese is written with Han characters too. Chinese borrows a kana only now and then.
        if counts[_JAPANESE] > counts[_HAN] / 4:
            counts[_JAPANESE], counts[_HAN] = counts[_JAPANESE] + counts[_HAN], 0
        row[:] = counts
    return words / np.maximum(words.sum(1, keepdims=True), 1e-9)


def share_in(scripts: Sequence[str], shares: np.ndarray) -> np.ndarray:
    """[texts]: the sum of `script_shares` over these scripts."""
    return shares[:, np.isin(SCRIPTS, scripts)].sum(1)


def scripts_of_corpus(corpus: pa.Table) -> list[str]:
    """The scripts that lead in at least 5% of the texts."""
    shares = script_shares(list(islice(values(corpus, "text"), 0, None, max(1, len(corpus) // 2000))))
    return _common(shares, 0.05)


def scripts_of_vocabulary(tokens: Sequence[str]) -> list[str]:
    """What an outside model was trained on, judged by its tokenizer.

    English vocabularies hold a few foreign characters, and Chinese ones many English word pieces.
    """
    shares = script_shares(tokens)
    leading = _common(shares, 0.5)
    if leading and (leading != ["Latin"] or _common(shares, 0.88)):
        return leading
    return _common(shares, 0.005)


def _common(shares: np.ndarray, floor: float) -> list[str]:
    leaders = shares[shares.any(1)].argmax(1)
    counts = np.bincount(leaders, minlength=len(SCRIPTS))
    return [
        script
        for script, count in zip(SCRIPTS, counts, strict=True)
        if count and count >= floor * len(leaders)
    ]
