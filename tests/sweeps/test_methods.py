import pyarrow.parquet as pq
import pytest
from scipy import stats

import hsrnn_dist
from hsrnn_dist.sweeps.methods import paired_p
from tests.support import ROOT

CONFIG = ROOT / "configs/sample/hsrnn.yaml"


def test_the_paired_test_is_the_t_test_with_a_wider_variance():
    gaps = [0.02, 0.01, 0.03, -0.01, 0.02]
    t = stats.ttest_1samp(gaps, 0).statistic / (1 + 5 / 4) ** 0.5
    assert paired_p(gaps, 5) == pytest.approx(2 * stats.t.sf(t, 4))
    assert paired_p([0, 0], 2) == 1


def test_mistakes_are_named(refusal, tmp_path):
    assert "use hsrnn sweep" in refusal("train", CONFIG, "model.method=ridge", "--output", tmp_path)
    assert "did you mean 'ml_knn'" in refusal("sweep", CONFIG, "sweep.compare.model.method=[mlknn]")


@pytest.mark.slow
def test_one_command_compares_networks_and_other_methods_on_the_same_folds(cluster, hsrnn, tmp_path):
    keys = "sweep.compare.model.method=[hsrnn,han,slstm_att,edl,prior]", "sweep.grid.train.lr=[0.01]"
    status, _, said = hsrnn("sweep", CONFIG, *keys, "data.folds=2", "train.epochs=2", "--output", tmp_path)
    assert status == 0 and "failed" not in said
    rows = pq.read_table(tmp_path / "trials.parquet").to_pylist()
    assert len({row["model.setting"] for row in rows if row["model.method"] == "edl"}) == 4
    assert len({(row["fold"], row["test_reader_emotion_rows"]) for row in rows}) == 2
    summary = (tmp_path / "summary.md").read_text()
    assert "| EDL †, ξ=" in summary and "| HAN, train.lr=0.01 |" in summary and "AP against HSRNN" in summary
    assert hsrnn_dist.load(tmp_path).predict(["今天很开心。"])[0]["reader_emotion_label"]
