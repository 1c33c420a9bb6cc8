"""The sentence-state LSTM (Zhang et al. 2018): equations 3-20 of the HSRNN paper, on packed sequences."""

from functools import reduce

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
        present = torch.cat([segments.has_neighbour(offset) for offset in offsets], 1).to(x.dtype)
        from_input = linear(x, self.U, self.b)  # The same at every step.
        # At first every h is h0 and every cell 0, so W·ξ depends only on which neighbours there are.
        from_h0 = (self.W.unflatten(1, (-1, self.hidden)) @ self.h0).T
        mixing, o, u = self._gated((from_input + self.V @ self.h0).addmm_(present, from_h0))
        c = mixing[0] * u / reduce(torch.add, mixing)
        h = o * c.tanh()
        q, c_q = (x.new_zeros(len(segments.lengths), self.hidden) for _ in range(2))
        if self.steps == 1:  # Still 0, but DeepSpeed needs every parameter in the graph.
            q, _ = self._update_global(h, torch.zeros_like(c), q, c_q, segments)
        for _ in range(1, self.steps):
            h, c, q, c_q = self.step(h, c, q, c_q, from_input, present, segments)
        return h, q

    def step(
        self,
        h: Tensor,
        c: Tensor,
        q: Tensor,
        c_q: Tensor,
        from_input: Tensor,
        present: Tensor,
        segments: Segments,
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The next h, c, q and c_q."""

        def shift(values: Tensor, offset: int) -> Tensor:
            return values.roll(-offset, 0) * present[:, self.window + offset, None] if offset else values

        xi = torch.cat([shift(h, offset) for offset in range(-self.window, self.window + 1)], 1)
        mixing, o, u = self._gated(segments.spread(linear(q, self.V)).add_(from_input).addmm_(xi, self.W.T))
        own, *others = mixing
        total = own * u
        for weight, cell in zip(others, (shift(c, -1), shift(c, 1), c, segments.spread(c_q)), strict=True):
            total = total.addcmul_(weight, cell)
        next_c = total / reduce(torch.add, mixing)
        return o * next_c.tanh(), next_c, *self._update_global(h, c, q, c_q, segments)

    def _gated(self, gates: Tensor) -> tuple[tuple[Tensor, ...], Tensor, Tensor]:
        """The five mixing weights, before their softmax divides them, then o and u."""
        mixing, o, u = gates.split([5 * self.hidden, self.hidden, self.hidden], 1)
        return mixing.sigmoid().exp().chunk(5, 1), o.sigmoid(), u.tanh()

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
