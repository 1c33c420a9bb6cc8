"""`hsrnn label`, with a fault at a chosen moment: python -m tests.labelling.victim FAULT N ARGS..."""

import itertools
import os
import signal
import sys
import time

import psutil
import ray

from hsrnn_dist import lock
from hsrnn_dist.cli import main
from hsrnn_dist.labelling import job, writer
from hsrnn_dist.storage import Location

FAULTS = ("driver", "actor", "mid-write", "before-commit", "after-commit")
LEASE_SECONDS = 6


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def kill_an_actor():
    """Only one of this job's own, as Ray lists them."""
    own_job = ray.get_runtime_context().get_job_id()
    for actor in ray._private.state.actors().values():
        if actor["JobID"] == own_job and actor["State"] == "ALIVE" and "Scoring" in actor["ActorClassName"]:
            psutil.Process(actor["Pid"]).kill()
            print("killed an actor", flush=True)
            return


def install(fault, moment):
    lock.LEASE_SECONDS, writer.PART_SECONDS = LEASE_SECONDS, 0.2
    label_pieces, move, calls = job.label_pieces, Location.move, itertools.count()
    under_way, arrivals = False, itertools.count()

    def pieces(*arguments):
        nonlocal under_way
        for piece in label_pieces(*arguments):
            under_way = True
            if next(arrivals) == moment and fault in ("driver", "actor"):
                die() if fault == "driver" else kill_an_actor()
            yield piece

    def faulty_move(draft, target):
        if fault == "stall" and "/labels/" in target.path and under_way and next(calls) == moment:
            print("stalled", flush=True)
            os.kill(os.getpid(), signal.SIGSTOP)
            time.sleep(0.1)
        due = under_way and fault in FAULTS[2:] and next(calls) == moment
        if due and fault == "mid-write" and "/drafts/" in draft.path:
            content = draft.read()
            with draft.open_write() as stream:
                stream.write(content[: len(content) // 2])
        if not due or fault == "after-commit":
            move(draft, target)
        if due:
            die()

    job.label_pieces, Location.move = pieces, faulty_move


if __name__ == "__main__":
    install(sys.argv[1], int(sys.argv[2]))
    main(["label", *sys.argv[3:]])
