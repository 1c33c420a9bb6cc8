"""Readers of the published emotion corpora. Each takes the corpus's folder."""

import csv
import html
import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from hsrnn_dist.corpora.corpus import Row
from hsrnn_dist.corpora.formats.records import MALFORMED, open_text
from hsrnn_dist.errors import UserError
from hsrnn_dist.storage import Location

_BLOG_EMOTIONS = ("Anger", "Anxiety", "Expect", "Hate", "Joy", "Love", "Sorrow", "Surprise")
_EKMAN = ("anger", "disgust", "fear", "joy", "sadness", "surprise")


def ren_cecps(folder: Path) -> Iterator[Row]:
    return (post for post, _ in _blog_posts(folder))


def ren_cecps_sentences(folder: Path) -> Iterator[Row]:
    for post, document in _blog_posts(folder):
        for number, sentence in enumerate(document.iter("sentence")):
            intensities = {
                emotion: float(sentence.findtext(emotion, "").strip() or 0) for emotion in _BLOG_EMOTIONS
            }
            yield Row(f"{post.id}:{number}", sentence.get("S", ""), strengths=intensities, part_of=post.text)


def _blog_posts(folder: Path) -> Iterator[tuple[Row, ElementTree.Element]]:
    for path in sorted(folder.rglob("*.xml")):
        try:
            document = ElementTree.parse(path).getroot()
            intensities = {emotion: float(document.findtext(emotion, "")) for emotion in _BLOG_EMOTIONS}
        except (ElementTree.ParseError, ValueError) as error:
            raise UserError(f"{path} is not a Ren-CECps post: {error}") from error
        title = [element.get("T", "") for element in document.iter("title")]
        paragraphs = [
            "".join(sentence.get("S", "") for sentence in paragraph.iter("sentence"))
            for paragraph in document.iter("paragraph")
        ]
        left_out = None if "".join(paragraphs).strip() else "no sentences"
        yield (
            Row(path.stem, "\n".join(title + paragraphs), strengths=intensities, left_out=left_out),
            document,
        )


def sina(folder: Path) -> Iterator[Row]:
    """The files' names are their mirrors' own, so they are pooled and give no splits."""
    for path in [folder] if folder.is_file() else sorted(folder.glob("sinanews*")):
        for number, line in enumerate(_lines(path)):
            try:
                identifier, tally, text = line.split("\t", 2)
                votes = {name: float(count) for name, count in (pair.split(":") for pair in tally.split())}
                del votes["Total"]
            except (ValueError, KeyError):
                yield Row(f"{path.name}:{number}", left_out=MALFORMED.reason)
            else:
                yield Row(identifier, text, strengths=votes, are_votes=True)


def semeval2007(folder: Path) -> Iterator[Row]:
    for part, split in (("trial", "train"), ("test", "test")):
        gold = map(str.split, _lines(folder / f"affectivetext_{part}.emotions.gold"))
        scores = {key: dict(zip(_EKMAN, map(float, values), strict=True)) for key, *values in gold}
        # Some copies have a bare "&", which no XML parser accepts.
        markup = "\n".join(_lines(folder / f"affectivetext_{part}.xml"))
        for key, text in re.findall(r'<instance id="(\d+)">(.*?)</instance>', markup, re.DOTALL):
            yield Row(key, html.unescape(text), split, strengths=scores.get(key, {}))


def tec(folder: Path) -> Iterator[Row]:
    for number, line in enumerate(_lines(folder / "Jan9-2012-tweets-clean.txt")):
        if match := re.fullmatch(r"\d+:\t(.*)\t:: *(\w+)\s*", line, re.DOTALL):
            text, emotion = match.groups()
            # The labels come from hashtags, so one that is left in gives the answer away.
            text = re.sub(rf"#{emotion}\b", "", text, flags=re.IGNORECASE).strip()
            yield Row(str(number), text, labels={"emotion": emotion})
        else:
            yield Row(str(number), left_out=MALFORMED.reason)


def goemotions(folder: Path) -> Iterator[Row]:
    names = [line.strip() for line in _lines(folder / "labels.txt")]
    for part, split in (("train", "train"), ("dev", "validation"), ("test", "test")):
        for text, indices, identifier in csv.reader(_lines(folder / f"{part}.tsv"), delimiter="\t"):
            first, *others = {names[int(index)] for index in indices.split(",")}
            if others:
                yield Row(identifier, text, split, left_out="several emotions")
            else:
                yield Row(identifier, text, split, labels={"emotion": first})


def _lines(path: Path) -> list[str]:
    if not path.is_file():
        raise UserError(f"not found: {path}")
    with open_text(Location.of(path)) as stream:
        return [line.rstrip("\r") for line in stream.read().split("\n") if line.strip()]
