"""`ray job submit` on two nodes, with S3 for storage. The tests run in order: they share the nodes."""

import json
import tempfile
import threading
from urllib.error import HTTPError
from urllib.request import urlopen

import psutil
import pytest
import torch

import hsrnn_dist
from cluster.local import running
from hsrnn_dist.config.loading import load_config
from hsrnn_dist.storage import Location
from tests.cluster.nodes import HEAD_IP, SECOND_NAMESPACE, Nodes
from tests.labelling.folders import night, put, read
from tests.support import ROOT, s3_server, wait_for
from tests.training.workers import run_workers

STORAGE = "s3://bucket/team"


@pytest.fixture(scope="module")
def nodes(tmp_path_factory):
    # Ray's sockets need a short path.
    with s3_server(HEAD_IP), tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as ray_folder:
        nodes = Nodes(tmp_path_factory.mktemp("nodes"), ray_folder, STORAGE)
        try:
            nodes.start_head()
            nodes.start_second()
            yield nodes
        finally:
            for name in ("second", "head"):
                nodes.local("stop", name)
        assert not running(nodes.folder / "head")


def until(job, words):
    """What the job has said once it says the words."""
    watchdog, said = threading.Timer(300, job.kill), ""
    watchdog.start()
    try:
        while words not in said and (line := job.stdout.readline()):
            said += line
    finally:
        watchdog.cancel()
    assert words in said, said
    return said


def succeeds(job):
    said = job.communicate(timeout=400)[0]
    assert job.returncode == 0 and "succeeded" in said, said
    return said


def test_the_dashboard_is_on_loopback_and_refuses_a_job_without_the_token(nodes):
    with pytest.raises(HTTPError, match="401"):
        urlopen(f"http://127.0.0.1:{nodes.dashboard}/api/jobs/", b'{"entrypoint": "true"}')
    job = nodes.submit("jobs/train.py", RAY_AUTH_TOKEN="another")
    assert "Forbidden" in job.communicate(timeout=120)[0] and job.returncode
    listening = {
        socket.laddr.ip
        for process in running(nodes.folder / "head")
        if process.is_running() and "dashboard" in " ".join(process.cmdline())
        for socket in process.net_connections()
        if socket.status == psutil.CONN_LISTEN and socket.laddr.port == nodes.dashboard
    }
    assert listening == {"127.0.0.1"}


def test_with_no_arguments_the_job_trains_the_sample_on_both_nodes(nodes):
    assert "on 2 worker(s)" in succeeds(nodes.submit("jobs/train.py"))
    assert hsrnn_dist.load(f"{STORAGE}/runs/sample").predict(["我们笑了一整天，真开心。"])[0][
        "reader_emotion_label"
    ]


@pytest.mark.skipif(not SECOND_NAMESPACE, reason="on loopback, the nodes share their disks")
def test_a_folder_that_the_second_node_cannot_see_is_refused(nodes, tmp_path):
    said = until(nodes.submit("--", "jobs/train.py", "--output", tmp_path), "is not shared")
    assert "Training" not in said


@pytest.mark.slow
def test_training_outlives_the_second_node(nodes, tmp_path):
    config = "configs/sample/hsrnn.yaml"
    keys = [
        "train.epochs=3",
        "train.lr=3e-3",
        "train.batch_size=16",
        "model.dropout=0",
        "deepspeed.precision=fp32",
    ]
    # Every step waits for its checkpoint, so the kill is sure to come before the end.
    pace = "cluster.workers=2", "cluster.wait_seconds=0", "checkpoint.every_steps=1"
    job = nodes.submit("--", "jobs/train.py", config, *keys, *pace, "--output", "runs/hit")
    until(job, "Epoch 1/")
    nodes.kill_second()
    said = succeeds(job)
    assert "Resuming from step" in said and "on 1 worker(s)" in said
    calm = run_workers(1, {"calm": load_config(ROOT / config, keys)}, tmp_path)["calm"]
    (model,) = hsrnn_dist.load(f"{STORAGE}/runs/hit", precision="fp32").models
    best = [epoch.best for epoch in calm.epochs if epoch.best][-1]
    history = json.loads(Location.of(f"{STORAGE}/runs/hit/metrics.json").read())["history"]
    expected = [epoch["loss"] for epoch in calm.epochs[-1].progress.history]
    assert [epoch["loss"] for epoch in history] == pytest.approx(expected, rel=1e-5)
    torch.testing.assert_close(dict(model.module.state_dict()), best[1], atol=1e-4, rtol=0)


@pytest.mark.slow
def test_labelling_waits_for_a_new_node_and_outlives_it(nodes):
    files, rows = 8, 2000
    for number in range(files):
        put(f"{STORAGE}/incoming/{number}.csv", night(rows, rows * number))
    options = "--model", "runs/hit/model", "--output", "labelled", "--workers", "2", "--wait-seconds", "45"
    job = nodes.submit("--", "jobs/label.py", "incoming", *options)
    until(job, "Waiting up to")
    nodes.start_second()
    until(job, "on 2 worker(s)")
    wait_for(lambda: len(Location.of(f"{STORAGE}/labelled/labels").entries()) > 1)
    nodes.kill_second()
    succeeds(job)
    labels, rejects = (read(f"{STORAGE}/labelled", part) for part in ("labels", "rejects"))
    places = [(row["source"], row["row"]) for row in (*labels, *rejects)]
    assert len(places) == len(set(places)) == files * rows
    (record,) = Location.of(f"{STORAGE}/labelled/runs").entries()
    assert json.loads(Location.of(f"s3://{record.path}").read())["rows_labelled"] == len(labels)
