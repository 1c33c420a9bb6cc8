"""Running a Hugging Face encoder on texts that are packed end to end."""

from typing import Any

import torch
from torch import Tensor

from hsrnn_dist.models.attention import PackedAttention
from hsrnn_dist.models.fused_encoder import fused_first_states, runs_fused
from hsrnn_dist.models.int8 import Int8Linear
from hsrnn_dist.models.segments import Segments

_BERT_LAYOUT = ("bert", "roberta", "xlm-roberta")


def runs_packed(encoder: Any) -> bool:
    return encoder.config.model_type in _BERT_LAYOUT and not encoder.config.is_decoder


def padded(encoder: Any, tokens: Tensor, lengths: Tensor) -> dict[str, Tensor]:
    """The arguments of the encoder's own forward pass."""
    mask = torch.arange(int(lengths.max()), device=tokens.device) < lengths[:, None]
    input_ids = tokens.new_full(mask.shape, getattr(encoder.config, "pad_token_id", None) or 0)
    return {"input_ids": input_ids.masked_scatter(mask, tokens), "attention_mask": mask.long()}


def packed_first_states(encoder: Any, tokens: Tensor, lengths: Tensor) -> Tensor:
    """[texts, 1, hidden]: the last state of each text's first token, computed with no padding."""
    segments = Segments(lengths, len(tokens))
    attend, position, first = PackedAttention(segments), segments.position, lengths.cumsum(0) - lengths
    if encoder.config.model_type != "bert":
        position = position + encoder.config.pad_token_id + 1
    states = encoder.embeddings(
        input_ids=tokens[None], position_ids=position[None], token_type_ids=torch.zeros_like(tokens[None])
    )[0]
    if runs_fused(encoder, states):
        return fused_first_states(encoder, states, attend)[:, None]
    for layer in encoder.encoder.layer:
        attention = layer.attention.self
        # In int8, the three projections share one quantised copy.
        inputs = attention.key.quantise(states) if isinstance(attention.key, Int8Linear) else states
        key, value = attention.key(inputs), attention.value(inputs)
        if layer is encoder.encoder.layer[-1]:  # Nothing reads the other tokens' last states.
            states, inputs = states[first], inputs[first]
        query, key, value = (
            part.unflatten(1, (attention.num_attention_heads, -1))
            for part in (attention.query(inputs), key, value)
        )
        context = attend(query, key, value, attention.dropout.p if attention.training else 0.0)
        states = layer.attention.output(context.flatten(1), states)
        states = layer.output(layer.intermediate(states), states)
    return states[:, None]
