"""HSRNN as it is usually written: padded and masked. It has our model's parameters and outputs."""

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, pad

from hsrnn_dist.models.hsrnn import GAIN, HSRNN, Level


class PaddedHSRNN(nn.Module):
    def __init__(self, model: HSRNN, bucket: int | None = None) -> None:
        """With `bucket`, sequences are sorted by length and padded that many at a time."""
        super().__init__()
        self.model, self.bucket = model, bucket

    def forward(self, words: Tensor, sentence_lengths: Tensor, document_lengths: Tensor) -> Tensor:
        model = self.model
        sentences = self.level(model.sentence, model.dropout(model.embedding(words)), sentence_lengths)
        documents = self.level(model.document, model.dropout(GAIN * sentences), document_lengths)
        return model.output(model.dropout(GAIN * documents))

    def level(self, level: Level, packed: Tensor, lengths: Tensor) -> Tensor:
        order, starts, outputs = lengths.argsort(), lengths.cumsum(0) - lengths, []
        for group in order.split(self.bucket or len(order)):
            place = torch.arange(int(lengths[group].max()), device=packed.device)
            mask = place < lengths[group, None]
            outputs.append(_encode(level, packed[(starts[group, None] + place) * mask], mask[..., None]))
        return torch.cat(outputs)[order.argsort()]


def _encode(level: Level, x: Tensor, mask: Tensor) -> Tensor:
    p, size, inside = level.encoder, level.encoder.hidden, mask.to(x.dtype)
    from_input, count = linear(x, p.U, p.b), inside.sum(1, keepdim=True)
    h, q = p.h0 * inside, p.h0.expand(len(x), 1, -1)
    c, c_q = torch.zeros_like(h), torch.zeros_like(q)
    for _ in range(p.steps):
        wide_h, wide_c = pad(h, (0, 0, 1, 1)), pad(c, (0, 0, 1, 1))
        gates = linear(torch.cat([wide_h[:, :-2], h, wide_h[:, 2:]], 2), p.W) + from_input + linear(q, p.V)
        mixing, o, u = gates.split([5 * size, size, size], 2)
        own, left, right, keep, whole = mixing.sigmoid().unflatten(2, (5, -1)).softmax(2).unbind(2)
        next_c = own * u.tanh() + left * wide_c[:, :-2] + right * wide_c[:, 2:] + keep * c + whole * c_q
        from_q, to_items = linear(q, p.A, p.d).split([2 * size, size], 2)
        g, o_q = (from_q + linear(h.sum(1, keepdim=True) / count, p.B)).sigmoid().chunk(2, 2)
        gamma, phi = g.exp(), (to_items + linear(h, p.B_f)).sigmoid().exp() * inside
        c_q = (gamma * c_q + (phi * c).sum(1, keepdim=True)) / (gamma + phi.sum(1, keepdim=True))
        q, c = o_q * c_q.tanh(), next_c * inside
        h = o.sigmoid() * c.tanh()
    alpha = level.context(level.project(h + q).tanh()).masked_fill(~mask, -torch.inf).softmax(1)
    return (alpha * h).sum(1)
