"""An export in, through real Ray Train and DeepSpeed on two workers, and rewrites out."""

import json
from itertools import product

import pytest

import hsrnn_dist
from hsrnn_dist.config.loading import load_config
from hsrnn_dist.training.run import train
from tests.support import CLASSIFIER, ROOT, STORED

CONFIG = ROOT / "configs/generator/blogs.yaml"
MOODS = {"Sorrow": "sad", "Joy": "glad", "Love": "fond"}


def write_export(folder, format="jsonl"):
    people, things = ["Ann", "Bo", "Cy", "Di", "Ed", "Flo"], ["rain", "news", "trip", "song", "game"]
    frames = ["{} is {} about the {}.", "Today {} felt {} after the {}!", "{} was {}, given the {}"]
    parts = {"train": [], "validation": [], "test": []}
    for number, (frame, person, thing) in enumerate(product(frames, people, things)):
        rows = parts[{0: "validation", 1: "test"}.get(number % 11, "train")]
        rows += [{"text": frame.format(person, mood, thing), "label": label} for label, mood in MOODS.items()]
    # Names that occur once, as in real text, teach it to carry an unknown word over.
    parts["train"] += [
        {"text": frame.format(f"x{number}", MOODS[label], thing), "label": label}
        for number, (frame, thing, label) in enumerate(product(frames, things, ["Sorrow", "Joy"]))
    ]
    folder.mkdir()
    for split, rows in parts.items():
        (folder / f"{split}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    record = {"options": {"format": format}, "files": [f"{split}.jsonl" for split in parts]}
    (folder / "export.json").write_text(json.dumps(record))
    return folder


@pytest.fixture(scope="module")
def run(cluster, tmp_path_factory):
    folder = tmp_path_factory.mktemp("generator")
    keys = [f"data.train={write_export(folder / 'export')}", "cluster={workers: 2, device: cpu}"]
    keys += ["model={family: generator, embedding: 24, hidden: 32, code: 8, reconstruction_epochs: 4}"]
    keys += ["model.transfer_weight=1", "train={epochs: 12, patience: 12, lr: 0.02, batch_size: 16}"]
    train(load_config(CONFIG, keys), folder / "run")
    return folder / "run"


def test_it_changes_the_emotion_and_back_and_leaves_the_rest(run, hsrnn):
    text = "Zelda is SAD about the  news.\n\nToday Bo felt sad after the trip!"
    status, output, _ = hsrnn("generate", "--model", run, "--to", "joy", text)
    joyful = "Zelda is glad about the  news.\n\nToday Bo felt glad after the trip!"
    assert (status, json.loads(output)) == (0, {"text": text, "rewrite": joyful})
    assert hsrnn_dist.load_generator(run).rewrite([joyful], "Sorrow") == [text.replace("SAD", "sad")]


def test_the_run_keeps_the_exports_splits_and_counts_other_labels(run):
    metrics = json.loads((run / "metrics.json").read_text())
    assert metrics["rows"] == {"train": 174, "validation": 18, "test": 18}
    assert metrics["left_out"] == {"a label that the model lacks": 90}
    first, last = metrics["history"][0]["validation"]["label"], metrics["test"]["label"]
    assert first["transfer_score"] < last["transfer_score"]
    assert last["on_target"] == 1 and last["words_kept"] == pytest.approx(0.86, abs=0.02)
    assert "transfer_score" in (run / "report.html").read_text()


def test_a_stored_generator_rewrites_as_it_did():
    expected = json.loads((STORED.parent / "v2/rewrites.json").read_text("utf-8"))
    generator = hsrnn_dist.load_generator(STORED.parent / "v2/generator")
    assert generator.rewrite(expected, "Joy") == list(expected.values())
    assert generator.rewrite([], "Joy") == []


def test_mistakes_are_named(refusal, tmp_path):
    model, output = STORED.parent / "v2/generator", ["--output", tmp_path / "run"]
    assert "did you mean 'Joy'" in refusal("generate", "--model", model, "--to", "Joyy", "a day")
    assert "text 1 is not in Latin script" in refusal(
        "generate", "--model", model, "--to", "Joy", "a", "难过"
    )
    assert "is no generator" in refusal("generate", "--model", CLASSIFIER, "--to", "Joy", "a day")
    assert "use hsrnn generate" in refusal("predict", "--model", model, "a day")
    assert "only learn to copy" in refusal("train", CONFIG, "train.epochs=1", *output)
    assert "at most 2" in refusal("train", CONFIG, "deepspeed.zero_stage=3", *output)
    texar, jsonl = (f"data.train={write_export(tmp_path / name, name)}" for name in ("texar", "jsonl"))
    assert "--format jsonl" in refusal("train", CONFIG, texar, *output)
    assert "the model's labels (a, b)" in refusal("train", CONFIG, jsonl, "model.labels=[a,b]", *output)
