"""Texts in, the same texts with another emotion out."""

from collections.abc import Iterable, Sequence

import regex

from hsrnn_dist.errors import UserError, suggest
from hsrnn_dist.hardware import best_device
from hsrnn_dist.tasks.base import Tokens
from hsrnn_dist.tasks.folder import load_model
from hsrnn_dist.tasks.generator import GeneratorTask, aligned
from hsrnn_dist.tasks.predictor import checked_texts
from hsrnn_dist.text.scripts import READABLE_SHARE, script_shares, share_in
from hsrnn_dist.text.sentences import split_sentences
from hsrnn_dist.text.vocabulary import UNKNOWN
from hsrnn_dist.text.words import spaced_words

_NEEDS_SPACE = regex.compile(r"[[\w,.;:!?]--\p{Han}][\w--\p{Han}]", regex.V1)


class Rewriter:
    def __init__(self, name: str) -> None:
        model = load_model(name)
        if not isinstance(model.task, GeneratorTask):
            raise UserError(f"{name} gives labels and is no generator; train one with configs/generator/")
        self._task, self._module = model.task, model.placed(best_device(), "fp32").module
        self.labels = self._task.config.labels

    def rewrite(self, texts: Iterable[str], to: str) -> list[str]:
        """Sentence by sentence. Words that stay keep their case and spacing, known to the model or not."""
        task, texts = self._task, checked_texts(texts)
        if to.casefold() not in (labels := [label.casefold() for label in self.labels]):
            raise UserError(f"the generator has no label '{to}'; {suggest(to, self.labels)}")
        readable = share_in(task.scripts, script_shares(texts)) >= READABLE_SHARE
        if not readable.all():
            scripts = " or ".join(task.scripts)
            raise UserError(
                f"text {readable.argmin()} is not in {scripts} script, which the generator writes"
            )
        runs = [self._runs(text) for text in texts]
        rows = [task.ids(words) for own in runs for words in own]
        rewritten = iter(task.rewrites(self._module, rows, labels.index(to.casefold())))
        results = []
        for text, own in zip(texts, runs, strict=True):
            parts, done = [], 0
            for words in own:
                start = text.index(original := "".join(words), done)
                parts += [text[done:start], self._spelt(words, next(rewritten))]
                done = start + len(original)
            results.append(_joined([*parts, text[done:]]))
        return results

    def _runs(self, text: str) -> list[list[str]]:
        limit, sentences = self._task.config.max_words, map(spaced_words, split_sentences(text))
        return [words[start : start + limit] for words in sentences for start in range(0, len(words), limit)]

    def _spelt(self, words: Sequence[str], rewritten: Tokens) -> str:
        parts, known = [], self._task.vocabulary.words
        for change, start, stop, first, last in aligned(self._task.ids(words), rewritten).get_opcodes():
            if change == "equal":
                parts.append("".join(words[start:stop]))
            else:
                parts += [known[word] for word in rewritten[first:last] if word != UNKNOWN]
        return _joined(parts) or "".join(words)


def _joined(parts: Iterable[str]) -> str:
    text = ""
    for part in parts:
        text += " " + part if _NEEDS_SPACE.fullmatch(text[-1:] + part[:1]) else part
    return text
