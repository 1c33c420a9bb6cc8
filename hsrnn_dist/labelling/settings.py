"""The choices that shape a labelling job's output."""

from __future__ import annotations

import codecs
from collections.abc import Iterable
from dataclasses import dataclass

from hsrnn_dist.corpora.formats.records import Request, column_key
from hsrnn_dist.errors import UserError


@dataclass(frozen=True)
class Settings:
    """With the models, they are fixed for a label folder."""

    text_column: str = "text"
    id_column: str | None = None
    keep: tuple[str, ...] = ()
    whole_files: bool = False
    encoding: str | None = None
    precision: str = "auto"

    @classmethod
    def of(
        cls,
        text_column: str,
        id_column: str | None,
        keep: Iterable[str],
        whole_files: bool,
        encoding: str | None,
        precision: str,
    ) -> Settings:
        """Two spellings of one choice give equal settings."""
        try:
            encoding = encoding and codecs.lookup(encoding).name
        except LookupError as error:
            raise UserError(f"unknown encoding '{encoding}'") from error
        id_column = id_column and column_key(id_column)
        return cls(
            column_key(text_column), id_column, tuple(sorted(set(keep))), whole_files, encoding, precision
        )

    @property
    def request(self) -> Request:
        required = (self.id_column, *self.keep) if self.id_column else self.keep
        return Request(
            self.text_column, required, () if self.id_column else ("id",), self.encoding, self.whole_files
        )
