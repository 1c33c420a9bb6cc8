import json
from dataclasses import replace

import numpy as np
import pytest
import torch

import hsrnn_dist
from hsrnn_dist.config.loading import load_config
from hsrnn_dist.corpora.selection import load_splits
from hsrnn_dist.tasks.folder import load_model, save_model
from hsrnn_dist.tasks.predictor import score_texts
from hsrnn_dist.training.plan import make_plan
from tests.support import CLASSIFIER, RANKER, ROOT, SAMPLE, sample_rows, write_csv


@pytest.fixture
def evaluate(hsrnn):
    return lambda *arguments: json.loads(hsrnn("evaluate", *arguments, "--json")[1])


def test_every_row_counts_once_in_the_whole_and_in_its_group(evaluate, hsrnn, tmp_path):
    rows = [
        {"Body": f"{row['text']} again", "rude": row["hate"].lower(), "site": "ab"[n % 2]}
        for n, row in enumerate(sample_rows("posts"))
    ]
    rows = [row for row in rows if row["rude"]][:101]
    arguments = (
        write_csv(tmp_path / "own.csv", rows),
        "--model",
        CLASSIFIER,
        "--text-column",
        "body",
        "--label",
        "hate=rude",
        "--by",
        "site",
    )
    report = evaluate(*arguments)
    predicted = hsrnn_dist.load(CLASSIFIER).predict(row["Body"] for row in rows)
    right = sum(ours["hate_label"].lower() == row["rude"] for ours, row in zip(predicted, rows, strict=True))
    assert report["metrics"]["hate"]["accuracy"] == pytest.approx(right / 101)
    assert sum(group["hate"]["rows"] for group in report["groups"].values()) == report["rows"] == 101
    assert "site=a" in hsrnn("evaluate", *arguments)[1]


def test_training_rows_are_not_scored_unless_asked_for(evaluate):
    held_out = evaluate(SAMPLE / "stories.csv", "--model", RANKER)
    assert (held_out["rows"], held_out["left_out"]) == (21, {"the model was trained on it": 119})
    assert evaluate("sample_stories", "--model", RANKER, "--split", "train")["rows"] == 119
    assert evaluate("sample_stories", "--model", RANKER, "--split", "all")["rows"] == 140


def test_mistakes_are_named(refusal, tmp_path):
    assert "no column 'site'" in refusal("evaluate", "sample_posts", "--model", CLASSIFIER, "--by", "site")
    assert "no rows for --split test" in refusal(
        "evaluate", "sample_posts", "--model", CLASSIFIER, "--split", "test"
    )
    chinese = write_csv(tmp_path / "zh.csv", [{"text": "你好", "hate": "NOT"}])
    assert "reads Latin script" in refusal("evaluate", chinese, "--model", CLASSIFIER)
    odd = write_csv(tmp_path / "odd.csv", [{"text": "hi", "hate": "2"}])
    assert "unknown hate label '2'" in refusal("evaluate", odd, "--model", CLASSIFIER)


def test_held_out_rows_shape_neither_vocabulary_nor_omega_nor_the_first_weights(tmp_path):
    def prepared(text, joy):
        rows = [{**row, "split": "train"} for row in sample_rows("stories")]
        rows += [
            {**rows[0], "text": f"{text}{split}", "Joy": joy, "split": split} for split in ("dev", "test")
        ]
        source = (
            f"data.train={{path: {write_csv(tmp_path / 'a.csv', rows)}, intensities: [Joy, Love, Sorrow]}}"
        )
        config = load_config(ROOT / "configs/sample/hsrnn.yaml", [source])
        plan, model = make_plan(config, load_splits(config), print)
        return (
            plan.task.vocabulary.words,
            plan.task.omega.tolist(),
            [own.tolist() for own in model.state_dict().values()],
        )

    assert prepared("长颈鹿，" * 9, "1") == prepared("开心，" * 9, "0.1")


def test_the_probe_gives_the_flagged_share_of_each_kind_and_cannot_be_trained_on(evaluate):
    groups = evaluate("identity_probe", "--model", CLASSIFIER, "--by", "kind")["groups"]
    harmless, abusive = groups["harmless"]["hate"], groups["abusive"]["hate"]
    assert (harmless["rows"], abusive["rows"]) == (240, 200)
    assert (1 - harmless["flagged"], abusive["flagged"]) == pytest.approx(
        (harmless["accuracy"], abusive["accuracy"])
    )
    config = load_config(ROOT / "configs/sample/bert_mtl.yaml", ["data.train=[sample_posts,identity_probe]"])
    assert set(load_splits(config).train["corpus"].to_pylist()) == {"sample_posts"}


def test_calibration_is_stored_applied_and_keeps_the_hate_heads_consistent(tmp_path):
    config = load_config(ROOT / "configs/sample/bert_mtl.yaml")
    splits = load_splits(config)
    stored = load_model(CLASSIFIER).placed(torch.device("cpu"), "fp32")
    task = replace(stored.task, class_weights=make_plan(config, splits, print)[0].task.class_weights)
    texts, targets = splits.validation["text"].to_pylist(), task.targets(splits.validation)
    tuned, expected = task.tuned(raw := score_texts(stored, texts), targets)
    save_model(tmp_path, tuned, stored.module.state_dict(), splits, {})
    scores = score_texts(load_model(str(tmp_path)).placed(torch.device("cpu"), "fp32"), texts)
    for head, truth in task.by_head(targets).items():
        assert scores[head] == pytest.approx(expected[head], abs=1e-5)
        if head != "hate_type":
            assert -np.log(scores[head][truth > 0]).mean() < -np.log(raw[head][truth > 0]).mean()
    harmless = [task.top_labels(head, scores[head]) == label for head, label in task.config.harmless.items()]
    assert (harmless[0] == harmless[1]).all()
