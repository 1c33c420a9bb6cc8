"""The labelling job's progress, by bytes of input."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

import pyarrow as pa
import pyarrow.parquet as pq

from hsrnn_dist.console import progress
from hsrnn_dist.labelling.pieces import Piece, Work


def with_progress(pieces: Iterable[Piece], works: Sequence[Work]) -> Iterator[Piece]:
    by_source = {work.version.source: work for work in works}
    expected_rows = cache(lambda source: _estimate_rows(by_source[source]))
    total = sum(work.size for work in works) or 1
    counted: Counter[str] = Counter()
    done, rows, first = 0, 0, None
    with progress("Labelling") as update:
        for piece in pieces:
            share = (
                1
                if piece.is_last or piece.error
                else min(1, (piece.start + len(piece.rows)) / expected_rows(piece.source))
            )
            gained = max(0, round(share * by_source[piece.source].size) - counted[piece.source])
            counted[piece.source] += gained
            done, rows = done + gained, rows + len(piece.rows)
            started, rows_at_start = first = first or (time.monotonic(), rows)
            update(
                done / total,
                f"{rows:,} rows, {(rows - rows_at_start) / max(1, time.monotonic() - started):,.0f} a second",
            )
            yield piece


def _estimate_rows(work: Work) -> float:
    """Exact for Parquet. Otherwise from the lines, or JSON objects, in the first megabyte."""
    file, name = work.file, work.file.name.lower()
    try:
        if name.endswith(".parquet"):
            return max(1, pq.read_metadata(file.path, filesystem=file.fs).num_rows)
        with file.fs.open_input_file(file.path) as raw:
            stream = pa.CompressedInputStream(raw, "gzip") if name.endswith(".gz") else raw
            head = stream.read(1 << 20)
            rows = head.count(b"{" if ".json" in name else b"\n")
            return max(1, rows * work.size / max(1, raw.tell()))
    except (OSError, pa.ArrowException):
        return float("inf")  # The reader reports the cause.
