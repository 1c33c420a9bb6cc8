import torch
from hypothesis import given
from hypothesis import strategies as st

from hsrnn_dist.models.comparisons import HAN, BiGRU, FlatSLSTM
from hsrnn_dist.models.segments import Segments

LENGTHS = st.lists(st.integers(1, 6), min_size=1, max_size=6)


@given(LENGTHS)
def test_the_packed_gru_gives_what_each_sequence_gives_alone(lengths):
    torch.manual_seed(0)
    encoder, x = BiGRU(3, 4, 1, 1), torch.randn(sum(lengths), 3)
    h, _ = encoder(x, Segments(torch.tensor(lengths), len(x)))
    torch.testing.assert_close(h, torch.cat([encoder.gru(part)[0] for part in x.split(lengths)]))


def test_only_han_heeds_sentence_boundaries_and_neither_heeds_the_batch():
    torch.manual_seed(0)
    words = torch.randint(9, (10,))
    for network, heeds in ((FlatSLSTM, False), (HAN, True)):
        model = network(9, 4, 6, 3, 2, 1, 0)
        both = model(words, torch.tensor([2, 4, 4]), torch.tensor([2, 1]))
        torch.testing.assert_close(both[:1], model(words[:6], torch.tensor([2, 4]), torch.tensor([2])))
        assert torch.allclose(both[:1], model(words[:6], torch.tensor([6]), torch.tensor([1]))) != heeds
