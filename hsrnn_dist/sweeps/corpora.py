"""The corpora of a sweep, read and cut up once for all its trials."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import pyarrow as pa
import ray

from hsrnn_dist.config.schema import Config
from hsrnn_dist.corpora.corpus import content_digest
from hsrnn_dist.corpora.selection import read_corpora
from hsrnn_dist.corpora.spool import chunks, spool
from hsrnn_dist.tasks.folder import FAMILIES
from hsrnn_dist.text.pieces import Cutter
from hsrnn_dist.training.launch import with_pieces


@dataclass(frozen=True)
class SharedTable:
    """A table in Ray's object store."""

    schema: pa.Schema = field(compare=False)
    blocks: tuple[Any, ...]


@lru_cache(maxsize=1)
def fetched(tables: tuple[SharedTable, ...]) -> list[pa.Table]:
    """Once for all the trials that a process runs on them."""
    return [spool(map(ray.get, table.blocks), table.schema) for table in tables]


class Corpora:
    def __init__(self) -> None:
        self._read: dict[str, list[tuple[str, pa.Table]]] = {}
        self._cutters: dict[str, Cutter | None] = {}
        self._shared: dict[tuple[str, Cutter | None], SharedTable] = {}

    def digests(self, config: Config) -> list[str]:
        return [digest for digest, _ in self._tables(config)]

    def tables(self, config: Config) -> list[pa.Table]:
        return [table for _, table in self._tables(config)]

    def cutter(self, config: Config) -> Cutter | None:
        key = config.model.model_dump_json(include={"family", "words", "encoder", "clean_posts"})
        if key not in self._cutters:
            self._cutters[key] = FAMILIES[config.model.family].cutter(config.model)
        return self._cutters[key]

    def shared(self, config: Config, cores: int) -> tuple[SharedTable, ...]:
        tables, labelled = [], len(config.data.labelled_sources)
        for number, (digest, table) in enumerate(self._tables(config)):
            cutter = self.cutter(config) if number < labelled else None
            if (digest, cutter) not in self._shared:
                (cut,) = with_pieces([table], cutter, cores)
                blocks = tuple(ray.put(block) for _, block in chunks(cut))
                self._shared[digest, cutter] = SharedTable(cut.schema, blocks)
            tables.append(self._shared[digest, cutter])
        return tuple(tables)

    def _tables(self, config: Config) -> list[tuple[str, pa.Table]]:
        sources = {"train", "supplement", "auxiliary", "validation_avoids"}
        key = config.model_dump_json(include={"data": sources, "model": {"heads", "labels"}})
        if key not in self._read:
            also = "split", "are_votes", "left_out"
            self._read[key] = [(content_digest(table, also=also), table) for table in read_corpora(config)]
        return self._read[key]
