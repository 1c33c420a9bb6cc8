"""How much each word of a text counted towards its labels."""

import numpy as np
import torch
from scipy.special import logit

from hsrnn_dist.errors import UserError
from hsrnn_dist.models.hsrnn import Level
from hsrnn_dist.tasks.folder import Model
from hsrnn_dist.tasks.hsrnn import HsrnnTask
from hsrnn_dist.tasks.predictor import score_texts
from hsrnn_dist.text.words import verbatim_pieces

MAX_OCCLUDED_WORDS = 300
"""Each word costs a pass over the whole text."""


def attention(model: Model, text: str) -> list[tuple[list[str], np.ndarray, float]]:
    """Each sentence's words, their attention within it, and its attention within the text."""
    task, logits = model.task, list[torch.Tensor]()
    assert isinstance(task, HsrnnTask)
    sentences = task.runs(task.segmenter.sentences(text))
    if not sentences:
        raise UserError("the text has no word that the model reads")
    levels = [module for module in model.module.modules() if isinstance(module, Level)]
    hooks = [
        own.context.register_forward_hook(lambda _, __, out: logits.append(out.flatten().float()))
        for own in levels
    ]
    try:
        task.scores(model.module, task.encode([text]))
    finally:
        for hook in hooks:
            hook.remove()
    by_sentence = logits[0].split([len(words) for words in sentences])
    # With one level, a sentence has the attention of its words.
    weights = (logits[1] if logits[1:] else torch.stack([own.logsumexp(0) for own in by_sentence])).softmax(0)
    return list(
        zip(sentences, (own.softmax(0).cpu().numpy() for own in by_sentence), weights.tolist(), strict=True)
    )


def occlusion(model: Model, text: str) -> tuple[list[str], dict[str, np.ndarray]]:
    """The text in pieces, and by head how far the top label's log-odds fall without each piece."""
    pieces = verbatim_pieces(text)
    words = [number for number, piece in enumerate(pieces) if not piece.isspace()]
    if len(words) > MAX_OCCLUDED_WORDS:
        raise UserError(
            f"the text has {len(words):,} words and marks; explain takes up to {MAX_OCCLUDED_WORDS}"
        )
    shortened = ["".join([*pieces[:number], *pieces[number + 1 :]]) for number in words]
    effects = {}
    for head, scores in score_texts(model, [text, *shortened]).items():
        odds = logit(scores[:, scores[0].argmax()].astype(np.float64).clip(1e-7, 1 - 1e-7))
        effects[head] = np.zeros(len(pieces))
        effects[head][words] = odds[0] - odds[1:]
    return pieces, effects
