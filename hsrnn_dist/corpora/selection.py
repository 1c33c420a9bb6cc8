"""Fitting corpora to a model's heads and labels."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from hsrnn_dist.config.schema import Config, DataConfig, GeneratorConfig, HsrnnConfig, Source
from hsrnn_dist.corpora.catalog import read_corpus
from hsrnn_dist.corpora.corpus import is_usable, leave_out, with_labels
from hsrnn_dist.corpora.splits import Splits, make_splits
from hsrnn_dist.errors import UserError, suggest


def load_splits(config: Config) -> Splits:
    return split_corpora(read_corpora(config), config.data)


def read_corpora(config: Config) -> list[pa.Table]:
    """A table for each of `config.data.sources`."""
    model, data = config.model, config.data
    labelled = data.labelled_sources
    if isinstance(model, HsrnnConfig):
        tables = [read_ranked(labelled[0], model.labels)]
        tables += [read_ranked(source, emotions_of(tables[0])) for source in labelled[1:]]
    else:
        tables = [
            read_classified(source, model.heads, isinstance(model, GeneratorConfig)) for source in labelled
        ]
    return tables + [read_corpus(source) for source in data.validation_avoids]


def split_corpora(tables: Sequence[pa.Table], data: DataConfig) -> Splits:
    rest = iter(tables)
    main, supplement, auxiliary = (
        [next(rest) for _ in own] for own in (data.train, data.supplement, data.auxiliary)
    )
    return make_splits(main, auxiliary, list(rest), data, supplement)


def read_classified(
    source: Source, heads: Mapping[str, Sequence[str]], skip_unknown: bool = False
) -> pa.Table:
    """A corpus with the labels of `heads` alone, spelt as they are there."""
    for head in (*source.labels, *source.label_map):
        if head not in heads:
            raise UserError(f"{source.path}: the model has no head '{head}'; {suggest(head, heads)}")
    table = read_corpus(source, heads)
    spelling = {head: {label.casefold(): label for label in labels} for head, labels in heads.items()}
    unknown, unlabelled = np.zeros((2, table.num_rows), bool)

    def fitted(number: int, labels: dict[str, str]) -> dict[str, str]:
        row = {}
        for head in (head for head in heads if head in labels):
            if known := spelling[head].get(labels[head].casefold()):
                row[head] = known
            elif skip_unknown:
                unknown[number] = True
            else:
                raise UserError(
                    f"{source.path}, id {table['id'][number]}: unknown {head} label '{labels[head][:40]}' "
                    f"(the model's are {', '.join(heads[head])})"
                )
        unlabelled[number] = not row
        return row

    table = leave_out(with_labels(table, fitted), unknown, "a label that the model lacks")
    table = leave_out(table, unlabelled, "no label for the model's heads")
    if not is_usable(table).any():
        if unknown.any():
            labels = ", ".join(label for own in heads.values() for label in own)
            raise UserError(f"{source.path} has no usable row with one of the model's labels ({labels})")
        raise UserError(f"{source.path} has no usable row with a label column for {' or '.join(heads)}")
    return table


def read_ranked(source: Source, emotions: Sequence[str] | None) -> pa.Table:
    """A corpus of votes or intensities for exactly these emotions."""
    table = read_corpus(source)
    found = emotions_of(table)
    if len(found) < 2:
        raise UserError(
            f"{source.path}: name its columns, as in {{path: FILE, votes: [A, B]}} or intensities: [A, B]"
        )
    if emotions and set(found) != set(emotions):
        raise UserError(
            f"{source.path} has the emotions {', '.join(found)}, but the model's are {', '.join(emotions)}"
        )
    if not is_usable(table).any():
        raise UserError(f"{source.path} has no row with both text and a vote or intensity")
    return table


def emotions_of(table: pa.Table) -> list[str]:
    return list(
        dict.fromkeys(name for chunk in table["strengths"].chunks for name in chunk.keys.unique().to_pylist())
    )
