"""Hugging Face folders, as classifiers and as encoders."""

import pytest
import torch
from transformers import BertConfig, BertForSequenceClassification, BertModel, BertTokenizer, pipeline

import hsrnn_dist
from hsrnn_dist.config.loading import load_config
from hsrnn_dist.corpora.selection import load_splits
from hsrnn_dist.tasks.folder import load_model, save_model
from hsrnn_dist.tasks.predictor import score_texts
from hsrnn_dist.training.plan import make_plan
from tests.support import ROOT

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "you", "are", "nice", "rude", "day", "[", "]", "sep"]


def save(folder, model_class, labels=("a", "b"), **options):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_attention_heads": 2, "num_hidden_layers": 1, "intermediate_size": 16}
    config = BertConfig(
        vocab_size=len(WORDS), id2label=dict(enumerate(labels)), initializer_range=0.5, **sizes, **options
    )
    model_class(config).save_pretrained(folder)
    BertTokenizer(vocab={word: index for index, word in enumerate(WORDS)}).save_pretrained(folder)
    return folder


@pytest.mark.parametrize("problem", ["single_label_classification", "multi_label_classification"])
def test_scores_are_the_pipelines_under_the_models_own_labels(tmp_path, problem):
    folder = save(
        tmp_path / "My-Model", BertForSequenceClassification, ["toxic", "not toxic"], problem_type=problem
    )
    ours, chinese = hsrnn_dist.load(folder, precision="fp32").predict(["you are nice", "你好"])
    (theirs,) = pipeline("text-classification", str(folder), top_k=None)(["you are nice"])
    assert ours["my_model_scores"] == pytest.approx({row["label"]: row["score"] for row in theirs}, abs=1e-4)
    assert ours["my_model_label"] == (theirs[0]["label"] if theirs[0]["score"] >= 0.5 else "none")
    assert chinese["my_model_label"] is None


def test_a_long_text_gets_its_most_harmful_window(tmp_path):
    model = load_model(str(save(tmp_path / "m", BertForSequenceClassification, ["non-toxic", "toxic"])))
    text = "nice day " * 100 + "you are rude " * 50
    windows = model.task.windows(model.module, model.task.encode([text])).logits.softmax(1)[:, 1]
    assert windows.max() > windows.mean()
    assert score_texts(model, [text])["m"][0, 1] == pytest.approx(windows.max().item())


def test_special_tokens_in_a_text_are_text(tmp_path):
    (tokens,) = load_model(str(save(tmp_path, BertForSequenceClassification))).task.encode(["[SEP]"])
    assert [WORDS[token] for token in tokens] == ["[", "sep", "]"]


def test_an_encoder_without_a_trained_head_is_refused(tmp_path, refusal):
    assert "not a trained sequence classifier" in refusal(
        "predict", "--model", save(tmp_path, BertModel), "hi"
    )


def test_a_model_folder_does_not_need_its_encoders_folder(tmp_path):
    encoder = save(tmp_path / "encoder", BertModel)
    config = load_config(ROOT / "configs/sample/bert_mtl.yaml", [f"model.encoder={encoder}"])
    splits = load_splits(config)
    plan, module = make_plan(config, splits, print)
    save_model(tmp_path / "model", plan.task, module.state_dict(), splits, {})
    encoder.rename(tmp_path / "gone")
    before = plan.task.scores(module.eval(), plan.task.encode(["you are nice"]))
    (row,) = hsrnn_dist.load(tmp_path / "model", precision="fp32").predict(["you are nice"])
    assert list(row["emotion_scores"].values()) == pytest.approx(before["emotion"][0], abs=1e-5)
    assert "neutral" not in row["emotion_scores"]
