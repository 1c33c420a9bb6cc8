"""The sentence-state LSTM (Zhang et al. 2018): equations 3-20 of the HSRNN paper, on packed sequences."""

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from hsrnn_dist.models.segments import Segments


class SLSTM(nn.Module):
    """All items update at once from their neighbours and from their sequence's global state q."""

    def __init__(self, inputs: int, hidden: int, steps: int, window: int = 1) -> None:
        super().__init__()
        self.hidden, self.steps, self.window = hidden, steps, window

        def weight(gates: int, features: int) -> nn.Parameter:
            return nn.Parameter(torch.randn(gates * hidden, features) / features**0.5)

        # The item gates, stacked as i, l, r, f, s, o, u.
        self.W, self.U, self.V = weight(7, (2 * window + 1) * hidden), weight(7, inputs), weight(7, hidden)
        self.b = nn.Parameter(torch.zeros(7 * hidden))
        # The global state's gates: A reads q for g, o and f; B reads the mean of h for g and o; B_f reads h.
        self.A, self.B, self.B_f = weight(3, hidden), weight(2, hidden), weight(1, hidden)
        self.d = nn.Parameter(torch.zeros(3 * hidden))
        self.h0 = nn.Parameter(torch.randn(hidden) * 0.05)

    def forward(self, x: Tensor, segments: Segments) -> tuple[Tensor, Tensor]:
        """x [items, inputs] → h [items, hidden], q [sequences, hidden]"""
        offsets = range(-self.window, self.window + 1)
        inside = {offset: segments.has_neighbour(offset).to(x.dtype) for offset in offsets if offset}

        def shift(values: Tensor, offset: int) -> Tensor:
            return values.roll(-offset, 0) * inside[offset] if offset else values

        from_input = linear(x, self.U, self.b)  # The same at every step.
        h, q = self.h0.expand(len(x), -1), self.h0.expand(len(segments.lengths), -1)
        c, c_q = torch.zeros_like(h), torch.zeros_like(q)
        for _ in range(self.steps):
            xi = torch.cat([shift(h, offset) for offset in offsets], 1)
            gates = torch.addmm(from_input + segments.spread(linear(q, self.V)), xi, self.W.T)
            mixing, o, u = gates.split([5 * self.hidden, self.hidden, self.hidden], 1)
            own, left, right, keep, whole = mixing.sigmoid().unflatten(1, (5, -1)).softmax(1).unbind(1)
            next_c = own * u.tanh() + left * shift(c, -1) + right * shift(c, 1) + keep * c
            next_c = next_c + whole * segments.spread(c_q)
            q, c_q = self._update_global(h, c, q, c_q, segments)
            h, c = o.sigmoid() * next_c.tanh(), next_c
        return h, q

    def _update_global(
        self, h: Tensor, c: Tensor, q: Tensor, c_q: Tensor, segments: Segments
    ) -> tuple[Tensor, Tensor]:
        mean = (segments.sum(h) / segments.lengths[:, None]).to(h.dtype)
        from_q, from_q_to_items = linear(q, self.A, self.d).split([2 * self.hidden, self.hidden], 1)
        g, o = (from_q + linear(mean, self.B)).sigmoid().chunk(2, 1)
        # A softmax over n + 1 sigmoids. They lie in (0, 1), so exp needs no shift.
        gamma = g.exp()
        phi = (segments.spread(from_q_to_items) + linear(h, self.B_f)).sigmoid().exp()
        c_q = ((gamma * c_q + segments.sum(phi * c)) / (gamma + segments.sum(phi))).to(h.dtype)
        return o * c_q.tanh(), c_q
