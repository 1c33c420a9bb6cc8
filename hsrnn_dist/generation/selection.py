"""Which labelled rows a generator may learn from, and in which split."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.fs as pafs
import pyarrow.parquet as pq

from hsrnn_dist.corpora.corpus import text_key
from hsrnn_dist.corpora.spool import CHUNK_ROWS
from hsrnn_dist.text.sentences import split_sentences
from hsrnn_dist.text.words import Segmenter

CANDIDATES = pa.schema(
    {
        "id": pa.string(),
        "text": pa.large_string(),
        "label": pa.string(),
        "score": pa.float32(),
        "key": pa.int64(),
        "document": pa.int64(),
        "is_unchecked": pa.bool_(),
        "left_out": pa.string(),
    }
)
_HELD_OUT_PERCENT = 5


@dataclass(frozen=True)
class Filter:
    head: str
    emotions: Sequence[str]
    min_confidence: float
    harmless: Mapping[str, str]
    """Hate head → its label for no abuse."""
    keeps_hateful: bool
    by_sentence: bool
    max_words: int | None
    """If set, texts become their words with spaces between, and may have this many."""
    document_column: str = "text"
    takes_strongest: bool = False
    """A row's label is its strongest of `emotions`, even if its top label is another."""

    @property
    def columns(self) -> list[str]:
        labels = (f"{head}_label" for head in (self.head, *self.harmless))
        return list(dict.fromkeys(["id", "text", self.document_column, f"{self.head}_scores", *labels]))

    def read(self, files: pa.Table, fs: pafs.FileSystem) -> Iterator[pa.Table]:
        """The candidates in some label files, and a row for each reason to leave one out."""
        for path in files["path"].to_pylist():
            with pq.ParquetFile(path, filesystem=fs) as file:
                for batch in file.iter_batches(CHUNK_ROWS, columns=self.columns):
                    rows = [own for row in batch.to_pylist() for own in self._candidates(row)]
                    yield pa.Table.from_pylist(rows, CANDIDATES)

    def _candidates(self, row: dict[str, Any]) -> list[dict[str, Any]]:
        label = row[f"{self.head}_label"]
        verdicts = [own != safe for head, safe in self.harmless.items() if (own := row[f"{head}_label"])]
        if any(verdicts) and not self.keeps_hateful:
            return [{"left_out": "hateful"}]
        scores = row[f"{self.head}_scores"]
        if label and self.takes_strongest:
            label = max(
                (own for own in self.emotions if scores[own] is not None), key=scores.get, default=label
            )
        if label not in self.emotions:
            return [{"left_out": "another emotion" if label else "no emotion label"}]
        if (score := scores[label]) < self.min_confidence:
            return [{"left_out": "low confidence"}]
        about = {"id": row["id"], "label": label, "score": score, "is_unchecked": not verdicts}
        about["document"] = text_key(
            row["text"] if (own := row[self.document_column]) in (None, "") else str(own)
        )
        return [
            about | self._unit(text)
            for text in (split_sentences(row["text"]) if self.by_sentence else [row["text"]])
        ]

    def _unit(self, text: str) -> dict[str, Any]:
        if self.max_words:
            words = [word for sentence in Segmenter().sentences(text) for word in sentence]
            if len(words) > self.max_words:
                return {"left_out": f"sentence of over {self.max_words} words"}
            text = " ".join(words)
        if not any(map(str.isalnum, text)):
            return {"left_out": "sentence with no words"}
        return {"text": text, "key": text_key(text)}


def chosen_rows(table: pa.Table, balance: bool) -> tuple[np.ndarray, dict[str, int]]:
    """Which candidates to keep, and how many go for what. The most confident stay."""
    keys, documents, scores = (table[name].to_numpy() for name in ("key", "document", "score"))
    labels = table["label"].dictionary_encode().combine_chunks().indices.to_numpy()
    order = np.lexsort((documents, keys, -scores))
    distinct = order[np.sort(np.unique(keys[order], return_index=True)[1])]
    classes = [distinct[labels[distinct] == label] for label in np.unique(labels[distinct])]
    kept = np.zeros(len(table), bool)
    for rows in classes:
        kept[rows[: min(map(len, classes)) if balance else None]] = True
    return kept, {
        "duplicate": len(table) - len(distinct),
        "to balance the labels": len(distinct) - int(kept.sum()),
    }


def splits_of(table: pa.Table) -> np.ndarray:
    """Indices into SPLITS. They follow from the document alone, so they hold from night to night."""
    percent = table["document"].to_numpy() % 100
    return np.select([percent < _HELD_OUT_PERCENT, percent < 2 * _HELD_OUT_PERCENT], [2, 1], 0)
