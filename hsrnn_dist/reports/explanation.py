"""The page that shows why a text got its labels."""

from collections.abc import Iterator

import numpy as np

from hsrnn_dist.addresses import lasting
from hsrnn_dist.errors import UserError
from hsrnn_dist.reports.page import SIGNATURE, Block, Heading, Line, Table, html
from hsrnn_dist.storage import Location
from hsrnn_dist.tasks.attribution import attention, occlusion
from hsrnn_dist.tasks.folder import Model
from hsrnn_dist.tasks.hsrnn import HsrnnTask
from hsrnn_dist.tasks.predictor import Predictor


def write_explanation(predictor: Predictor, text: str, output: str) -> None:
    page = Location.of(lasting(output))
    if page.exists() and not (page.info().is_file and SIGNATURE in page.read()):
        raise UserError(f"{page} exists and is not a page of ours; choose another --output")
    page.write(explanation(predictor, text).encode())


def explanation(predictor: Predictor, text: str) -> str:
    (row,), blocks = predictor.predict([text]), list[Block]()
    for model, readable in zip(predictor.models, predictor.readable([text]), strict=True):
        if readable:
            # A cascade's answer may be either model's, so only its behaviour can be shown.
            blocks += (_ranking if isinstance(model.task, HsrnnTask) and not model.fallback else _heads)(
                model, text, row
            )
    if not blocks:
        scripts = sorted({script for model in predictor.models for script in model.task.scripts})
        raise UserError(f"the model reads {' and '.join(scripts)} script, and the text is not in it")
    return html("Why this text got its labels", blocks)


def _ranking(model: Model, text: str, row: dict) -> Iterator[Block]:
    (head,) = model.task.heads
    yield Heading(f"{head}: {' > '.join(row[f'{head}_ranked']) or row[f'{head}_label']}")
    yield _scores(row[f"{head}_scores"])
    yield "Blue shows a word's attention within its sentence, and the bar a sentence's within the text."
    sentences = attention(model, text)
    strongest = max(weight for _, _, weight in sentences)
    for words, weights, weight in sentences:
        shaded = [
            part
            for pair in zip(words, (weights / weights.max()).tolist(), strict=True)
            for part in (pair, (" ", 0.0))
        ]
        yield Line(shaded, weight / strongest)


def _heads(model: Model, text: str, row: dict) -> Iterator[Block]:
    pieces, effects = occlusion(model, text)
    yield "Blue words support the label, and orange ones speak against it. Each is judged by leaving it out."
    for head, own in effects.items():
        yield Heading(f"{head}: {row[f'{head}_label']}")
        yield _scores(row[f"{head}_scores"])
        # Where no word matters much, none is dark.
        yield Line(list(zip(pieces, (own / max(np.abs(own).max(), 0.5)).tolist(), strict=True)))


def _scores(scores: dict[str, float | None]) -> Table:
    ranked = sorted(((score, label) for label, score in scores.items() if score is not None), reverse=True)
    shades = {(0, column): score for column, (score, _) in enumerate(ranked)}
    return Table([label for _, label in ranked], [[f"{score:.2f}" for score, _ in ranked]], shades=shades)
