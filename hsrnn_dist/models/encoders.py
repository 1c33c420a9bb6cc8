"""Running a Hugging Face encoder on texts that are packed end to end."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from hsrnn_dist.models.segments import Segments

_BERT_LAYOUT = ("bert", "roberta", "xlm-roberta")


def runs_packed(encoder: Any, tokens: Tensor) -> bool:
    """On a GPU, a kernel launch for each length would cost more than the padding does."""
    config = encoder.config
    return config.model_type in _BERT_LAYOUT and not config.is_decoder and tokens.device.type == "cpu"


def padded(encoder: Any, tokens: Tensor, lengths: Tensor) -> dict[str, Tensor]:
    """The arguments of the encoder's own forward pass."""
    mask = torch.arange(int(lengths.max()), device=tokens.device) < lengths[:, None]
    input_ids = tokens.new_full(mask.shape, getattr(encoder.config, "pad_token_id", None) or 0)
    return {"input_ids": input_ids.masked_scatter(mask, tokens), "attention_mask": mask.long()}


def packed_first_states(encoder: Any, tokens: Tensor, lengths: Tensor) -> Tensor:
    """[texts, 1, hidden]: the last state of each text's first token, computed with no padding.

    Neighbouring texts of one length share an attention call, so sorted input runs fastest.
    """
    position = Segments(lengths, len(tokens)).position
    first = (position == 0).nonzero()[:, 0]
    if encoder.config.model_type != "bert":
        position = position + encoder.config.pad_token_id + 1
    states = encoder.embeddings(
        input_ids=tokens[None], position_ids=position[None], token_type_ids=torch.zeros_like(tokens[None])
    )[0]
    group_lengths, group_texts = lengths.unique_consecutive(return_counts=True)
    texts, sizes = group_texts.tolist(), (group_lengths * group_texts).tolist()
    for layer in encoder.encoder.layer:
        attention = layer.attention.self
        keys, values = attention.key(states).split(sizes), attention.value(states).split(sizes)
        if layer is encoder.encoder.layer[-1]:  # Nothing reads the other tokens' last states.
            states, sizes = states[first], texts
        groups = zip(texts, attention.query(states).split(sizes), keys, values, strict=True)
        states = layer.attention.output(torch.cat([_attend(attention, *group) for group in groups]), states)
        states = layer.output(layer.intermediate(states), states)
    return states[:, None]


def _attend(attention: Any, texts: int, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    shape = (texts, -1, attention.num_attention_heads, attention.attention_head_size)
    query, key, value = (part.view(shape).transpose(1, 2) for part in (query, key, value))
    dropout = attention.dropout.p if attention.training else 0.0
    return (
        scaled_dot_product_attention(query, key, value, dropout_p=dropout)
        .transpose(1, 2)
        .flatten(2)
        .flatten(0, 1)
    )
