"""The two networks that the HSRNN paper sets beside its own. They take the same arguments."""

from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from hsrnn_dist.models.hsrnn import HSRNN
from hsrnn_dist.models.segments import Segments


class FlatSLSTM(HSRNN):
    """S-LSTM+ATT: one level over all of a document's words."""

    has_sentences = False

    def forward(self, words: Tensor, sentence_lengths: Tensor, document_lengths: Tensor) -> Tensor:
        ends = sentence_lengths.cumsum(0)[document_lengths.cumsum(0) - 1]
        documents = self.document(self.dropout(self.embedding(words)), ends.diff(prepend=ends.new_zeros(1)))
        return self.output(self.dropout(self.gain * documents))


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
