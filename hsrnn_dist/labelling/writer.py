"""Putting labelled pieces back in order, and committing each file once it is whole."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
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


def write_pieces(
    pieces: Iterable[Piece], works: Sequence[Work], folder: LabelFolder, schema: pa.Schema, tally: Tally
) -> None:
    files = {work.version.source: _OpenFile(work, work.saved_rows, work.saved_rows) for work in works}
    commits: deque[Future[Tally]] = deque()

    def commit(file: _OpenFile) -> Tally:
        counts = Tally(files_labelled=1, rows_resumed=file.work.saved_rows)

        def tables() -> Iterator[pa.Table]:
            for table in chain(
                folder.read_parts(file.work.version, file.saved), [pa.concat_tables(file.ready)]
            ):
                counts.count(table, schema)
                yield table

        folder.commit(file.work.version, tables(), schema)
        if file.saved:
            folder.drop_parts(file.work.version)
        return counts

    # Threads, because a commit is mostly waiting for the disk or for S3.
    with ThreadPoolExecutor(_COMMITS_AT_ONCE) as pool:
        for piece in pieces:
            if (file := files.get(piece.source)) is None:
                continue
            if piece.error:
                tally.unreadable.append(piece.error)
                del files[piece.source]
            elif file.add(piece):
                commits.append(pool.submit(commit, files.pop(piece.source)))
            elif file.part_is_due():
                folder.save_part(file.work.version, file.saved, pa.concat_tables(file.ready))
                file.saved, file.ready, file.ready_bytes = file.reached, [], 0
            while commits and (commits[0].done() or len(commits) > 4 * _COMMITS_AT_ONCE):
                tally.add(commits.popleft().result())
        for pending in commits:
            tally.add(pending.result())
    tally.unreadable += [f"{source}: its rows did not all arrive" for source in files]
