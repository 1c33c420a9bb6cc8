"""BERT-MTL: one encoder, and a linear head a task on its pooled output."""

from typing import Any

from torch import Tensor, nn

from hsrnn_dist.models.dropout import use_cheap_dropout
from hsrnn_dist.models.encoders import packed_first_states, padded, runs_packed
from hsrnn_dist.models.segments import OutputLayer


class BertMTL(nn.Module):
    def __init__(self, encoder: Any, labels: int, dropout: float) -> None:
        super().__init__()
        self.encoder = encoder
        self.dropout = nn.Dropout(dropout)
        # All heads are rows of one layer, so each is in every step's graph, as DeepSpeed needs.
        self.heads = OutputLayer(encoder.config.hidden_size, labels)
        use_cheap_dropout(self)

    def forward(self, tokens: Tensor, lengths: Tensor) -> Tensor:
        """tokens [tokens], lengths [texts] → the heads' logits side by side, [texts, labels]"""
        if runs_packed(self.encoder):
            pooled = self.encoder.pooler(packed_first_states(self.encoder, tokens, lengths))
        else:
            output = self.encoder(**padded(self.encoder, tokens, lengths))
            pooled = output.pooler_output if "pooler_output" in output else output.last_hidden_state[:, 0]
        return self.heads(self.dropout(pooled))


class SequenceClassifier(nn.Module):
    """A Hugging Face sequence classifier behind the same call."""

    def __init__(self, classifier: Any) -> None:
        super().__init__()
        self.classifier = classifier

    def forward(self, tokens: Tensor, lengths: Tensor) -> Tensor:
        encoder = self.classifier.base_model
        if not runs_packed(encoder):
            return self.classifier(**padded(encoder, tokens, lengths)).logits
        states = packed_first_states(encoder, tokens, lengths)
        return self.classifier.classifier(encoder.pooler(states) if encoder.pooler else states)
