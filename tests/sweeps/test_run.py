"""`hsrnn sweep` through real Ray Tune, Ray Train and DeepSpeed."""

import json
import os
import shutil
import statistics
import subprocess
import sys

import psutil
import pyarrow.parquet as pq
import pytest
import ray
import torch
from safetensors.torch import load_file

import hsrnn_dist
from hsrnn_dist.config.loading import load_config
from hsrnn_dist.config.sweep import load_sweep
from hsrnn_dist.corpora.selection import load_splits
from hsrnn_dist.storage import Location
from hsrnn_dist.sweeps.folder import open_sweep
from hsrnn_dist.sweeps.run import run_sweep
from hsrnn_dist.training.run import train
from tests.support import ROOT, sample_rows, wait_for, write_csv

SWEEP = ROOT / "configs/sample/sweep.yaml"
EMOTIONS = ["Joy", "Love", "Sorrow", "Anxiety", "Anger", "Surprise"]


def keys(folder, *more):
    return [
        f"data.train={{path: {folder}/stories.csv, intensities: {EMOTIONS}}}",
        "sweep.folds=[0]",
        "sweep.seeds=[0,1]",
        "sweep.grid.train.lr=[1e-4,1e-2]",
        "sweep.early_stopping=true",
        "sweep.concurrency=1",
        "train.epochs=3",
        "model.threshold=learned",
        "model.loss=threshold",
        "cluster={device: cpu, cpus_per_worker: 1}",
        *more,
    ]


def trials(output):
    file = Location.of(output) / "trials.parquet"
    return pq.read_table(file.path, filesystem=file.fs).to_pylist()


def assert_same_model(first, second):
    torch.testing.assert_close(
        *(load_file(run / "model/model.safetensors") for run in (first, second)), atol=0, rtol=0
    )
    assert (
        len({json.loads((run / "model/model.json").read_text())["threshold"] for run in (first, second)}) == 1
    )


@pytest.fixture(scope="module")
def calm(cluster, tmp_path_factory):
    folder = tmp_path_factory.mktemp("calm")
    write_csv(folder / "stories.csv", sample_rows("stories"))
    run_sweep(load_sweep(SWEEP, keys(folder)), folder / "out")
    return folder


def killed_and_run_again(folder, hsrnn, arguments):
    """Killed when the first trial has finished."""
    command = ["sweep", SWEEP, *arguments, "--output", folder / "out"]
    environment = {**os.environ, "RAY_ADDRESS": ray.get_runtime_context().gcs_address}
    victim = subprocess.Popen([sys.executable, "-m", "hsrnn_dist", *command], env=environment)
    try:
        wait_for(lambda: victim.poll() is not None or list(folder.glob("out/trials/*/*/metrics.json")))
    finally:
        victim.kill()
        victim.wait()
    assert not (folder / "out/summary.md").exists()
    first = next(folder.glob("out/trials/*/*/metrics.json"))
    before = first.read_text()
    assert hsrnn(*command)[0] == 0
    assert first.read_text() == before  # It holds timings, so a repeated trial would show.


def test_the_results_agree_with_each_other(calm):
    rows = trials(calm / "out")
    assert [(row["train.lr"], row["seed"], row["status"], row["epochs"], row["chosen"]) for row in rows] == [
        (1e-4, 0, "stopped", 1, False),
        (1e-4, 1, "stopped", 1, False),
        (1e-2, 0, "finished", 3, True),
        (1e-2, 1, "finished", 3, True),
    ]
    precisions = [row["test_reader_emotion_average_precision"] for row in rows[2:]]
    summary = (calm / "out/summary.md").read_text()
    assert f"{statistics.mean(precisions):.4f} ± {statistics.stdev(precisions):.4f}" in summary
    assert "Learning rate" in (calm / "out/learning_rate.svg").read_text()
    assert_same_model(calm / "out", calm / "out" / max(rows, key=lambda row: row["validation_score"])["path"])
    assert hsrnn_dist.load(calm / "out").predict(["今天很开心。"])[0]["reader_emotion_label"] in EMOTIONS
    assert not list(calm.glob("out/**/step-*"))


def test_the_test_figures_are_those_of_the_saved_model(calm, hsrnn):
    row = trials(calm / "out")[-1]
    options = "--model", calm / "out" / row["path"], "--json"
    figures = json.loads(hsrnn("evaluate", calm / "stories.csv", *options)[1])["metrics"]["reader_emotion"]
    assert figures == pytest.approx({name: row[f"test_reader_emotion_{name}"] for name in figures}, abs=0.03)


def test_a_rerun_trains_nothing_and_other_settings_or_data_are_refused(calm, hsrnn, refusal, tmp_path):
    shutil.copytree(calm / "out", output := tmp_path / "out")
    status, _, said = hsrnn("sweep", SWEEP, *keys(calm), "--output", output)
    assert status == 0 and "Running" not in said and trials(output) == trials(calm / "out")
    assert "another train.epochs (3, now 4)" in refusal(
        "sweep", SWEEP, *keys(calm, "train.epochs=4"), "--output", output
    )
    assert "finished run" in refusal("train", output / "config.yaml", "--output", output)
    original = (calm / "stories.csv").read_bytes()
    try:
        write_csv(calm / "stories.csv", sample_rows("stories")[1:])
        assert "another content of" in refusal("sweep", SWEEP, *keys(calm), "--output", output)
    finally:
        (calm / "stories.csv").write_bytes(original)


