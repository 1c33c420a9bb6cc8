import pytest

from hsrnn_dist.addresses import lasting, located
from hsrnn_dist.config.loading import load_config
from hsrnn_dist.storage import Location
from hsrnn_dist.training.defaults import default_output, with_sample
from tests.support import RANKER, ROOT

HSRNN = ROOT / "configs/sample/hsrnn.yaml"


@pytest.fixture
def job(tmp_path, monkeypatch):
    (folder := tmp_path / "job").mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("RAY_JOB_CONFIG_JSON_ENV_VAR", "{}")
    return folder


def test_without_storage_a_job_refuses_relative_paths_at_once(job, refusal, tmp_path):
    assert "temporary folder" in refusal("train", HSRNN, "--output", "runs/a")
    assert "temporary folder" in refusal("label", "in.csv", "--model", RANKER, "--output", tmp_path)
    assert "HSRNN_STORAGE" in refusal("train", HSRNN, "data.train=data/a.csv", "--output", tmp_path)


def test_with_storage_they_are_under_it_unless_uploaded(job, place, monkeypatch):
    monkeypatch.setenv("HSRNN_STORAGE", place)
    (Location.of(place) / "data/a.csv").write(b"text")
    (job / "mine.yaml").touch()
    assert lasting("./runs/a") == f"{place}/runs/a" and lasting("/runs/a") == "/runs/a"
    assert [located(name) for name in ("data/*.csv", "mine.yaml", "unitary/toxic-bert")] == [
        f"{place}/data/*.csv",
        "mine.yaml",
        "unitary/toxic-bert",
    ]


def test_outside_a_job_a_path_is_as_typed(monkeypatch):
    monkeypatch.setenv("HSRNN_STORAGE", "/shared")
    assert lasting("runs/a") == "runs/a"


def test_the_default_run_folder_follows_the_recipe_and_not_the_workers():
    def output(*keys):
        path, overrides = with_sample(keys[0], list(keys[1:]))
        return default_output(path, load_config(path, overrides), False)

    assert output("seed=1") == output("seed=1", "cluster.workers=2") == output(str(HSRNN), "seed=1")
    assert output("seed=1") != output("seed=2")
