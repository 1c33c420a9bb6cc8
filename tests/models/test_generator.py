import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.utils.rnn import pad_sequence

from hsrnn_dist.models.generator import Generator

END = 9
SENTENCES = st.lists(st.lists(st.integers(0, END - 1), max_size=7), min_size=1, max_size=4)


@pytest.fixture
def model():
    torch.manual_seed(0)
    return Generator(END, 4, 6, 2, 3, 0.1).double().eval()


def batch(sentences):
    words = pad_sequence([torch.tensor([*own, END]) for own in sentences], True, END)
    return words, torch.tensor([len(own) + 1 for own in sentences])


@given(SENTENCES)
def test_a_sentence_does_not_depend_on_its_batch(model, sentences):
    def first(rows):
        words, lengths = model.rewrite(*batch(rows), 1)
        losses = model(*batch(rows), torch.ones(len(rows), dtype=torch.long), torch.tensor(0))
        return words[0, : lengths[0] - 1], losses[0]

    torch.testing.assert_close(first(sentences), first(sentences[:1]))


def test_transfer_trains_the_generator_and_never_the_classifier(model):
    model(*batch([[1, 2, 3], [4]]), torch.tensor([0, 2]), torch.tensor(0.5))[:, 2].sum().backward()
    for name, parameter in model.named_parameters():
        assert bool(parameter.grad.any()) != name.startswith("classifier"), name
