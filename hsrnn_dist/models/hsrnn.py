"""HSRNN: an S-LSTM with attention over each sentence's words, then another over the document's sentences."""

from torch import Tensor, nn

from hsrnn_dist.models.dropout import Dropout
from hsrnn_dist.models.segments import OutputLayer, Segments
from hsrnn_dist.models.slstm import SLSTM

GAIN = 8
"""A level's output is a mean of gated states, far below unit scale, and without a gain little reaches the
output layer. This only rescales the weights that read it: the model is still the paper's."""


class Level(nn.Module):
    """Equations 21-24, and again 25-28: a sequence of vectors in, one vector out."""

    def __init__(self, encoder: nn.Module, hidden: int) -> None:
        super().__init__()
        self.encoder = encoder
        self.project = nn.Linear(hidden, hidden)
        self.context = nn.Linear(hidden, 1, bias=False)

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        segments = Segments(lengths, len(x))
        h, q = self.encoder(x, segments)
        alpha = segments.softmax(self.context(self.project(h + segments.spread(q)).tanh()))
        return segments.sum(alpha * h).to(x.dtype)


class HSRNN(nn.Module):
    encoder: type[nn.Module] = SLSTM
    gain = GAIN
    has_sentences = True

    def __init__(
        self,
        vocabulary: int,
        embedding: int,
        hidden: int,
        emotions: int,
        steps: int,
        window: int,
        dropout: float,
    ) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocabulary, embedding)
        if self.has_sentences:
            self.sentence = Level(self.encoder(embedding, hidden, steps, window), hidden)
        inputs = hidden if self.has_sentences else embedding
        self.document = Level(self.encoder(inputs, hidden, steps, window), hidden)
        self.output = OutputLayer(hidden, emotions)
        self.dropout = Dropout(dropout)

    def forward(self, words: Tensor, sentence_lengths: Tensor, document_lengths: Tensor) -> Tensor:
        """words [words], words a sentence [sentences], sentences a document [documents] → logits"""
        sentences = self.sentence(self.dropout(self.embedding(words)), sentence_lengths)
        documents = self.document(self.dropout(self.gain * sentences), document_lengths)
        return self.output(self.dropout(self.gain * documents))
