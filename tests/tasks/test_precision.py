import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import hsrnn_dist
from hsrnn_dist.config.schema import Source
from hsrnn_dist.corpora.splits import Splits
from hsrnn_dist.hardware import has_instructions
from hsrnn_dist.models.int8 import Int8Linear
from hsrnn_dist.tasks import folder
from hsrnn_dist.tasks.folder import load_model, save_precisions
from hsrnn_dist.tasks.precision import vetted
from tests.support import CLASSIFIER, RANKER, STORED, sample_rows

pytestmark = pytest.mark.skipif(
    torch.cuda.is_available() or not has_instructions("int8", torch.device("cpu")),
    reason="needs int8 on a CPU",
)
TEXTS = [row["text"] for row in sample_rows("posts")]
INT8 = STORED / "bert_mtl_int8"


def vet(model, rows=None):
    table = model.task.read(Source(path="sample_posts"))
    return vetted(model, Splits([table], table[:rows], table[:0], {}), ["hate"])[0]


def hate_scores(predictor, texts=TEXTS):
    return np.array([row["hate_scores"]["HOF"] for row in predictor.predict(texts)])


def runs_in(name):
    (model,) = hsrnn_dist.load(name).models
    is_int8 = any(isinstance(layer, Int8Linear) for layer in model.module.modules())
    return "int8" if is_int8 else next(model.module.parameters()).dtype


def test_a_model_that_passes_is_scored_in_int8_close_to_fp32(tmp_path):
    save_precisions(tmp_path, vet(load_model(CLASSIFIER)))
    exact = hate_scores(hsrnn_dist.load(CLASSIFIER, precision="fp32"))
    for name in (tmp_path, INT8):
        assert runs_in(name) == "int8"
        assert 0 < np.abs(hate_scores(hsrnn_dist.load(name)) - exact).max() < 0.02


def test_a_model_that_rounding_would_change_stays_in_fp32(tmp_path):
    model = load_model(CLASSIFIER)
    module, pooled = model.module.float().eval(), []
    with module.heads.register_forward_pre_hook(lambda _, inputs: pooled.append(inputs[0].clone())):
        model.task.logits(module, model.task.encode(TEXTS))
    # The heads now read the directions in which the encoder's output varies least, where rounding shows most.
    mean = torch.cat(pooled).mean(0)
    faint = torch.linalg.svd(torch.cat(pooled) - mean).Vh[-module.heads.out_features :].contiguous()
    module.heads.load_state_dict({"weight": faint, "bias": -faint @ mean})
    model = vet(model)
    assert [report["approved"] for report in model.precisions.values()] == [False, False]
    save_precisions(tmp_path, model)
    assert runs_in(tmp_path) == torch.float32


def test_too_few_validation_rows_cannot_approve_int8():
    assert list(vet(load_model(CLASSIFIER), 100).precisions) == ["bf16"]


@pytest.mark.parametrize(("instructions", "expected"), [({"bf16"}, torch.bfloat16), (set(), torch.float32)])
def test_other_hardware_gets_what_it_has(monkeypatch, instructions, expected):
    monkeypatch.setattr(folder, "has_instructions", lambda precision, _: precision in instructions)
    assert runs_in(INT8) == expected
    with pytest.raises(hsrnn_dist.UserError, match="VNNI"):
        hsrnn_dist.load(INT8, precision="int8")


def test_int8_is_refused_for_a_model_without_it():
    with pytest.raises(hsrnn_dist.UserError, match="no int8 weights"):
        hsrnn_dist.load(RANKER, precision="int8")


@settings(max_examples=10)
@given(st.lists(st.sampled_from(TEXTS), min_size=2, max_size=30))
def test_in_int8_a_row_does_not_depend_on_its_batch(texts):
    predictor = hsrnn_dist.load(INT8)
    assert hate_scores(predictor, texts)[0] == pytest.approx(hate_scores(predictor, texts[:1])[0], abs=1e-6)
