"""When a trial hands its process on to the next.

Tune gives a freed process to a trial whose own is still starting, and ends that one. If trials are
shorter than a start, every further process is ended so, and the sweep runs one trial at a time.
"""

import time
from typing import Any, NoReturn

import ray.tune
from ray.tune.experiment import Trial
from ray.tune.schedulers import FIFOScheduler

_IS_OVER = "is_over"
_POLL_SECONDS = 0.05


def conclude(result: dict[str, Any]) -> NoReturn:
    """A trial's last call. It repeats the result until `Handover` ends the trial."""
    while True:
        ray.tune.report({**result, _IS_OVER: True})
        time.sleep(_POLL_SECONDS)


class Handover(FIFOScheduler):
    def on_trial_result(self, tune_controller: Any, trial: Trial, result: dict[str, Any]) -> str:
        is_one_starting = any(other.status == Trial.PENDING for other in tune_controller.get_live_trials())
        return self.STOP if _IS_OVER in result and not is_one_starting else self.CONTINUE
