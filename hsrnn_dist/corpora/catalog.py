"""A corpus name or a path in, a table in the common schema out."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import pyarrow as pa

from hsrnn_dist.addresses import located
from hsrnn_dist.config.schema import Source
from hsrnn_dist.corpora import emotion_corpora, hate_corpora
from hsrnn_dist.corpora.corpus import Row, build_table
from hsrnn_dist.corpora.exported import EXPORT_RECORD, read_export
from hsrnn_dist.corpora.identity_mentions import identity_mentions
from hsrnn_dist.corpora.identity_probe import identity_probe
from hsrnn_dist.corpora.user_table import read_table
from hsrnn_dist.errors import UserError, first_line, suggest
from hsrnn_dist.storage import Location

SAMPLE_FOLDER = Path(__file__).parent.parent / "sample"
DOWNLOADS_FOLDER = "~/hsrnn/corpora"
"""Where corpora are when $HSRNN_DATA is not set."""
_WRITTEN = {"identity_probe": identity_probe, "identity_mentions": identity_mentions}

PUBLISHED: dict[str, Callable[[Path], Iterator[Row]]] = {
    "ren_cecps": emotion_corpora.ren_cecps,
    "ren_cecps_sentences": emotion_corpora.ren_cecps_sentences,
    "sina2012": emotion_corpora.sina,
    "semeval2007": emotion_corpora.semeval2007,
    "tec": emotion_corpora.tec,
    "goemotions": emotion_corpora.goemotions,
    "hasoc2019": hate_corpora.hasoc2019,
    "hasoc2020": hate_corpora.hasoc2020,
    "hasoc2021": hate_corpora.hasoc2021,
    "hs_emo": hate_corpora.hs_emo,
    "davidson": hate_corpora.davidson,
    "cold": hate_corpora.cold,
}

_SAMPLES = {
    "sample_stories": Source(
        path=str(SAMPLE_FOLDER / "stories.csv"),
        intensities=["Joy", "Love", "Sorrow", "Anxiety", "Anger", "Surprise"],
    ),
    "sample_posts": Source(
        path=str(SAMPLE_FOLDER / "posts.csv"),
        labels={head: head for head in ("hate", "hate_type", "emotion")},
    ),
}


def read_corpus(source: Source, heads: Iterable[str] = ()) -> pa.Table:
    """Every row, with the reason on those that cannot be used."""
    name = source.path
    if name in _SAMPLES:
        rows = read_table(_SAMPLES[name])
    elif name in _WRITTEN:
        rows = _WRITTEN[name]()
    elif folder := published_folder(source):
        rows = _published(Path(name).name, folder)
    elif ((export := Location.of(located(name))) / EXPORT_RECORD).exists():
        rows = read_export(export, source)
    else:
        path = located(name)
        if path.isidentifier() and not Path(path).exists():
            raise UserError(
                f"no corpus or file named '{name}'; {suggest(name, [*PUBLISHED, *_SAMPLES, *_WRITTEN])}"
            )
        rows = read_table(source.model_copy(update={"path": path}), heads)
    table = build_table(name, rows)
    if not table.num_rows:
        raise UserError(f"{name} has no rows")
    return table


def published_folder(source: Source) -> Path | None:
    """The folder of a published corpus, given by name or by a path that ends in its name."""
    path = Path(source.path).expanduser()
    if path.name not in PUBLISHED or "://" in source.path:
        return None
    path = path.with_name(path.name.removesuffix("_sentences"))
    if source.path in PUBLISHED and (root := os.environ.get("HSRNN_DATA")):
        path = Path(root).expanduser() / path
    else:
        path = Path(located(str(path)))
        if source.path in PUBLISHED and not path.is_dir():
            path = Path(DOWNLOADS_FOLDER).expanduser() / path.name
    if not path.is_dir():
        raise UserError(f"no folder {path}; set HSRNN_DATA to the folder that holds {path.name}/")
    return path


def _published(name: str, folder: Path) -> Iterator[Row]:
    try:
        yield from PUBLISHED[name](folder)
    except (ValueError, IndexError) as error:
        raise UserError(
            f"{folder} is not laid out as {folder.name} is published: {first_line(error)}"
        ) from error
