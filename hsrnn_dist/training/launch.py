"""Getting rows to a crew through Ray Data, and the work that it does on them."""

import time
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import pyarrow as pa
import ray.data
from torch import nn

from hsrnn_dist.corpora.splits import Splits
from hsrnn_dist.corpora.spool import CHUNK_ROWS, spool
from hsrnn_dist.hardware import DTYPES, cast_for_scoring
from hsrnn_dist.tasks.base import Metrics, TrainableTask
from hsrnn_dist.tasks.folder import Model
from hsrnn_dist.text.pieces import PIECES, Cutter, cut_rows
from hsrnn_dist.training.checkpoints import Checkpoint
from hsrnn_dist.training.crew import Crew, Worker
from hsrnn_dist.training.loop import Event, held_out_scores, train_worker
from hsrnn_dist.training.plan import Plan
from hsrnn_dist.training.shards import HELD_OUT_STREAM, Shard, encode_rows, seated_blocks, streams_of


def with_pieces(tables: Sequence[pa.Table], cutter: Cutter | None, cores: int) -> list[pa.Table]:
    """The tables with their texts cut up. The caller has claimed the cores, so the tasks ask for none."""
    if cutter is None:
        return list(tables)
    table = pa.concat_tables(tables)
    batches = table.select(["key", "text", "left_out"]).to_batches(min(CHUNK_ROWS, -(-len(table) // cores)))
    texts = ray.data.from_blocks([pa.Table.from_batches([batch]) for batch in batches if len(batch)])
    texts.context.execution_options.preserve_order = True
    pieces = texts.map_batches(
        cut_rows,
        fn_args=[cutter],
        batch_format="pyarrow",
        batch_size=None,
        num_cpus=0,
        compute=ray.data.TaskPoolStrategy(size=min(cores, len(batches))),
    )
    cut = spool(_blocks(pieces), pa.schema({"key": pa.int64(), PIECES: cutter([]).type}))
    assert cut["key"] == table["key"], "Ray Data reordered the rows"
    table = table.append_column(PIECES, cut[PIECES])
    return [table[start:end] for start, end in pairwise(accumulate(map(len, tables), initial=0))]


def launch(
    crew: Crew, plan: Plan, model: nn.Module, splits: Splits, resumed: Checkpoint | None, pause_after: float
) -> Iterator[Event]:
    """One attempt at training. Yields what rank 0 reports: workers touch no file of the run."""
    shards = _shards(plan, streams_of(splits), crew.pool.workers)
    return crew.run(partial(_train, plan, model, shards, resumed, pause_after))


def measure(crew: Crew, plan: Plan, model: Model, precision: str, rows: pa.Table) -> tuple[Metrics, float]:
    """The figures, and the seconds that scoring took."""
    shards = _shards(plan, {HELD_OUT_STREAM: rows}, crew.pool.workers)
    (result,) = crew.run(partial(_measure, model, precision, shards))
    return result


def _train(
    plan: Plan,
    model: nn.Module,
    shards: list[Any],
    resumed: Checkpoint | None,
    pause_after: float,
    worker: Worker,
) -> None:
    shard = _loaded(shards[worker.rank], plan.task)
    train_worker(plan, model, shard, worker.device, worker.report, resumed, pause_after)


def _measure(model: Model, precision: str, shards: list[Any], worker: Worker) -> None:
    assert isinstance(model.task, TrainableTask)
    cast_for_scoring(model.module, worker.device, DTYPES[precision])
    shard = None if shards[worker.rank] is None else _loaded(shards[worker.rank], model.task)
    started = time.perf_counter()
    scores, targets = held_out_scores(model.task, model.module, shard)
    seconds = time.perf_counter() - started
    worker.report((model.task.measure(scores, targets), seconds))


def _shards(plan: Plan, streams: Mapping[int, pa.Table], workers: int) -> list[Any]:
    """A dataset for each worker that has rows. Ray's own split would drop those that do not divide evenly."""
    blocks: list[list[pa.Table]] = [[] for _ in range(workers)]
    for worker, block in seated_blocks(plan, streams, workers):
        blocks[worker].append(spool([block], block.schema))
    # Into the object store, which spills to disk. `from_arrow` would wait for a core, and crews hold them.
    return [ray.data.from_blocks(own) if own else None for own in blocks]


def _loaded(shard: Any, task: TrainableTask) -> Shard:
    return Shard(encode_rows(block, task) for block in _blocks(shard))


def _blocks(dataset: Any) -> Iterator[pa.Table]:
    return iter(dataset.iter_batches(batch_size=None, batch_format="pyarrow"))
