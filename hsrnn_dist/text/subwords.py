"""Text in, a transformer's tokens out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from tokenizers import Tokenizer

from hsrnn_dist.text.posts import clean_post


class Subwords:
    """A tokenizer, and the special tokens that go round each window of its output."""

    def __init__(self, tokenizer: Tokenizer, max_tokens: int) -> None:
        tokenizer.no_padding()
        tokenizer.no_truncation()
        self.tokenizer = tokenizer
        example = tokenizer.encode("a")
        inner = [index for index, sequence in enumerate(example.sequence_ids) if sequence is not None]
        self.before = np.array(example.ids[: inner[0]], np.int32)
        self.after = np.array(example.ids[inner[-1] + 1 :], np.int32)
        self.room = max_tokens - len(self.before) - len(self.after)

    def encode(self, texts: Sequence[str], clean_posts: bool = False) -> list[np.ndarray]:
        texts = [clean_post(text) for text in texts] if clean_posts else list(texts)
        self.tokenizer.encode_special_tokens = True  # "[SEP]" in a user's text is text.
        encodings = self.tokenizer.encode_batch_fast(texts, add_special_tokens=False)
        return [np.array(encoding.ids, np.int32) for encoding in encodings]

    def windows(self, tokens: np.ndarray) -> list[np.ndarray]:
        """Windows that overlap by a quarter, so that a phrase cut by one is whole in the next."""
        overlap = self.room // 4
        starts = range(0, max(1, len(tokens) - overlap), self.room - overlap)
        return [tokens[start : start + self.room] for start in starts]

    def framed(self, tokens: np.ndarray) -> np.ndarray:
        return np.concatenate([self.before, tokens[: self.room], self.after])


@dataclass(frozen=True)
class SubwordCutter:
    tokenizer_json: str
    clean_posts: bool

    def __call__(self, texts: Sequence[str]) -> pa.Array:
        subwords = Subwords(Tokenizer.from_str(self.tokenizer_json), max_tokens=0)
        return pa.array(subwords.encode(texts, self.clean_posts), pa.list_(pa.int32()))
