import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch._subclasses import FakeTensorMode

from hsrnn_dist.models.attention import PackedAttention
from hsrnn_dist.models.dropout import dropout
from hsrnn_dist.models.segments import Segments


def attention(lengths):
    return PackedAttention(Segments(torch.tensor(lengths), sum(lengths)))


@given(st.lists(st.integers(1, 5), min_size=1, max_size=6), st.booleans())
def test_every_way_gives_each_text_its_own_attention(lengths, one_query_a_text):
    torch.manual_seed(0)
    key, value = torch.randn(2, sum(lengths), 2, 8)
    query = torch.randn(len(lengths) if one_query_a_text else sum(lengths), 2, 8)
    texts = zip(
        query.split(1 if one_query_a_text else lengths), key.split(lengths), value.split(lengths), strict=True
    )
    expected = torch.cat(
        [
            torch.einsum("hqk,khd->qhd", (torch.einsum("qhd,khd->hqk", q, k) / 8**0.5).softmax(2), v)
            for q, k, v in texts
        ]
    )
    attend = attention(lengths)
    for way in (attend.by_length, attend.padded):
        for chance in (0.0, 1e-9):  # Any dropout takes another path.
            torch.testing.assert_close(way(query, key, value, chance), expected)


@pytest.mark.parametrize("queries", [9, 3])
def test_torch_accepts_the_call_to_its_variable_length_kernel(queries):
    attend = attention([2, 3, 4])
    with FakeTensorMode(allow_non_fake_inputs=True):
        query, key = (torch.empty(count, 2, 8, dtype=torch.bfloat16) for count in (queries, 9))
        assert attend.flash(query, key, key).shape == query.shape


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.bfloat16, torch.float16])
def test_dropout_keeps_the_mean_and_follows_torchs_seed(dtype):
    x = torch.ones(333, 301, dtype=dtype)
    torch.manual_seed(0)
    first, second = dropout(x, 0.2), dropout(x, 0.2)
    torch.manual_seed(0)
    assert torch.equal(first, dropout(x, 0.2)) and not torch.equal(first, second)
    assert set(first.unique().tolist()) == {0, 1.25}
    assert first.double().mean() == pytest.approx(1, abs=0.01)
