"""`hsrnn train` through real Ray Data, Ray Train and DeepSpeed."""

import json

import pytest
import torch
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import hsrnn_dist
from hsrnn_dist.config.loading import load_config
from hsrnn_dist.errors import UserError
from hsrnn_dist.storage import Location
from hsrnn_dist.training.run import train
from hsrnn_dist.training.run_folder import open_run
from tests.support import ROOT, sample_rows, write_csv

BERT, HSRNN = ROOT / "configs/sample/bert_mtl.yaml", ROOT / "configs/sample/hsrnn.yaml"


@pytest.fixture(scope="module")
def runs(cluster, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    rows = sample_rows("posts")
    hate = [{name: row[name] for name in ("text", "hate", "hate_type")} for row in rows if row["hate"]][:201]
    splits = ["validation"] * 101 + ["test"] * 9 + ["train"] * 91
    write_csv(folder / "hate.csv", [{**row, "split": split} for row, split in zip(hate, splits, strict=True)])
    write_csv(
        folder / "emotion.csv", [{"text": row["text"], "emotion": row["emotion"]} for row in rows[250:]]
    )
    keys = [
        f"data.train={folder}/hate.csv",
        f"data.auxiliary={folder}/emotion.csv",
        "train.epochs=2",
        "train.lr=1e-3",
    ]
    keys += ["model.dropout=0", "model.scratch.dropout=0", "deepspeed.precision=fp32", "cluster.device=cpu"]
    for workers in (1, 2):
        train(load_config(BERT, [*keys, f"cluster.workers={workers}"]), folder / str(workers))
    return folder


def metrics_of(run):
    return json.loads((run / "metrics.json").read_text())


def test_two_workers_reach_the_weights_of_one_and_count_every_row(runs):
    torch.testing.assert_close(
        *(load_file(runs / n / "model/model.safetensors") for n in "12"), atol=1e-4, rtol=0
    )
    for workers in (1, 2):
        metrics = metrics_of(runs / str(workers))
        assert metrics["workers"] == workers
        assert (metrics["validation"]["hate"]["rows"], metrics["test"]["hate"]["rows"]) == (101, 9)


def test_the_run_folder_explains_itself(runs, hsrnn):
    run, metrics = runs / "2", metrics_of(runs / "2")
    assert {path.name for path in run.iterdir()} == {
        "_state",
        "config.yaml",
        "metrics.json",
        "model",
        "report.html",
        "tensorboard",
    }
    assert load_config(run / "config.yaml").cluster.workers == 2
    curve = EventAccumulator(str(run / "tensorboard")).Reload().Scalars("validation/hate/macro_f1")
    assert [point.value for point in curve] == pytest.approx(
        [e["validation"]["hate"]["macro_f1"] for e in metrics["history"]]
    )
    assert list(hsrnn_dist.load(run).heads) == ["hate", "hate_type", "emotion"]
    options = "--model", run / "model", "--split", "validation", "--precision", "fp32", "--json"
    again = json.loads(hsrnn("evaluate", runs / "hate.csv", *options)[1])
    assert again["metrics"]["hate"] == metrics["validation"]["hate"]


def test_a_finished_run_survives_a_rerun_and_a_failed_overwrite(runs, refusal):
    before = (runs / "1/model/model.safetensors").read_bytes(), metrics_of(runs / "1")
    assert "finished run" in refusal("train", HSRNN, "--output", runs / "1")
    keys = "train.lr=1e30", "train.clip=0", "cluster.workers=2", "cluster.device=cpu"
    assert "NaN" in refusal("train", BERT, *keys, "--output", runs / "1", "--overwrite")
    assert ((runs / "1/model/model.safetensors").read_bytes(), metrics_of(runs / "1")) == before


def test_two_jobs_cannot_share_a_run_folder(tmp_path, refusal):
    with pytest.raises(UserError, match="stop"), open_run(Location.of(tmp_path), overwrite=False):
        assert "another job" in refusal("train", HSRNN, "--output", tmp_path)
        raise UserError("stop")


def test_a_users_own_files_are_not_replaced(tmp_path, refusal):
    (tmp_path / "config.yaml").write_text("mine")
    assert "config.yaml" in refusal("train", HSRNN, "--output", tmp_path, "--overwrite")


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("data.train=absent.csv", "not found: absent.csv"),
        ("data.train={path: posts.csv, text_column: body}", "no column 'body'"),
        ("data.train={path: posts.csv, labels: {hate: rude}}", "no column 'rude'"),
        ("data.train=posts.csv", "id p2: unknown hate label 'maybe'"),
        ("data.train=sample_stories", "no usable row"),
        ("model.encoder=no/such/model", "no/such/model"),
        ("train.judged_heads=[hat]", "did you mean 'hate'"),
        ("cluster.workers=4096", "do not fit"),
        ("train.epoch=1", "train.epochs"),
    ],
)
def test_mistakes_end_with_one_line(cluster, refusal, tmp_path, monkeypatch, override, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "posts.csv").write_text("id,text,hate\np1,fine,not\np2,odd,maybe\n")
    assert cause in refusal("train", BERT, override, "--output", "run")
