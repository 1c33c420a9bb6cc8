import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import AutoConfig, AutoModel, AutoModelForSequenceClassification

from hsrnn_dist.models.bert_mtl import BertMTL, SequenceClassifier

KINDS = ["bert", "roberta", "xlm-roberta", "distilbert", "albert", "electra", "modernbert"]
texts = st.lists(st.lists(st.integers(3, 29), min_size=1, max_size=6), min_size=1, max_size=5)


def tiny(auto_class, kind):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_attention_heads": 2, "num_hidden_layers": 2, "intermediate_size": 32}
    config = AutoConfig.for_model(kind, vocab_size=30, pad_token_id=1, initializer_range=0.3, **sizes)
    return auto_class.from_config(config).eval()


def packed(batch):
    return torch.tensor([token for text in batch for token in text]), torch.tensor(list(map(len, batch)))


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=5)
@given(texts)
def test_outputs_and_gradients_match_the_encoder_on_each_text_alone(kind, batch):
    model = BertMTL(tiny(AutoModel, kind), 4, dropout=0).eval()
    outputs = [model.encoder(torch.tensor([text])) for text in batch]
    alone = model.heads(torch.cat([out.get("pooler_output", out.last_hidden_state[:, 0]) for out in outputs]))
    together = model(*packed(batch))
    torch.testing.assert_close(together, alone, atol=1e-4, rtol=1e-4)
    ours, theirs = (torch.autograd.grad(out.sum(), list(model.parameters())) for out in (together, alone))
    torch.testing.assert_close(ours, theirs, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("kind", KINDS)
def test_sequence_classifiers_give_their_own_logits(kind):
    classifier, batch = tiny(AutoModelForSequenceClassification, kind), [[3, 4], [5, 6], [7, 8, 9, 10]]
    alone = torch.cat([classifier(torch.tensor([text])).logits for text in batch])
    torch.testing.assert_close(SequenceClassifier(classifier)(*packed(batch)), alone, atol=1e-4, rtol=1e-4)
