"""What all workers of a run share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pyarrow as pa
import torch
from torch import nn

from hsrnn_dist.config.schema import Config
from hsrnn_dist.corpora.corpus import dicts
from hsrnn_dist.corpora.splits import Splits
from hsrnn_dist.errors import UserError, suggest
from hsrnn_dist.storage import Location
from hsrnn_dist.tasks.base import TrainableTask, Workbench
from hsrnn_dist.tasks.folder import FAMILIES
from hsrnn_dist.training.lanes import Schedule


@dataclass(frozen=True)
class Plan:
    config: Config
    task: TrainableTask
    schedule: Schedule
    judged_heads: Sequence[str]
    """The heads whose validation scores choose the best epoch."""


def make_plan(
    config: Config, splits: Splits, say: Callable[[str], None], cache: Location | None = None
) -> tuple[Plan, nn.Module]:
    """The plan, and the untrained model."""
    torch.manual_seed(config.seed)
    task, model = FAMILIES[config.model.family].prepare(
        config.model, splits, Workbench(config.seed, say, cache)
    )
    sizes = [len(stream) for stream in splits.streams]
    schedule = Schedule(sizes, config.train.batch_size, config.train.length_groups, config.seed)
    judged = list(task.heads)
    if len(judged) > 1:
        judged = sorted(_labelled_heads(splits.streams[0]) & _labelled_heads(splits.validation))
    if not judged:
        raise UserError("no validation row has a label for a head that data.train trains")
    for head in config.train.judged_heads:
        if head not in judged:
            raise UserError(f"train.judged_heads: data.train has no head '{head}'; {suggest(head, judged)}")
    return Plan(config, task, schedule, config.train.judged_heads or judged), model


def _labelled_heads(table: pa.Table) -> set[str]:
    return {head for row in dicts(table, "labels") for head in row}
