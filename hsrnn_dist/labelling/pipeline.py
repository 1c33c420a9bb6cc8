"""The Ray Data job: read tasks feed scoring actors. Neither writes anything, so Ray may retry them freely."""

import hashlib
import uuid
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import Any

import pyarrow as pa
import ray
import ray.data
import torch

from hsrnn_dist.errors import UserError
from hsrnn_dist.hardware import keep_freed_memory
from hsrnn_dist.labelling.parcels import pack, read_block, unpack
from hsrnn_dist.labelling.pieces import Piece, Work
from hsrnn_dist.labelling.settings import Settings
from hsrnn_dist.pool import Pool
from hsrnn_dist.ray_session import muted_stderr, this_node
from hsrnn_dist.tasks.predictor import Predictor

_PARCEL_ROWS = {False: 512, True: 8192}
"""By whether the workers have GPUs."""
_TASK_BYTES, _TASK_FILES = 16 << 20, 500
_REMEMBERED_TEXTS = 50_000


def label_pieces(
    works: Sequence[Work], predictor: Predictor, settings: Settings, pool: Pool
) -> Iterator[Piece]:
    """Labelled pieces, in any order."""
    team = f"scorer-{uuid.uuid4().hex}"
    tasks = [pack(group) for group in _read_tasks(works)]
    dataset = ray.data.from_arrow(tasks)
    # One parcel a block, and few in flight, so that memory does not grow with the input.
    dataset.context.target_max_block_size = 1
    limits = dataset.context.execution_options.resource_limits
    dataset.context.execution_options.resource_limits = limits.copy(
        object_store_memory=pool.workers * (32 << 20)
    )
    dataset = dataset.map_batches(
        read_block,
        fn_args=[settings, _PARCEL_ROWS[pool.gpus > 0]],
        batch_size=None,
        batch_format="pyarrow",
        compute=ray.data.TaskPoolStrategy(size=-(-pool.workers // 4)),
        num_cpus=0,  # The actors hold every core.
        # Local files are read on the node that listed them, so the cluster needs no shared disk.
        label_selector=this_node() if any(work.file.is_local for work in works) else None,
    ).map_batches(
        _ScoringActor,
        fn_constructor_args=[[ray.put(predictor)], settings.precision, pool],
        batch_size=None,
        batch_format="pyarrow",
        compute=ray.data.ActorPoolStrategy(size=pool.workers, max_tasks_in_flight_per_actor=2),
        num_cpus=pool.cpus,
        num_gpus=pool.gpus,
        max_restarts=0,
        max_task_retries=0,
        ray_remote_args_fn=lambda: {"name": f"{team}-{uuid.uuid4().hex}"},
    )
    blocks = iter(dataset.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0))
    try:
        # Ray's core prints a false alarm about Ray Data's own actors as they start (ray#53727).
        with muted_stderr():
            first = next(blocks)
        for block in chain([first], blocks):
            for parcel in unpack(block):
                if isinstance(parcel, UserError):
                    raise parcel
                yield from parcel
    finally:
        # After a failure, Ray Data leaves the other actors holding the cores that the next pool needs.
        for name in ray.util.list_named_actors():
            if name.startswith(team):
                with suppress(ValueError):
                    ray.kill(ray.get_actor(name))


class Scorer:
    """Adds the label columns to pieces. A text that it has seen lately is not scored again."""

    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor
        self.remembered: OrderedDict[bytes, dict[str, Any]] = OrderedDict()

    def label(self, parcel: list[Piece]) -> list[Piece]:
        texts = [text for piece in parcel for text in piece.rows["text"].to_pylist()]
        keys = {
            text: hashlib.blake2b(text.encode(), digest_size=16).digest()
            for text in texts
            if text is not None
        }
        new = [text for text, key in keys.items() if key not in self.remembered]
        self.remembered.update(
            zip((keys[text] for text in new), self.predictor.table(new).to_pylist(), strict=True)
        )
        labels = pa.Table.from_pylist(
            [self.remembered[keys[text]] if text in keys else {} for text in texts], self.predictor.schema
        )
        labels = labels.append_column("model_id", pa.repeat(self.predictor.model_id, len(labels)))
        for key in keys.values():
            self.remembered.move_to_end(key)
        while len(self.remembered) > _REMEMBERED_TEXTS:
            self.remembered.popitem(last=False)

        labelled, start = [], 0
        for piece in parcel:
            # Taken, not sliced: a pickled slice carries its whole table.
            own = labels.take(pa.arange(start, start + len(piece.rows)))
            rows = pa.table(
                [*piece.rows.columns, *own.columns], [*piece.rows.column_names, *own.column_names]
            )
            labelled.append(replace(piece, rows=rows))
            start += len(own)
        return labelled


class _ScoringActor:
    def __init__(self, predictor: list[Any], precision: str, pool: Pool) -> None:
        torch.set_num_threads(pool.cpus)
        keep_freed_memory()
        self.predictor, self.precision = predictor[0], precision
        self.device = torch.device("cuda" if pool.gpus else "cpu")

    @cached_property
    def scorer(self) -> Scorer:
        """Not in the constructor, where Ray would report a model's fault as a dead worker."""
        return Scorer(ray.get(self.predictor).place(self.device, self.precision))

    def __call__(self, block: pa.Table) -> pa.Table:
        try:
            return pack([piece for parcel in unpack(block) for piece in self.scorer.label(parcel)])
        except UserError as error:
            return pack(error)


def _read_tasks(works: Sequence[Work]) -> Iterator[list[Work]]:
    group: list[Work] = []
    size = 0
    for work in works:
        group.append(work)
        size += work.size
        if size >= _TASK_BYTES or len(group) == _TASK_FILES:
            yield group
            group, size = [], 0
    if group:
        yield group
