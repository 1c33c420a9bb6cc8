import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import hsrnn_dist
from hsrnn_dist.tasks.base import batches_by_length
from hsrnn_dist.tasks.bert_mtl import reconcile
from hsrnn_dist.tasks.folder import load_model
from hsrnn_dist.tasks.predictor import Predictor
from tests.support import CLASSIFIER, RANKER, STORED, sample_rows

ENGLISH = [row["text"] for row in sample_rows("posts")]
CHINESE = [row["text"] for row in sample_rows("stories")]


@pytest.fixture(scope="module")
def both():
    return hsrnn_dist.load(RANKER, CLASSIFIER, precision="fp32")


def approx_row(row, tolerance=1e-4):
    return {
        name: pytest.approx(cell, abs=tolerance) if isinstance(cell, dict) else cell
        for name, cell in row.items()
    }


def test_format_1_model_folders_give_the_scores_they_gave_when_stored(both):
    expected = json.loads((STORED / "predictions.json").read_text("utf-8"))
    assert both.predict(expected) == [approx_row(row) for row in expected.values()]


@pytest.mark.parametrize("name", ["v2/cascade", "v3/hsrnn_with_bag"])
def test_later_formats_give_the_scores_they_gave_when_stored(name):
    folder = STORED.parent / name
    expected = json.loads((folder.parent / "predictions.json").read_text("utf-8"))
    model = hsrnn_dist.load(folder, precision="fp32")
    assert model.predict(expected) == [approx_row(row) for row in expected.values()]


def test_each_model_fills_its_heads_for_the_rows_it_reads(both):
    chinese, english, *neither = both.predict([CHINESE[0], ENGLISH[0], "Привет, мир", "12 😀", ""])
    assert chinese["hate_label"] is chinese["hate_scores"] is english["reader_emotion_ranked"] is None
    assert english["hate_label"] == max(english["hate_scores"], key=english["hate_scores"].get)
    scores = chinese["reader_emotion_scores"]
    assert chinese["reader_emotion_ranked"] == sorted(
        (name for name in scores if scores[name] > 0.1), key=scores.get, reverse=True
    )
    assert not any(cell for row in neither for cell in row.values())


@given(st.lists(st.sampled_from(ENGLISH[:20] + CHINESE[:20]), min_size=1, max_size=8))
def test_a_row_does_not_depend_on_its_batch(both, texts):
    assert both.predict(texts) == [approx_row(both.predict([text])[0], 1e-5) for text in texts]


def test_two_models_for_one_head_each_take_their_own_language():
    chinese, english = load_model(CLASSIFIER), load_model(CLASSIFIER)
    with pytest.raises(hsrnn_dist.UserError, match="both give"):
        Predictor([chinese, english])
    chinese.task.scripts = ["Han"]
    predictor = Predictor([chinese, english])
    assert predictor.readable(["你好", "hello", "你好你好你好 hi there"]).tolist() == [
        [True, False, True],
        [False, True, False],
    ]


@given(st.lists(st.floats(-30, 30, width=32), min_size=6, max_size=6), st.integers(0, 1), st.integers(0, 3))
def test_hate_and_its_type_never_contradict(logits, not_hate, no_type):
    hate, kind = reconcile(torch.tensor([logits[:2]]), torch.tensor([logits[2:]]), not_hate, no_type)
    assert (hate.argmax() == not_hate) == (kind.argmax() == no_type)
    assert hate[0] == pytest.approx(torch.tensor(logits[:2]).softmax(0).numpy(), abs=1e-3)
    assert kind.sum() == pytest.approx(1)


def test_abuse_in_the_last_sentence_of_a_long_text_is_found(both):
    calm, rude = "what a lovely day , i am so happy . " * 120, "you are an idiot and a loser , you moron"
    rows = both.predict([calm, calm + rude])
    assert [(row["hate_label"], row["hate_type_label"]) for row in rows] == [("NOT", "NONE"), ("HOF", "OFFN")]


@given(st.integers(0, 400))
def test_windows_cover_every_token(both, length):
    subwords = both.models[0].task.subwords
    windows = subwords.windows(np.arange(length))
    assert set(np.concatenate(windows)) == set(range(length))
    assert max(map(len, windows)) <= subwords.room


@given(st.lists(st.integers(1, 50)), st.integers(1, 100))
def test_batches_hold_every_row_within_the_budget(lengths, budget):
    batches = list(batches_by_length(lengths, budget))
    assert sorted(row for batch in batches for row in batch) == list(range(len(lengths)))
    assert all(
        len(batch) == 1 or len(batch) * max(lengths[row] for row in batch) <= budget for batch in batches
    )


@pytest.mark.parametrize(
    "texts", ["one text", [None], ["a" * 200_001], ["\ud83d"]], ids=["str", "None", "long", "half"]
)
def test_bad_texts_are_refused(both, texts):
    with pytest.raises(hsrnn_dist.UserError):
        both.predict(texts)


def test_predict_needs_neither_ray_nor_deepspeed():
    program = (
        "import sys; sys.modules.update(ray=None, deepspeed=None); from hsrnn_dist.cli import main; main()"
    )
    command = [
        sys.executable,
        "-c",
        program,
        "predict",
        "--model",
        RANKER,
        "--model",
        CLASSIFIER,
        "今天很开心",
        "[red]hi",
    ]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    first, second = map(json.loads, done.stdout.splitlines())
    assert first["reader_emotion_label"] and second["text"] == "[red]hi" and not done.stderr


def test_missing_damaged_and_newer_models_are_named(refusal, tmp_path):
    assert "model not found" in refusal("predict", "--model", tmp_path / "absent", "hi")
    assert "no model.json" in refusal("predict", "--model", tmp_path, "hi")
    folder = shutil.copytree(RANKER, tmp_path / "copy")
    (folder / "model.safetensors").write_bytes(b"cut")
    assert "damaged" in refusal("predict", "--model", folder, "hi")
    (folder / "model.json").write_text('{"format_version": 99}')
    assert "newer" in refusal("predict", "--model", folder, "hi")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_gives_the_cpus_scores(both):
    on_cpu = Predictor([load_model(RANKER), load_model(CLASSIFIER)]).place(torch.device("cpu"), "fp32")
    texts = ENGLISH[:20] + CHINESE[:20]
    assert both.predict(texts) == [approx_row(row, 1e-3) for row in on_cpu.predict(texts)]


def test_batches_shrink_after_running_out_of_memory():
    predictor, texts = (
        hsrnn_dist.load(CLASSIFIER, precision="fp32"),
        [row["text"] for row in sample_rows("posts")],
    )
    expected, room, failures = [row["hate_scores"]["HOF"] for row in predictor.predict(texts)], 300, []

    def limited(_, __, inputs):
        if len(inputs["tokens"]) > room:
            failures.append(len(inputs["tokens"]))
            raise torch.OutOfMemoryError

    predictor.models[0].module.register_forward_pre_hook(limited, with_kwargs=True)
    assert [row["hate_scores"]["HOF"] for row in predictor.predict(texts)] == pytest.approx(
        expected, abs=1e-5
    )
    assert failures
    failures.clear()
    predictor.predict(texts)
    assert not failures
    room = 1
    with pytest.raises(hsrnn_dist.UserError, match="out of memory on a single text"):
        predictor.predict(texts)
