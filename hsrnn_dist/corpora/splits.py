"""Training, validation and test rows, such that no text is in two of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hsrnn_dist.config.schema import DataConfig
from hsrnn_dist.corpora.corpus import (
    content_digest,
    dicts,
    in_split,
    is_usable,
    leave_out,
    left_out_counts,
    text_keys,
    with_column,
    with_labels,
)
from hsrnn_dist.corpora.spool import rows_where
from hsrnn_dist.errors import UserError


@dataclass(frozen=True)
class Splits:
    streams: list[pa.Table]
    """Training rows: the pooled main corpora first, then each auxiliary one."""
    validation: pa.Table
    test: pa.Table
    left_out: dict[str, int]
    supplement: Sequence[str] = ()
    """The corpora in the first stream that are only a supplement."""

    @property
    def train(self) -> pa.Table:
        return pa.concat_tables(self.streams)

    @property
    def main_train(self) -> pa.Table:
        """The training rows of `data.train`, without the supplement's."""
        pooled = self.streams[0]
        return rows_where(
            pooled, ~pc.is_in(pooled["corpus"], pa.array(self.supplement, pa.string())).to_numpy()
        )

    @property
    def sizes(self) -> dict[str, int]:
        return {"train": len(self.train), "validation": len(self.validation), "test": len(self.test)}

    @cached_property
    def fingerprint(self) -> str:
        return content_digest(*self.streams, self.validation)


def make_splits(
    main: Sequence[pa.Table],
    auxiliary: Sequence[pa.Table],
    avoided: Sequence[pa.Table],
    config: DataConfig,
    supplement: Sequence[pa.Table] = (),
) -> Splits:
    if config.folds:
        main = [_with_test_fold(pa.concat_tables(main), config)]
    no_keys = np.empty(0, np.int64)
    test_keys = np.concatenate([_keys_in(table, "test") for table in (*main, *supplement, *auxiliary)])
    reserved = np.concatenate([no_keys, *(text_keys(table) for table in (*auxiliary, *avoided))])
    main = [_with_validation(table, config, np.append(test_keys, reserved)) for table in main]
    auxiliary = [_with_validation(table, config, test_keys) for table in auxiliary]
    validation_keys = np.concatenate([_keys_in(table, "validation") for table in (*main, *auxiliary)])

    def without_leaks(table: pa.Table) -> pa.Table:
        keys = text_keys(table)
        table = leave_out(
            table, ~in_split(table, "test") & np.isin(keys, test_keys), "text is also in the test set"
        )
        leaks = in_split(table, "train") & np.isin(keys, validation_keys)
        return leave_out(table, leaks, "text is also in the validation set")

    pooled = pa.concat_tables([*main, *map(_for_training, supplement)])
    tables = [without_leaks(table) for table in (pooled, *auxiliary)]
    streams = [_rows_in(table, "train") for table in tables]
    validation = [_rows_in(table, "validation") for table in tables]
    if not validation[0].num_rows or not all(stream.num_rows for stream in streams):
        raise UserError("too few distinct labelled texts to fill both a training and a validation set")
    # The main corpora alone judge their heads, so that set-ups with other auxiliary data compare.
    main_heads = {head for labels in dicts(streams[0], "labels") for head in labels}
    validation[1:] = [_without_heads(table, main_heads) for table in validation[1:]]
    left_out = left_out_counts(pa.concat_tables(tables))
    extra = sorted(_corpora_of(supplement) - _corpora_of(main))
    return Splits(streams, pa.concat_tables(validation), _rows_in(tables[0], "test"), left_out, extra)


def _corpora_of(tables: Sequence[pa.Table]) -> set[str]:
    return {name for table in tables for name in pc.unique(table["corpus"]).to_pylist()}


def _for_training(table: pa.Table) -> pa.Table:
    table = leave_out(table, in_split(table, "test"), "a supplement's test row")
    return with_column(table, "split", pa.repeat("train", len(table)))


def _with_test_fold(table: pa.Table, config: DataConfig) -> pa.Table:
    assert config.folds
    distinct = _shuffled(text_keys(table)[is_usable(table)], config.split_seed)
    in_fold = np.isin(text_keys(table), distinct[config.fold :: config.folds])
    return with_column(table, "split", pc.if_else(in_fold, "test", "train"))


def _with_validation(table: pa.Table, config: DataConfig, barred: np.ndarray) -> pa.Table:
    table = with_column(table, "split", pc.fill_null(table["split"], "train"))
    if len(_keys_in(table, "validation")):
        return table
    distinct = _shuffled(_keys_in(table, "train"), config.split_seed + 1)
    chosen = distinct[~np.isin(distinct, barred)][: max(1, round(len(distinct) * config.validation_share))]
    held_out = in_split(table, "train") & np.isin(text_keys(table), chosen)
    return with_column(table, "split", pc.if_else(held_out, "validation", table["split"]))


def _shuffled(keys: np.ndarray, seed: int) -> np.ndarray:
    """Distinct keys, in an order that depends on neither the rows' order nor their labels."""
    return np.random.default_rng(seed).permutation(np.unique(keys))


def _rows_in(table: pa.Table, split: str) -> pa.Table:
    return rows_where(table, is_usable(table) & in_split(table, split))


def _keys_in(table: pa.Table, split: str) -> np.ndarray:
    return text_keys(table)[is_usable(table) & in_split(table, split)]


def _without_heads(table: pa.Table, heads: set[str]) -> pa.Table:
    return with_labels(table, lambda _, row: {head: row[head] for head in row if head not in heads})
