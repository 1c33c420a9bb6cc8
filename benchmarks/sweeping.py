"""`hsrnn sweep` against Ray Tune with a new Ray Train run for each trial, as Ray's guide has it."""

import sys
import tempfile

from benchmarks.commands import hsrnn, run_command
from benchmarks.harness import CORES, Result, table
from hsrnn_dist.config.sweep import load_sweep

CONFIG = "configs/sweeps/hasoc_rates.yaml"
KEYS = [
    "sweep.early_stopping=false",
    "train.epochs=2",
    "sweep.grid.train.lr=[5e-5,1e-4,2.5e-4,5e-4,1e-3,2.5e-3]",
]


def run() -> None:
    trials, results = load_sweep(CONFIG, KEYS).trial_count, {}
    with tempfile.TemporaryDirectory() as scratch:
        for name, (seconds, megabytes) in {
            "Ours": hsrnn("sweep", CONFIG, *KEYS, "--output", f"{scratch}/ours"),
            "A Ray Train run for each trial": run_command(
                sys.executable, "-m", "benchmarks.sweeping", scratch
            ),
        }.items():
            results[name] = Result([60 * trials / seconds], megabytes)
    table("A sweep of a small encoder on HASOC, start-up included", "Trials/min", results)


def _peer(folder: str) -> None:
    import ray.tune

    from hsrnn_dist.config.loading import checked
    from hsrnn_dist.config.schema import Config
    from hsrnn_dist.ray_session import ray_session

    def trial(parameters: dict) -> None:
        from hsrnn_dist.training.run import train

        settings = {**parameters["settings"], "cluster": {"workers": 1, "cpus_per_worker": 1}}
        train(checked(Config, settings), f"{folder}/{settings['train']['lr']}")

    settings = [config.model_dump() for config in load_sweep(CONFIG, KEYS).examples]
    with ray_session():
        results = ray.tune.Tuner(
            ray.tune.with_resources(trial, {"memory": 1}),
            param_space={"settings": ray.tune.grid_search(settings)},
            tune_config=ray.tune.TuneConfig(
                max_concurrent_trials=CORES, reuse_actors=True, trial_dirname_creator=lambda own: own.trial_id
            ),
            run_config=ray.tune.RunConfig(storage_path=folder, verbose=0),
        ).fit()
    assert not results.errors, results.errors


if __name__ == "__main__":
    _peer(sys.argv[1])
