"""Putting labelled pieces back in order, and committing each file once it is whole."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import chain

import pyarrow as pa

from hsrnn_dist.labelling.folder import LabelFolder
from hsrnn_dist.labelling.pieces import Piece, Work
from hsrnn_dist.labelling.record import Tally

PART_SECONDS = 10.0
"""A kill costs a large file about this much work."""
_PART_BYTES = 16 << 20
_COMMITS_AT_ONCE = 8


@dataclass
class _OpenFile:
    work: Work
    saved: int
    """Rows that are in parts."""
    reached: int
    """Rows that are in parts or in `ready`."""
    ready: list[pa.Table] = field(default_factory=list)
    ready_bytes: int = 0
    ready_since: float = 0.0
    early: dict[int, Piece] = field(default_factory=dict)

    def add(self, piece: Piece) -> bool:
        """Whether the file is now whole. A piece that comes twice is used once."""
        if piece.start >= self.reached:
            self.early[piece.start] = piece
        while next_piece := self.early.pop(self.reached, None):
            if not self.ready:
                self.ready_since = time.monotonic()
            self.ready.append(next_piece.rows)
            self.reached += len(next_piece.rows)
            self.ready_bytes += next_piece.rows.nbytes
            if next_piece.is_last:
                return True
        return False

    def part_is_due(self) -> bool:
        return bool(self.ready) and (
            self.ready_bytes > _PART_BYTES or time.monotonic() - self.ready_since >= PART_SECONDS
        )


class Writer:
    def __init__(self, works: Sequence[Work], folder: LabelFolder, schema: pa.Schema, tally: Tally) -> None:
        self.files = {
            work.version.source: _OpenFile(work, work.saved_rows, work.saved_rows) for work in works
        }
        self.folder, self.schema, self.tally = folder, schema, tally

    def works_left(self) -> list[Work]:
        """The unfinished files, each from its first row that has not arrived."""
        return [replace(file.work, saved_rows=file.reached) for file in self.files.values()]

    def write(self, pieces: Iterable[Piece]) -> None:
        """If `pieces` fails, what has arrived is kept for the next call."""
        commits: deque[Future[Tally]] = deque()
        # Threads, because a commit is mostly waiting for the disk or for S3.
        with ThreadPoolExecutor(_COMMITS_AT_ONCE) as pool:
            try:
                for piece in pieces:
                    if whole := self._take(piece):
                        commits.append(pool.submit(self._commit, whole))
                    while commits and (commits[0].done() or len(commits) > 4 * _COMMITS_AT_ONCE):
                        self.tally.add(commits.popleft().result())
            finally:
                for pending in commits:
                    self.tally.add(pending.result())
                for file in self.files.values():
                    file.early.clear()  # Other workers may cut the rest at other rows.
        self.tally.unreadable += [f"{source}: its rows did not all arrive" for source in self.files]
        self.files.clear()

    def _take(self, piece: Piece) -> _OpenFile | None:
        """Returns the piece's file if it is now whole."""
        if (file := self.files.get(piece.source)) is None:
            return None
        if piece.error:
            self.tally.unreadable.append(piece.error)
            del self.files[piece.source]
        elif file.add(piece):
            return self.files.pop(piece.source)
        elif file.part_is_due():
            self.folder.save_part(file.work.version, file.saved, pa.concat_tables(file.ready))
            file.saved, file.ready, file.ready_bytes = file.reached, [], 0
        return None

    def _commit(self, file: _OpenFile) -> Tally:
        counts, version = Tally(files_labelled=1, rows_resumed=file.work.saved_rows), file.work.version

        def tables() -> Iterator[pa.Table]:
            for table in chain(self.folder.read_parts(version, file.saved), [pa.concat_tables(file.ready)]):
                counts.count(table, self.schema)
                yield table

        self.folder.commit(version, tables(), self.schema)
        if file.saved:
            self.folder.drop_parts(version)
        return counts
