"""A page as a list of blocks, written as HTML or Markdown. Whatever is in a block stays text."""

import base64
import re
from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

REPORT = "report.html"
SIGNATURE = b'<meta name="generator" content="hsrnn-dist">'


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    bold: Container[tuple[int, int]] = ()
    shades: Mapping[tuple[int, int], float] = field(default_factory=dict)
    """Both by row and column. A shade is from 0 to 1."""


@dataclass(frozen=True)
class Chart:
    svg: str
    description: str
    file: str = ""
    """Where Markdown finds it."""

    @property
    def address(self) -> str:
        return f"data:image/svg+xml;base64,{base64.b64encode(self.svg.encode()).decode()}"


@dataclass(frozen=True)
class Bars:
    labels: Sequence[str]
    rows: Sequence[tuple[str, Sequence[float], str]]
    """A name, each label's share, and a note."""


@dataclass(frozen=True)
class Hidden:
    """A text that may be abusive, shown when its caption is clicked."""

    caption: str
    text: str


@dataclass(frozen=True)
class Line:
    words: Sequence[tuple[str, float]]
    """Each with a weight from -1 to 1."""
    weight: float | None = None


Block = str | Heading | Table | Chart | Bars | Hidden | Line


def counts_table(
    corner: str, down: Sequence[str], across: Sequence[str], counts: Iterable[Collection[int]]
) -> Table:
    """Each count with its share of its row."""
    rows, shades = [], dict[tuple[int, int], float]()
    for row, (name, own) in enumerate(zip(down, counts, strict=True)):
        shares = [count / max(1, sum(own)) for count in own]
        rows.append([name, *(f"{count:,} ({share:.0%})" for count, share in zip(own, shares, strict=True))])
        shades |= {(row, column): share for column, share in enumerate(shares, 1)}
    return Table([corner, *across], rows, shades=shades)


def html(title: str, blocks: Iterable[Block]) -> str:
    typed = [(type(block).__name__, block) for block in blocks]
    return _templates().get_template("page.html").render(title=title, blocks=typed)


def markdown(title: str, blocks: Iterable[Block]) -> str:
    parts = [f"# {_escaped(title)}"]
    for block in blocks:
        match block:
            case Heading(text):
                parts.append(f"## {_escaped(text)}")
            case Chart(_, description, file):
                parts.append(f"![{_escaped(description)}]({file})")
            case Table():
                parts.append(_markdown_table(block))
            case _:
                parts.append(_escaped(block))
    return "\n\n".join(parts) + "\n"


def _markdown_table(table: Table) -> str:
    rows = [
        [
            f"**{text}**" if (row, column) in table.bold else text
            for column, text in enumerate(map(_escaped, cells))
        ]
        for row, cells in enumerate(table.rows)
    ]
    lines = [map(_escaped, table.header), ["---"] * len(table.header), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _escaped(value: object) -> str:
    """An underscore inside a word is no markup."""
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(str(value).split()))


@cache
def _templates() -> Environment:
    loader = PackageLoader("hsrnn_dist.reports")
    return Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
