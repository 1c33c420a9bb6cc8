"""A softmax regression on TF-IDF, whose logits are averaged with a network's."""

import torch
from torch import Tensor, nn

from hsrnn_dist.models.ranking_losses import kl_loss
from hsrnn_dist.models.segments import Segments
from hsrnn_dist.text.vocabulary import UNKNOWN

_PENALTY, _STEPS = 0.03, 30


class BagOfWords(nn.Module):
    """It has buffers and no parameters, because it is fitted once and the optimizer must leave it alone."""

    idf: Tensor
    weights: Tensor
    bias: Tensor

    def __init__(self, vocabulary: int, emotions: int) -> None:
        super().__init__()
        self.idf = nn.Buffer(torch.ones(vocabulary))
        self.weights = nn.Buffer(torch.zeros(vocabulary, emotions))
        self.bias = nn.Buffer(torch.zeros(emotions))

    def forward(self, words: Tensor, sentence_lengths: Tensor, document_lengths: Tensor) -> Tensor:
        documents, distinct, counts = self._counted(words, sentence_lengths, document_lengths)
        features = self._tf_idf(documents, distinct, counts)
        return documents.sum(features * self.weights[distinct]) + self.bias

    def fit(self, shares: Tensor, **inputs: Tensor) -> None:
        """`inputs` are those of `forward`, for all the training documents."""
        from scipy import sparse  # Scoring does without it.

        from hsrnn_dist.models.linear import Linear, minimise

        documents, distinct, counts = self._counted(**inputs)
        self.idf = 1 + ((1 + len(shares)) / (1 + distinct.bincount(minlength=len(self.idf)))).log()
        self.idf[UNKNOWN] = 0
        features = self._tf_idf(documents, distinct, counts).flatten()
        places = documents.index.numpy(), distinct.numpy()
        x = sparse.csr_array((features.numpy(), places), (len(shares), len(self.idf)))
        layer = Linear(*self.weights.shape)
        minimise(lambda: kl_loss(layer(x), shares).sum() + _PENALTY * layer.size(), layer.parameters, _STEPS)
        self.weights, self.bias = layer.weights.detach(), layer.bias.detach()

    def _counted(
        self, words: Tensor, sentence_lengths: Tensor, document_lengths: Tensor
    ) -> tuple[Segments, Tensor, Tensor]:
        """Each document's distinct words, end to end, and how often it has each."""
        owners = Segments(document_lengths, len(sentence_lengths)).index.repeat_interleave(sentence_lengths)
        pairs, counts = (owners * len(self.idf) + words).unique(return_counts=True)
        return Segments((pairs // len(self.idf)).bincount(), len(pairs)), pairs % len(self.idf), counts

    def _tf_idf(self, documents: Segments, distinct: Tensor, counts: Tensor) -> Tensor:
        """[distinct words, 1], of unit length in each document."""
        features = ((1 + counts.log()) * self.idf[distinct])[:, None]
        return features / documents.spread(documents.sum(features.square()).sqrt().clamp(min=1e-9))


class Blend(nn.Module):
    def __init__(self, network: nn.Module, bag: BagOfWords, bag_share: float) -> None:
        super().__init__()
        self.network, self.bag, self.bag_share = network, bag, bag_share

    def forward(self, **inputs: Tensor) -> Tensor:
        logits = self.network(**inputs)
        if self.training:  # The bag fits its training rows too well to leave the network anything to learn.
            return logits
        return logits.lerp(self.bag(**inputs).to(logits), self.bag_share)
