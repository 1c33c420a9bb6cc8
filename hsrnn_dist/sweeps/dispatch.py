"""Running an agenda's trials with Ray Tune."""

import os
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import psutil
import ray
import ray.tune
from ray.tune.search import Searcher

from hsrnn_dist.config.schema import BertMtlConfig, ClusterConfig
from hsrnn_dist.config.sweep import Space
from hsrnn_dist.console import say
from hsrnn_dist.errors import ClusterError, NoRoom, UserError
from hsrnn_dist.pool import Pool, pools_at_once, release_groups, require_shared
from hsrnn_dist.ray_session import this_node
from hsrnn_dist.sweeps.corpora import Corpora
from hsrnn_dist.sweeps.folder import SweepFolder
from hsrnn_dist.sweeps.handover import Handover
from hsrnn_dist.sweeps.search import Agenda
from hsrnn_dist.sweeps.settings import Setting, Trial
from hsrnn_dist.sweeps.trial import INHERITED, Order, TrialProcess

_TUNE_SETTINGS = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000",  # The sweep's folder is the only state.
}
_TRANSFORMER_GB, _OTHER_GB = (5, 6), (3, 4)
"""What a trial takes on the driver's node, Ray's object store included, and what its CPU worker adds."""


def dispatch(
    agenda: Agenda,
    space: Space,
    corpora: Corpora,
    folder: SweepFolder,
    announce: Callable[[Setting, Trial], None],
) -> None:
    """Returns when nothing is due."""
    concurrency, pools = _share_cluster(space)
    require_shared(folder.root)
    say(f"Running {concurrency} trial(s) at once, on {' or '.join(sorted(set(map(str, pools.values()))))}")

    def order(setting: Setting, trial: Trial) -> Order:
        pool = pools.get(request := trial.config.cluster) or next(iter(pools.values()))
        sizes = {"workers": request.workers or 1, "cpus_per_worker": request.cpus_per_worker or pool.cpus}
        cluster = request.model_copy(update={**sizes, "device": "gpu" if pool.gpus else "cpu"})
        cores = pool.workers * pool.cpus
        return Order(
            trial.config.model_copy(update={"cluster": cluster}),
            corpora.shared(trial.config, cores * concurrency),
            folder.of(trial).root,
            folder.cache,
            setting.epochs,
            min(cores, os.cpu_count() or 1),
            str(Path.cwd()),
            {name: value for name, value in os.environ.items() if name.startswith(INHERITED)},
        )

    os.environ.update(_TUNE_SETTINGS, TUNE_MAX_PENDING_TRIALS_PG=str(concurrency))
    # A trial's own process holds no core, so that it cannot keep its workers from one (ray#54305).
    resources = ray.tune.PlacementGroupFactory([{"memory": 1}], bundle_label_selector=[this_node()])
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as cleanup:
        cleanup.callback(release_groups, lambda owner: True)
        ray.tune.Tuner(
            ray.tune.with_resources(TrialProcess, resources),
            tune_config=ray.tune.TuneConfig(
                search_alg=Dispatcher(agenda, folder, concurrency, order, announce),
                scheduler=Handover(),
                num_samples=-1,
                reuse_actors=True,
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=ray.tune.RunConfig(name="sweep", storage_path=scratch, verbose=0),
        ).fit()


def _share_cluster(space: Space) -> tuple[int, dict[ClusterConfig, Pool]]:
    wanted, most = space.sweep.concurrency, space.trial_count
    requests = list(dict.fromkeys(config.cluster for config in space.examples))
    counts, pools = zip(*(pools_at_once(request, wanted, most) for request in requests), strict=True)
    count = min(counts)
    if not wanted:
        is_transformer = any(isinstance(config.model, BertMtlConfig) for config in space.examples)
        driver, worker = _TRANSFORMER_GB if is_transformer else _OTHER_GB
        each = driver + worker * (len(ray.nodes()) == 1 and not pools[0].gpus)
        count = max(1, min(count, psutil.virtual_memory().total // (each << 30)))
    return count, {request: pools_at_once(request, count, count)[1] for request in requests}


class Dispatcher(Searcher):
    """Hands Tune the trials that are due, and notes what became of them."""

    def __init__(
        self,
        agenda: Agenda,
        folder: SweepFolder,
        concurrency: int,
        order: Callable[[Setting, Trial], Order],
        announce: Callable[[Setting, Trial], None],
    ) -> None:
        super().__init__()
        self.agenda, self.folder, self.concurrency = agenda, folder, concurrency
        self.order, self.announce = order, announce
        self.running: dict[str, tuple[Setting, Trial]] = {}
        self.retried: set[Trial] = set()

    def suggest(self, trial_id: str) -> Any:
        if len(self.running) >= self.concurrency:
            return None
        self.folder.guard()
        for pair in self.agenda.due():
            if pair not in self.running.values():
                self.running[trial_id] = pair
                return {"order": ray.put(self.order(*pair))}
        return None if self.running else Searcher.FINISHED

    def on_trial_result(self, trial_id: str, result: dict[str, Any]) -> None:
        if "message" in result:
            say(f"{self.running[trial_id][1].path.partition('/')[2]}: {result['message']}")

    def on_trial_complete(
        self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False
    ) -> None:
        setting, trial = self.running.pop(trial_id)
        failure = (result or {}).get("failure", ClusterError("the trial's process died"))
        self.folder.refresh(trial)
        if isinstance(failure, NoRoom) and self.running:
            self.concurrency = len(self.running)
            say(f"The cluster now has room for {self.concurrency} trial(s) at once")
        elif failure and not isinstance(failure, UserError) and trial not in self.retried:
            self.retried.add(trial)
            say(f"Trying {trial.path} once more: {failure}")
        else:
            trial.error = None if trial.is_finished else failure
            self.announce(setting, trial)

    def __getstate__(self) -> dict[str, Any]:
        """Tune saves its searcher, to restore it. A rerun starts from the sweep's folder instead."""
        return {}

    def save(self, checkpoint_path: str) -> None:
        Path(checkpoint_path).touch()
