"""The two networks that the HSRNN paper sets beside its own. They take the same arguments."""

from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from hsrnn_dist.models.dropout import Dropout
from hsrnn_dist.models.hsrnn import GAIN, HSRNN, Level
from hsrnn_dist.models.segments import OutputLayer, Segments
from hsrnn_dist.models.slstm import SLSTM


class FlatSLSTM(nn.Module):
    """S-LSTM+ATT: one level over all of a document's words."""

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
        self.document = Level(SLSTM(embedding, hidden, steps, window), hidden)
        self.output = OutputLayer(hidden, emotions)
        self.dropout = Dropout(dropout)

    def forward(self, words: Tensor, sentence_lengths: Tensor, document_lengths: Tensor) -> Tensor:
        ends = sentence_lengths.cumsum(0)[document_lengths.cumsum(0) - 1]
        documents = self.document(self.dropout(self.embedding(words)), ends.diff(prepend=ends.new_zeros(1)))
        return self.output(self.dropout(GAIN * documents))


class BiGRU(nn.Module):
    """In place of an S-LSTM. It has no global state, steps or window."""

    def __init__(self, inputs: int, hidden: int, steps: int, window: int) -> None:
        super().__init__()
        self.gru = nn.GRU(inputs, hidden // 2, bidirectional=True)

    def forward(self, x: Tensor, segments: Segments) -> tuple[Tensor, Tensor]:
        # Torch wants all first items, then all second items, each time from the longest sequence down.
        rank = segments.lengths.argsort(descending=True, stable=True).argsort()
        order = (segments.position * len(rank) + rank[segments.index]).argsort()
        h = self.gru(PackedSequence(x[order], segments.position.bincount().cpu()))[0].data
        return h[order.argsort()], h.new_zeros(len(rank), h.shape[1])


class HAN(HSRNN):
    encoder, gain = BiGRU, 1


NETWORKS: dict[str, type[nn.Module]] = {"hsrnn": HSRNN, "slstm_att": FlatSLSTM, "han": HAN}
