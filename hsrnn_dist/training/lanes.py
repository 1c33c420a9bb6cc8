"""Which rows make up each step, the same on any number of workers.

A stream's rows are sorted by length and dealt into `batch_size` lanes. A step takes the next row of every
lane, and worker r holds lanes r, r + workers, and so on. So each worker keeps one fixed shard, takes an
equal part of each step, and knows the number of steps without asking the others.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice

import numpy as np


def deal(lengths: np.ndarray, seed: int) -> np.ndarray:
    """Each row's seat. Seat s is in lane s % batch_size."""
    # Ties are broken at random, or a file sorted by label would give batches of one label.
    order = np.lexsort((np.random.default_rng(seed).random(len(lengths)), lengths))
    return np.argsort(order)


def worker_of(seats: np.ndarray, batch_size: int, workers: int) -> np.ndarray:
    return seats % batch_size % workers


@dataclass(frozen=True)
class Schedule:
    stream_sizes: Sequence[int]
    """Rows in the main stream, then in each auxiliary one."""
    batch_size: int
    length_groups: int
    seed: int

    @property
    def steps_per_epoch(self) -> int:
        return self._depth(0) * len(self.stream_sizes)

    def epoch(self, number: int) -> Iterator[tuple[int, np.ndarray]]:
        """The stream and the seats of each step of an epoch."""
        depth = self._depth(0)
        streams = [
            islice(self._steps(stream, number * depth), depth) for stream in range(len(self.stream_sizes))
        ]
        for turn in zip(*streams, strict=True):
            yield from enumerate(turn)

    def _depth(self, stream: int) -> int:
        return -(-self.stream_sizes[stream] // self.batch_size)

    def _steps(self, stream: int, start: int) -> Iterator[np.ndarray]:
        """The seats of each step from `start` on, reshuffled at every pass."""
        depth, size = self._depth(stream), self.stream_sizes[stream]
        first_pass, skipped = divmod(start, depth)
        for number in count(first_pass):
            random = np.random.default_rng([self.seed, stream, number])
            seats = np.arange(depth * self.batch_size).reshape(depth, -1)
            bands = [random.permuted(band, axis=0) for band in np.array_split(seats, self.length_groups)]
            for step in random.permutation(np.concatenate(bands))[skipped:]:
                yield step[step < size]
            skipped = 0
