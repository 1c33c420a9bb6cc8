"""Text in, sentences of words out."""

from __future__ import annotations

import io
import logging
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import pyarrow as pa
import regex
import rjieba

from hsrnn_dist.addresses import located, not_found
from hsrnn_dist.config.schema import WordsConfig
from hsrnn_dist.corpora.formats.records import open_text
from hsrnn_dist.storage import Location
from hsrnn_dist.text.posts import prose_of
from hsrnn_dist.text.sentences import split_sentences

# Words and emoji; punctuation is filtered out. jieba's time grows with the square of a run's length.
_RUN = regex.compile(r"[\p{L}\p{N}][\p{L}\p{N}\p{M}]{0,199}(?:'[a-z]{1,2}\b)?|\p{Extended_Pictographic}")
_PIECE = regex.compile(r"(\p{Han}{1,200})|https?://[!-~]+|[@#]?[\w'’--\p{Han}]+|\s+|\X", regex.V1)
_HAN = regex.compile(r"\p{Han}")


@dataclass(frozen=True)
class Segmenter:
    dictionary: tuple[str, ...] = ()
    """Lines of jieba user dictionaries."""
    stop_words: frozenset[str] = frozenset()

    @classmethod
    def from_config(cls, config: WordsConfig) -> Segmenter:
        dictionary = tuple(line for path in config.user_dictionaries for line in _entries(path))
        return cls(dictionary, frozenset(_entries(config.stop_words) if config.stop_words else ()))

    def __call__(self, texts: Sequence[str]) -> pa.Array:
        return pa.array([self.sentences(text) for text in texts], pa.list_(pa.list_(pa.string())))

    def sentences(self, text: str) -> list[list[str]]:
        return [words for sentence in split_sentences(prose_of(text)) if (words := self.words(sentence))]

    def words(self, sentence: str) -> list[str]:
        cut = _jieba(self.dictionary) if self.dictionary else rjieba.cut
        words: list[str] = []
        for run in _RUN.findall(_normalise(sentence)):
            words += cut(run) if _HAN.search(run) else (run,)
        return [word for word in words if word not in self.stop_words] if self.stop_words else words


def verbatim_pieces(text: str) -> list[str]:
    """Words, marks and spaces, which joined are the text."""
    return [
        piece
        for match in _PIECE.finditer(text)
        for piece in (rjieba.cut(match[1]) if match[1] else match[:1])
    ]


def spaced_words(text: str) -> list[str]:
    """Words and marks, each with the space before it."""
    pieces = pairwise(["", *verbatim_pieces(text)])
    return [before * before.isspace() + piece for before, piece in pieces if not piece.isspace()]


@cache
def _jieba(dictionary: tuple[str, ...]) -> Callable[[str], list[str]]:
    """jieba itself, for user dictionaries. Without one, its Rust port gives the same cuts 9 times as fast."""
    import jieba

    jieba.setLogLevel(logging.ERROR)
    tokenizer = jieba.Tokenizer()
    tokenizer.load_userdict(io.StringIO("\n".join(dictionary)))
    return tokenizer.lcut


def _normalise(text: str) -> str:
    return unicodedata.normalize("NFKC", text).lower().replace("’", "'")


def _entries(path: str) -> list[str]:
    file = Location.of(located(path))
    if not file.info().is_file:
        raise not_found(path, "word list")
    with open_text(file) as stream:
        return [" ".join(_normalise(line).split()) for line in stream if line.strip()]
