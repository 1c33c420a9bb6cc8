"""Real jobs, really killed, and then run again."""

import json
import os
import signal
import subprocess
import sys
from itertools import product

import psutil
import pytest
import ray
import torch

import hsrnn_dist
from hsrnn_dist import lock
from hsrnn_dist.config.loading import load_config
from hsrnn_dist.storage import Location
from hsrnn_dist.training import trainer
from hsrnn_dist.training.run import train
from tests.support import ROOT, sample_rows, write_csv
from tests.training.victim import LEASE_SECONDS

CONFIG = ROOT / "configs/sample/bert_mtl.yaml"
# 17 steps an epoch.
KEYS = ["train.epochs=3", "checkpoint.every_steps=5", "deepspeed.precision=fp32", "cluster.device=cpu"]


@pytest.fixture(scope="module")
def calm(cluster, tmp_path_factory):
    folder = tmp_path_factory.mktemp("calm")
    train(load_config(CONFIG, KEYS), folder)
    return folder


def outcome(output):
    history = json.loads((Location.of(output) / "metrics.json").read())["history"]
    (model,) = hsrnn_dist.load(output, precision="fp32").models
    return [epoch["loss"] for epoch in history], model.module.state_dict()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("place", "fault", "step", "resumed"),
    [("local", "training", 27, 25), ("s3", "saving", 30, 25)],
    indirect=["place"],
)
def test_a_killed_run_resumes_to_the_same_weights(
    calm, place, fault, step, resumed, hsrnn, refusal, tmp_path, monkeypatch
):
    monkeypatch.setattr(lock, "LEASE_SECONDS", LEASE_SECONDS)
    command = [CONFIG, *KEYS, "--output", output := f"{place}/run"]
    victim = subprocess.run(
        [sys.executable, "-m", "tests.training.victim", fault, str(step), *command],
        cwd=ROOT,
        env={**os.environ, "RAY_ADDRESS": ray.get_runtime_context().gcs_address},
        capture_output=True,
        text=True,
    )
    assert victim.returncode == -signal.SIGKILL, victim.stderr

    assert "another train.lr (0.003, now 0.1)" in refusal("train", *command, "train.lr=0.1")
    fewer = write_csv(tmp_path / "fewer.csv", sample_rows("posts")[1:])
    assert "another data fingerprint" in refusal("train", *command, f"data.train={fewer}")

    status, _, said = hsrnn("train", *command)
    assert status == 0 and f"Resuming from step {resumed} " in said and "Epoch 1/" not in said
    torch.testing.assert_close(outcome(output), outcome(calm), atol=1e-6, rtol=0)
    assert not (Location.of(output) / "unfinished").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    "victims", [["RayTrainWorker"], ["PlacementGroupCleaner", "TrainController"]], ids=str
)
def test_a_dead_worker_is_replaced(calm, tmp_path, monkeypatch, capsys, victims):
    launch, killed = trainer.launch, []

    def events(*arguments):
        for event in launch(*arguments):
            if getattr(event, "step", None) == 22 and not killed:
                own_job = ray.get_runtime_context().get_job_id()
                for name, actor in product(victims, ray._private.state.actors().values()):
                    if (actor["JobID"], actor["State"], actor["ActorClassName"]) == (own_job, "ALIVE", name):
                        killed.append(psutil.Process(actor["Pid"]))
                        killed[-1].kill()
            yield event

    monkeypatch.setattr(trainer, "launch", events)
    train(load_config(CONFIG, [*KEYS, "checkpoint.every_steps=1"]), tmp_path)
    assert len(killed) >= len(victims) and "Resuming from step" in capsys.readouterr().err
    torch.testing.assert_close(outcome(tmp_path), outcome(calm), atol=1e-6, rtol=0)
