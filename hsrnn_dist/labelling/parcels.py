"""Work and pieces as Ray Data rows. Read tasks import only this, so they start without torch."""

import pickle
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from hsrnn_dist.labelling.pieces import read_parcels
from hsrnn_dist.labelling.settings import Settings


def pack(content: Any) -> pa.Table:
    """One Ray Data row, which Ray can neither split nor reorder inside."""
    return pa.table({"content": pa.array([pickle.dumps(content)], pa.large_binary())})


def unpack(block: pa.Table) -> Iterator[Any]:
    return map(pickle.loads, block["content"].to_pylist())


def read_block(block: pa.Table, settings: Settings, size: int) -> Iterator[pa.Table]:
    for works in unpack(block):
        yield from map(pack, read_parcels(works, settings, size))