def test_a_format_1_sweep_keeps_its_trials_only_without_a_bag_of_words(tmp_path):
    (tmp_path / "sweep.json").write_text('{"format_version": 1, "finished": false, "identity": {"a": 1}}')
    (trial := tmp_path / "trials/one").mkdir(parents=True)
    (trial / "metrics.json").write_text("{}")
    with open_sweep(Location.of(tmp_path), overwrite=False) as folder:
        with pytest.raises(hsrnn_dist.UserError, match=r"another model.bag_of_words \(0, now 0.5\)"):
            folder.admit({"a": 1, "model.bag_of_words": 0.5}, overwrite=False)
        folder.admit({"a": 1, "model.bag_of_words": 0}, overwrite=False)
    assert (trial / "metrics.json").exists()


@pytest.mark.parametrize("name", ["summary.md", "trials/mine.txt", "model/mine.txt"])
def test_a_users_own_files_are_not_replaced(tmp_path, refusal, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    assert name.split("/")[0] in refusal("sweep", SWEEP, "--output", tmp_path, "--overwrite")


def test_a_kill_and_other_labels_in_the_test_fold_change_only_the_test_figures(calm, tmp_path, hsrnn):
    held_out = set(load_splits(load_sweep(SWEEP, keys(calm)).examples[0]).test["text"].to_pylist())
    rows = sample_rows("stories")
    for row in (row for row in rows if row["text"] in held_out):
        row.update(zip(EMOTIONS, [row[name] for name in reversed(EMOTIONS)], strict=True))
    write_csv(tmp_path / "stories.csv", rows)
    killed_and_run_again(tmp_path, hsrnn, keys(tmp_path))

    def part(output, tests):
        return [{k: v for k, v in row.items() if k.startswith("test_") == tests} for row in trials(output)]

    assert part(tmp_path / "out", tests=False) == part(calm / "out", tests=False)
    assert part(tmp_path / "out", tests=True) != part(calm / "out", tests=True)
    assert_same_model(tmp_path / "out", calm / "out")


@pytest.mark.slow
def test_a_killed_sweep_gives_the_same_table(calm, tmp_path, hsrnn):
    killed_and_run_again(tmp_path, hsrnn, keys(calm, "sweep.concurrency=2"))
    assert trials(tmp_path / "out") == trials(calm / "out")
    assert (tmp_path / "out/summary.md").read_text() == (calm / "out/summary.md").read_text()


@pytest.mark.slow
def test_trials_side_by_side_get_their_cores_back_after_each_round(calm, tmp_path, hsrnn):
    more = "sweep.concurrency=2", "sweep.grid.train.lr=[1e-4,1e-3,3e-3,1e-2]", "sweep.reduction=2"
    status, _, said = hsrnn(
        "sweep", SWEEP, *keys(calm, *more, "cluster.wait_seconds=40"), "--output", tmp_path
    )
    assert status == 0 and "failed" not in said and "now has room" not in said
    assert sorted(row["epochs"] for row in trials(tmp_path)) == [1, 1, 1, 1, 2, 2, 3, 3]
    wait_for(lambda: ray.available_resources().get("CPU") == ray.cluster_resources()["CPU"], 20)


@pytest.mark.slow
def test_a_paused_trial_on_used_workers_ends_with_the_weights_of_hsrnn_train(calm, tmp_path):
    train(load_config(calm / "out/config.yaml", ["cluster.workers=1"]), tmp_path)
    assert_same_model(tmp_path, calm / "out")


@pytest.mark.slow
def test_a_search_on_two_workers_and_s3_goes_on_past_failed_trials(cluster, s3, tmp_path, hsrnn):
    (config := tmp_path / "sweep.yaml").write_text(
        f"extends: {ROOT}/configs/sample/bert_mtl.yaml\n"
        "train: {epochs: 1, clip: 0}\n"
        "cluster: {workers: 2, device: cpu}\n"
        "sweep:\n"
        "  compare: {train.lr: [1.0e+30, 0.003], deepspeed.zero_stage: [3]}\n"
        "  search: {model.dropout: {low: 0, high: 0.5}}\n"
        "  samples: 2\n"
        "  round_size: 1\n"
    )
    status, _, said = hsrnn("sweep", config, "--output", output := f"{s3}/sweep")
    assert status == 0 and "2 trial(s) failed" in said
    rows = trials(output)
    assert [row["status"] for row in rows] == ["failed", "failed", "finished", "finished"]
    assert "NaN" in rows[0]["error"] and rows[2]["model.dropout"] != rows[3]["model.dropout"]
    assert b"## Failed trials" in (Location.of(output) / "summary.md").read()
    assert "hate" in hsrnn_dist.load(output).heads


@pytest.mark.slow
def test_a_trial_whose_process_dies_is_run_again(calm, tmp_path, hsrnn, monkeypatch):
    from hsrnn_dist.sweeps.dispatch import Dispatcher

    note, killed = Dispatcher.on_trial_result, []

    def kill_once(dispatcher, trial_id, result):
        note(dispatcher, trial_id, result)
        if result.get("message", "").startswith("Epoch 2/") and not killed:
            killed.append(psutil.Process(result["pid"]))
            killed[0].kill()

    monkeypatch.setattr(Dispatcher, "on_trial_result", kill_once)
    status, _, said = hsrnn("sweep", SWEEP, *keys(calm), "--output", tmp_path)
    assert status == 0 and "once more" in said and trials(tmp_path) == trials(calm / "out")
