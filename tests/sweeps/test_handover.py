import os
import time

import ray.tune
from ray.tune.search import BasicVariantGenerator
from ray.tune.trainable import wrap_function

from hsrnn_dist.sweeps.handover import Handover, conclude


def test_trials_shorter_than_a_start_use_every_process(cluster, tmp_path):
    class SlowSecondStart(wrap_function(lambda config: conclude({"process": os.getpid()}))):
        def setup(self, config):
            time.sleep(3 * (config["number"] > 0))
            super().setup(config)

    results = ray.tune.Tuner(
        ray.tune.with_resources(SlowSecondStart, {"memory": 1}),
        param_space={"number": ray.tune.grid_search(list(range(4)))},
        tune_config=ray.tune.TuneConfig(
            search_alg=BasicVariantGenerator(max_concurrent=2), scheduler=Handover(), reuse_actors=True
        ),
        run_config=ray.tune.RunConfig(storage_path=str(tmp_path), verbose=0),
    ).fit()

    first, second, *rest = (result.metrics["process"] for result in results)
    assert first != second and len(rest) == 2 and set(rest) <= {first, second}
