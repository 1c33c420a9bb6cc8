"""Emotion transfer (section 4.5 of the HSRNN paper): an autoencoder that a classifier steers to a label.

Sentences are [rows, words], padded with the end mark. `lengths` count one end mark.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import conv1d, cross_entropy, embedding, gumbel_softmax, linear, pad

from hsrnn_dist.models.dropout import Dropout
from hsrnn_dist.models.segments import at_least_fp32

_WIDTHS, _FILTERS = (3, 4, 5), 128
_SPARE_WORDS = 3
"""A rewrite may be this much longer than its sentence."""

Memory = tuple[Tensor, Tensor, Tensor]
"""What the decoder attends to: keys, values, and which words are real."""


class Classifier(nn.Module):
    def __init__(self, vocabulary: int, embedding: int, labels: int) -> None:
        super().__init__()
        self.embedding = nn.Parameter(0.1 * torch.randn(vocabulary, embedding))
        self.filters = nn.ModuleList(nn.Conv1d(embedding, _FILTERS, width) for width in _WIDTHS)
        self.output = nn.Linear(len(_WIDTHS) * _FILTERS, labels)
        self.dropout = Dropout(0.5)

    def forward(self, words: Tensor, lengths: Tensor) -> Tensor:
        """Ids, or one-hot vectors. With those, the gradient goes to the words and not to the classifier."""
        is_judging = words.ndim == 3

        def weights(layer: nn.Module) -> tuple[Tensor, Tensor]:
            weight, bias = layer.parameters()
            return (weight.detach(), bias.detach()) if is_judging else (weight, bias)

        x = words @ self.embedding.detach() if is_judging else self.dropout(embedding(words, self.embedding))
        real = within(lengths, words.shape[1])[:, None]
        x = x.mT * real
        features = torch.cat(
            [
                (conv1d(pad(x, (width // 2, (width - 1) // 2)), *weights(layer)).relu() * real).amax(2)
                for width, layer in zip(_WIDTHS, self.filters, strict=True)
            ],
            1,
        )
        return at_least_fp32(
            linear(features if is_judging else self.dropout(features), *weights(self.output))
        )


class Generator(nn.Module):
    def __init__(self, words: int, embedding: int, hidden: int, code: int, labels: int, noise: float) -> None:
        """The end mark, which also starts the decoder, has the id `words`."""
        super().__init__()
        self.end, self.noise = words, noise
        self.embedding = nn.Embedding(words + 1, embedding)
        self.encoder = nn.GRU(embedding, hidden, batch_first=True)
        self.code = nn.Embedding(labels, code)
        self.decoder = nn.GRU(embedding + code, hidden, batch_first=True)
        self.key = nn.Linear(hidden, hidden, bias=False)
        self.nearness = nn.Parameter(torch.ones(1))
        self.mix = nn.Linear(2 * hidden + embedding, embedding)
        self.bias = nn.Parameter(torch.zeros(words + 1))
        self.classifier = Classifier(words + 1, embedding, labels)

    def forward(self, words: Tensor, lengths: Tensor, labels: Tensor, temperature: Tensor) -> Tensor:
        """[rows, 3]: the losses of the classifier, of reconstruction, and of transfer.

        A temperature of 0 leaves transfer out.
        """
        judged = cross_entropy(self.classifier(words, lengths), labels, reduction="none")
        memory, content = self._encoded(self._noisy(words, lengths), lengths)
        code, previous = self.code(labels), self.embedding(pad(words[:, :-1], (1, 0), value=self.end))
        logits, _ = self._decoded(previous, _start(code, content), code, memory, 0)
        errors = cross_entropy(logits.flatten(0, 1), words.flatten(), reduction="none").view_as(words)
        copied, moved = (errors * memory[2]).sum(1) / lengths, torch.zeros_like(judged)
        if temperature:
            count = self.code.num_embeddings
            others = (labels + torch.randint_like(labels, 1, count)) % count
            draft = self._written(words, lengths, others, float(temperature))
            verdict = self.classifier(draft, self._lengths(draft.argmax(2), lengths))
            moved = cross_entropy(verdict, others, reduction="none")
        return torch.stack([judged, copied, moved], 1)

    def rewrite(self, words: Tensor, lengths: Tensor, label: int) -> tuple[Tensor, Tensor]:
        """The likeliest word at each step, and the lengths."""
        draft = self._written(words, lengths, torch.full_like(lengths, label), 0)
        return draft, self._lengths(draft, lengths)

    def _noisy(self, words: Tensor, lengths: Tensor) -> Tensor:
        """Some words swapped for others. A decoder that can trust its input copies it, whatever the label."""
        if not self.training:
            return words
        strangers = (self.end ** torch.rand(words.shape, device=words.device) - 1).long()  # Zipf's law.
        swapped = within(lengths - 1, words.shape[1]) & (
            torch.rand(words.shape, device=words.device) < self.noise
        )
        return torch.where(swapped, strangers, words)

    def _encoded(self, words: Tensor, lengths: Tensor) -> tuple[Memory, Tensor]:
        x = self.embedding(words)
        states = self.encoder(x)[0]
        content = states[torch.arange(len(words)), lengths - 1, self.code.embedding_dim :]
        return (self.key(states), torch.cat([states, x], 2), within(lengths, words.shape[1])), content

    def _decoded(
        self, previous: Tensor, state: Tensor, code: Tensor, memory: Memory, first: int
    ) -> tuple[Tensor, Tensor]:
        """The logits of the words from position `first` on, and the last state."""
        keys, values, real = memory
        states, state = self.decoder(
            torch.cat([previous, code[:, None].expand(-1, previous.shape[1], -1)], 2), state
        )
        # Attention starts near the word's own position, so that a few thousand sentences teach copying.
        places = torch.arange(first + keys.shape[1] + states.shape[1], device=keys.device)
        distance = (places[first : first + states.shape[1], None] - places[: keys.shape[1]]).abs()
        match = states @ keys.mT / keys.shape[2] ** 0.5 - 3 * self.nearness * distance
        context = match.masked_fill(~real[:, None], -torch.inf).softmax(2) @ values
        mixed = self.mix(torch.cat([states, context], 2))
        return at_least_fp32(linear(mixed / mixed.shape[2] ** 0.5, self.embedding.weight, self.bias)), state

    def _written(self, words: Tensor, lengths: Tensor, labels: Tensor, temperature: float) -> Tensor:
        """One-hot samples with the Gumbel-softmax's gradients, or at a temperature of 0 the likeliest ids."""
        (memory, content), code = self._encoded(words, lengths), self.code(labels)
        state, draft = _start(code, content), []
        previous = self.embedding(words.new_full((len(words), 1), self.end))
        for position in range(words.shape[1] + _SPARE_WORDS):
            logits, state = self._decoded(previous, state, code, memory, position)
            word = (
                gumbel_softmax(logits, temperature, hard=True).to(code) if temperature else logits.argmax(2)
            )
            previous = self.embedding(word.argmax(2) if temperature else word)
            draft.append(word)
        return torch.cat(draft, 1)

    def _lengths(self, draft: Tensor, source_lengths: Tensor) -> Tensor:
        written = ((draft == self.end).cumsum(1) == 0).sum(1)
        return (written + 1).minimum(source_lengths + _SPARE_WORDS)


def _start(code: Tensor, content: Tensor) -> Tensor:
    return torch.cat([code, content], 1)[None]


def within(lengths: Tensor, width: int) -> Tensor:
    return torch.arange(width, device=lengths.device) < lengths[:, None]
