"""Texts cut into words or subwords ahead of training. Ray's tasks run this, so it needs no torch."""

from collections.abc import Sequence
from typing import Protocol

import pyarrow as pa
import pyarrow.compute as pc

from hsrnn_dist.corpora.corpus import is_usable

PIECES = "pieces"
"""The column for what a `Cutter` made of each text."""


class Cutter(Protocol):
    """The slow part of encoding, which no training row shapes. Equal cutters give equal pieces."""

    def __call__(self, texts: Sequence[str]) -> pa.Array: ...


def cut_rows(rows: pa.Table, cutter: Cutter) -> pa.Table:
    texts = pc.if_else(is_usable(rows), rows["text"], "")
    return pa.table({"key": rows["key"], PIECES: cutter(texts.to_pylist())})
