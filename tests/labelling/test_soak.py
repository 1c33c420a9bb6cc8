"""Real processes, really killed. SOAK_KILLS=60 makes it the full soak, and SOAK_SEED varies it."""

import os
import random
import signal
import subprocess
import sys

import pytest
import ray

from hsrnn_dist import lock
from tests.labelling.folders import assert_readable_without_repeats, contents, night, put
from tests.labelling.victim import FAULTS, LEASE_SECONDS
from tests.support import RANKER, ROOT

KILLS = int(os.environ.get("SOAK_KILLS", 2))
SEED = int(os.environ.get("SOAK_SEED", 0))


@pytest.fixture(autouse=True)
def short_lease(cluster, monkeypatch):
    monkeypatch.setattr(lock, "LEASE_SECONDS", LEASE_SECONDS)


def arguments(source, output, workers):
    options = ["--precision", "fp32", "--device", "cpu", "--workers", str(workers)]
    return [source, "--model", RANKER, "--output", output, *options]


def start_victim(fault, moment, command):
    environment = {**os.environ, "RAY_ADDRESS": ray.get_runtime_context().gcs_address}
    program = [sys.executable, "-m", "tests.labelling.victim", fault, str(moment), *command]
    return subprocess.Popen(
        program, cwd=ROOT, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


def test_kills_change_nothing(hsrnn, tmp_path, s3):
    """The outputs are on disk and on S3 by turns, so ten kills try each fault on both."""
    source, chance = f"{tmp_path}/in", random.Random(SEED)
    for number, rows in enumerate([40, 6000, 5, 700, 40, 3000, 1]):
        put(f"{source}/{number}.csv", night(rows, 10_000 * number))
    assert hsrnn("label", *arguments(source, f"{tmp_path}/calm", 1))[0] == 0
    expected = contents(f"{tmp_path}/calm")
    assert sum(map(len, expected)) == 9786

    for kill in range(KILLS):
        fault, output = FAULTS[kill % len(FAULTS)], f"{s3 if kill % 2 else tmp_path}/soak-{kill}"
        # An actor's death must also free the cores of the one that lives.
        workers = 2 if fault == "actor" else chance.choice([1, 2])
        victim = start_victim(fault, chance.randrange(12), arguments(source, output, workers))
        said, errors = victim.communicate(timeout=300)
        if fault == "actor":
            assert (victim.returncode, "killed an actor" in said) == (0, True), errors
        else:
            assert victim.returncode == -signal.SIGKILL, errors
            assert_readable_without_repeats(output)
            assert hsrnn("label", *arguments(source, output, chance.choice([1, 2])))[0] == 0
        assert contents(output) == expected, f"kill {kill}: {fault}"


@pytest.mark.slow
def test_a_slow_first_attempt_cannot_undo_its_retry(hsrnn, s3):
    """On S3 a stalled job loses its lock. It wakes at its commit, after a retry has labelled a newer file."""
    base = f"{s3}/slow"
    put(f"{base}/in/a.csv", night(30))
    slow = start_victim("stall", 0, arguments(f"{base}/in", f"{base}/out", 1))
    try:
        assert slow.stdout.readline() == "stalled\n"
        put(f"{base}/in/a.csv", night(20, 500))
        assert hsrnn("label", *arguments(f"{base}/in", f"{base}/out", 1))[0] == 0
        retried = contents(f"{base}/out")
        slow.send_signal(signal.SIGCONT)
        slow.communicate(timeout=120)
    finally:
        slow.kill()
    assert slow.returncode > 0
    assert contents(f"{base}/out") == retried and retried[0][0]["id"] == "000500"
