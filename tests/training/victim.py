"""`hsrnn train`, killed at a chosen moment: python -m tests.training.victim training|saving STEP ARGS..."""

import os
import signal
import sys

from hsrnn_dist import lock
from hsrnn_dist.cli import main
from hsrnn_dist.storage import Location
from hsrnn_dist.training import trainer
from hsrnn_dist.training.loop import StepDone

LEASE_SECONDS = 6


def install(fault, step):
    lock.LEASE_SECONDS, launch, write = LEASE_SECONDS, trainer.launch, Location.write

    def events(*arguments):
        for event in launch(*arguments):
            if fault == "training" and isinstance(event, StepDone) and event.step == step:
                os.kill(os.getpid(), signal.SIGKILL)
            yield event

    def faulty_write(file, content):
        due = fault == "saving" and file.path.endswith(f"step-{step:09}/exp_avg.safetensors")
        write(file, content[: len(content) // 2] if due else content)
        if due:
            os.kill(os.getpid(), signal.SIGKILL)

    trainer.launch, Location.write = events, faulty_write


if __name__ == "__main__":
    install(sys.argv[1], int(sys.argv[2]))
    main(["train", *sys.argv[3:]])
