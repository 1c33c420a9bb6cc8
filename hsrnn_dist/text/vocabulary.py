"""Words to ids."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence

from hsrnn_dist.errors import UserError

UNKNOWN = 0


class Vocabulary:
    def __init__(self, words: Sequence[str]) -> None:
        self.words = list(words)
        self.index = {word: position for position, word in enumerate(words)}

    @classmethod
    def count(cls, words: Iterable[str], min_count: int, max_size: int, key: str) -> Vocabulary:
        """`key` is the setting that `min_count` comes from."""
        ranked = sorted(Counter(words).items(), key=lambda item: (-item[1], item[0]))
        if not ranked or ranked[0][1] < min_count:
            raise UserError(f"no word occurs {min_count} times; lower {key}")
        return cls(["<unk>", *(word for word, count in ranked[:max_size] if count >= min_count)])

    def __len__(self) -> int:
        return len(self.words)

    def ids(self, words: Iterable[str]) -> list[int]:
        return [self.index.get(word, UNKNOWN) for word in words]
