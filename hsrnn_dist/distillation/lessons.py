"""Unlabelled texts in, training rows with the teachers' scores out."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset
import pyarrow.parquet as pq

from hsrnn_dist.config.schema import ClusterConfig, Source
from hsrnn_dist.corpora.catalog import read_corpus
from hsrnn_dist.corpora.corpus import Row, build_table, in_split, left_out_counts, text_keys, usable
from hsrnn_dist.corpora.formats.records import text_problem
from hsrnn_dist.corpora.splits import Splits
from hsrnn_dist.corpora.spool import chunks, rows_where, values
from hsrnn_dist.labelling.job import run_labelling
from hsrnn_dist.labelling.settings import Settings
from hsrnn_dist.storage import Location
from hsrnn_dist.tasks.base import Scores
from hsrnn_dist.tasks.classifier import soft_label
from hsrnn_dist.tasks.folder import Model

Heads = Mapping[str, Sequence[str]]


def fresh_texts(sources: Sequence[Source], splits: Splits) -> tuple[pa.Table, Counter[str]]:
    """Each text once, unless it is held out or has a label already. Also the count of others, by reason."""
    table = pa.concat_tables(map(read_corpus, sources))
    keys, rows = text_keys(table), zip(values(table, "text"), values(table, "left_out"), strict=True)
    # A row that a reader could not parse has no text, and its own reason says more.
    reasons = np.array([(problem := text_problem(text)) and (own or problem) for text, own in rows], object)
    barred = {
        "text is also in a test set": np.append(text_keys(splits.test), keys[in_split(table, "test")]),
        "text is also in the validation set": text_keys(splits.validation),
        "text is also among the labelled rows": text_keys(splits.train),
    }
    for reason, known in barred.items():
        reasons[np.isin(keys, known) & ~reasons.astype(bool)] = reason
    is_first = np.zeros(len(keys), bool)
    is_first[np.unique(keys, return_index=True)[1]] = True
    reasons[~is_first & ~reasons.astype(bool)] = "repeated text"
    return rows_where(table.select(["text"]), ~reasons.astype(bool)), Counter(filter(None, reasons))


def teachers_scores(
    texts: pa.Table, teachers: Sequence[Model], heads: Heads, folder: Location, cluster: ClusterConfig
) -> Scores:
    """The mean over the teachers that have the head and read the text, or zeros if none does."""
    file = folder / "texts.parquet"
    with (
        file.write_whole(folder / "_drafts", lambda: None) as stream,
        pq.ParquetWriter(stream, texts.schema) as out,
    ):
        for _, chunk in chunks(texts):
            out.write_table(chunk)
    sums = {head: np.zeros((len(texts), len(labels)), np.float32) for head, labels in heads.items()}
    for teacher in teachers:
        output = folder / teacher.digest[:16]
        run_labelling([str(file)], [teacher.name], str(output), Settings(), cluster)
        for head in heads.keys() & teacher.task.heads.keys():
            labels = pyarrow.dataset.dataset((output / "labels").path, filesystem=output.fs)
            columns = {"row": pc.field("row"), "scores": pc.field(f"{head}_scores")}
            for batch in labels.to_batches(columns, pc.field("source") == str(file)):
                scores = (pc.struct_field(batch["scores"], [label]).fill_null(0) for label in heads[head])
                sums[head][batch["row"].to_numpy()] += np.stack([own.to_numpy() for own in scores], 1)
    return {head: own / np.maximum(own.sum(1, keepdims=True), 1e-9) for head, own in sums.items()}


def lesson_rows(
    texts: pa.Table, scores: Scores, heads: Heads, ranks: bool
) -> tuple[pa.Table, dict[str, int]]:
    """A ranker reads a teacher's scores as it reads shares of votes."""

    def rows() -> Iterator[Row]:
        for number, text in enumerate(values(texts, "text")):
            strengths: dict[str, Any] = {
                label if ranks else soft_label(head, label): float(score)
                for head, labels in heads.items()
                for label, score in zip(labels, scores[head][number], strict=True)
            }
            left_out = None if any(strengths.values()) else "no teacher reads its script"
            yield Row(str(number), text, "train", strengths=strengths, are_votes=ranks, left_out=left_out)

    table = build_table("teachers", rows())
    return usable(table), left_out_counts(table)
