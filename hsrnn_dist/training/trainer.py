"""Training into a run folder, on a crew that is replaced when it fails."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from hsrnn_dist.config.loading import dump_config
from hsrnn_dist.config.schema import Config
from hsrnn_dist.corpora.splits import Splits
from hsrnn_dist.errors import ClusterError, UserError, last_line
from hsrnn_dist.pool import Pool, claim_pool
from hsrnn_dist.storage import Location
from hsrnn_dist.training.crew import WORKER_FAILURES, Crew
from hsrnn_dist.training.identity import identity_of
from hsrnn_dist.training.launch import launch
from hsrnn_dist.training.plan import Plan, make_plan
from hsrnn_dist.training.progress import Progress
from hsrnn_dist.training.recorder import best_of, record
from hsrnn_dist.training.run_folder import RunFolder


@dataclass
class Trainer:
    say: Callable[[str], None]
    crew: Crew | None = None
    _hired_for: object = None

    def hire(self, config: Config, splits: Splits, replacing: Pool | None = None) -> Crew:
        """The crew in hand if it suits the config, or else a new one."""
        cluster, most = config.cluster, min(config.train.batch_size, len(splits.streams[0]))
        if cluster.gpus_per_worker < 1 and cluster.workers != 1:
            raise UserError(
                "NCCL needs a whole GPU a worker; with cluster.gpus_per_worker, set cluster.workers=1"
            )
        if self.crew and self.crew.is_idle and self._hired_for == cluster:
            pool = self.crew.pool
        else:
            self.close()
            pool = claim_pool(cluster, most=most, per_core=False, replacing=replacing)
        if pool.workers > most:
            raise UserError(
                f"{pool.workers} workers cannot share steps of {most} rows; raise train.batch_size"
            )
        if config.deepspeed.offload != "none" and not pool.gpus:
            raise UserError("deepspeed.offload moves state off a GPU, and these workers have none")
        self.crew, self._hired_for = self.crew or Crew(pool), cluster
        return self.crew

    def fit(
        self,
        config: Config,
        splits: Splits,
        folder: RunFolder,
        cache: Location,
        overwrite: bool,
        pause_after: float = math.inf,
    ) -> tuple[Plan, Progress]:
        """Goes on from the folder's last checkpoint, if it has one."""
        crew = self.hire(config, splits)
        plan, model = make_plan(config, splits, self.say, cache)
        folder.begin(identity_of(plan, splits), dump_config(config), overwrite)
        first_workers, failures, furthest = crew.pool.workers, 0, 0
        while True:
            resumed = folder.checkpoints.latest()
            start = resumed.progress if resumed else Progress()
            if start.step > furthest:
                failures, furthest = 0, start.step
            self.say(
                f"{f'Resuming from step {start.step}' if resumed else f'Training {plan.task.family}'} "
                f"on {crew.pool}, ZeRO {config.deepspeed.zero_stage}"
            )
            try:
                fitted = _within_memory(plan, first_workers / crew.pool.workers)
                events = launch(crew, fitted, model, splits, resumed, pause_after)
                del resumed
                return plan, record(events, plan, splits, folder, start, self.say)
            except WORKER_FAILURES as error:
                if (failures := failures + 1) > config.cluster.max_failures:
                    raise ClusterError(f"training failed {failures} time(s): {last_line(error)}") from error
                self.say(f"A worker failed: {last_line(error)}")
            crew = self.hire(config, splits, replacing=crew.pool)

    def metrics(self, progress: Progress, splits: Splits) -> dict[str, Any]:
        assert self.crew
        about = {"workers": self.crew.pool.workers, "rows": splits.sizes, "left_out": splits.left_out}
        return {**best_of(progress), "history": progress.history, **about}

    def close(self) -> None:
        if self.crew:
            self.crew.close()
        self.crew = None


def _within_memory(plan: Plan, shrinkage: float) -> Plan:
    """Fewer workers each get more of a step. More passes keep a pass no larger than it was."""
    settings = plan.config.train
    passes = math.ceil(settings.accumulation * max(1, shrinkage))
    update = {"train": settings.model_copy(update={"accumulation": passes})}
    return replace(plan, config=plan.config.model_copy(update=update))
