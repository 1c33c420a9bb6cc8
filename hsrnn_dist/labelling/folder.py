"""A label folder: its layout, and the order of writes that keeps it right through a kill at any moment.

Each input file has one file in `labels/`, whose footer says what it was made from. Renaming that file into
place is the commit. Everything under `_state/` is a draft or a cache.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from hsrnn_dist.errors import UserError
from hsrnn_dist.labelling.stamps import Listed, read_changed
from hsrnn_dist.storage import Location

FORMAT_VERSION = 1
OWN_NAMES = ("labels", "rejects", "runs", "folder.json", "report.html", "_state")
REJECTS_SCHEMA = pa.schema({"source": pa.string(), "row": pa.int64(), "reason": pa.string()})
REASON = "hsrnn:reason"
"""The column that marks a reject on its way here. Named so that no --keep column clashes with it."""
_SCHEMA_FILE = "schema.parquet"
_FOOTER_KEY = b"hsrnn_dist"


def source_key(source: str) -> str:
    return hashlib.sha256(source.encode()).hexdigest()[:20]


@dataclass(frozen=True)
class Version:
    """An input file's content, under one recipe of models and settings."""

    source: str
    digest: str
    recipe: str

    @property
    def file_name(self) -> str:
        return f"{source_key(self.source)}.parquet"

    @property
    def tag(self) -> str:
        return source_key(f"{self.source}\n{self.digest}\n{self.recipe}")


class LabelFolder:
    def __init__(self, root: Location, guard: Callable[[], None], drafts: Location | None = None) -> None:
        self.root, self._guard = root, guard
        self.labels, self.rejects, self._state = root / "labels", root / "rejects", root / "_state"
        self._drafts = drafts or self._state / "drafts"

    def manifest(self) -> dict[str, Any] | None:
        file = self.root / "folder.json"
        if not file.exists():
            if self.labels.entries() or self.rejects.entries():
                raise UserError(
                    f"{self.root} has labels/ or rejects/ but no folder.json; choose another --output"
                )
            return None
        try:
            manifest = json.loads(file.read())
        except ValueError as error:
            raise UserError(f"{file} is damaged: {error}") from error
        if manifest["format_version"] > FORMAT_VERSION:
            raise UserError(f"{self.root} was written by a newer hsrnn-dist; upgrade to add to it")
        return manifest

    def set_up(self, manifest: dict[str, Any], schema: pa.Schema) -> None:
        """Files with no rows give the folders a schema, even after an empty night."""
        self.write_json("folder.json", {"format_version": FORMAT_VERSION, **manifest})
        self._write_table(self.labels / _SCHEMA_FILE, schema.empty_table())
        self._write_table(self.rejects / _SCHEMA_FILE, REJECTS_SCHEMA.empty_table())

    def recover(self) -> None:
        """Finish what a killed job left. With the drafts gone, a stalled job cannot commit them."""
        self._drafts.delete()
        if (self.replacement._state / "complete").exists():
            self.adopt_replacement()

    def label_files(self) -> list[Listed]:
        return [(self.labels / info.base_name, info) for info in self._data_files(self.labels)]

    def committed(self) -> dict[str, Version]:
        """Source → the version whose rows are all in `labels/` and `rejects/`."""
        footers, remembered = read_changed(self.label_files(), self.read_cache("footers"), _read_footer)
        self.write_json("_state/footers.json", remembered)
        staged = {info.base_name for info in (self._state / "rejects").entries()}
        rejects = {info.base_name for info in self._data_files(self.rejects)}
        versions = {}
        for name, (_, footer) in footers.items():
            if isinstance(footer, OSError):
                raise UserError(
                    f"cannot read {name} ({footer}); move it away, and its input is labelled again"
                )
            version = Version(footer["source"], footer["digest"], footer["recipe"])
            if version.tag in staged or (version.file_name in rejects and not footer["rejected"]):
                self._settle_rejects(version, footer["rejected"])
            elif footer["rejected"] and version.file_name not in rejects:
                version = Version(version.source, "rejects were removed", version.recipe)
            versions[version.source] = version
        return versions

    def commit(self, version: Version, tables: Iterable[pa.Table], schema: pa.Schema) -> None:
        """Replace a source's rows. `tables` have the columns of `schema`, and `REASON`."""
        rejects = [REJECTS_SCHEMA.empty_table()]
        with (
            self._write(self.labels / version.file_name) as stream,
            pq.ParquetWriter(stream, schema) as writer,
        ):
            for table in tables:
                is_good = pc.is_null(table[REASON])
                writer.write_table(table.select(schema.names).filter(is_good))
                bad = table.select(["source", "row", REASON]).filter(pc.invert(is_good))
                rejects.append(bad.rename_columns(REJECTS_SCHEMA.names))
            if rejected := sum(map(len, rejects)):
                self._write_table(self._state / "rejects" / version.tag, pa.concat_tables(rejects))
            writer.add_key_value_metadata(
                {_FOOTER_KEY: json.dumps({**asdict(version), "rejected": rejected})}
            )
        self._settle_rejects(version, rejected)

    def _settle_rejects(self, version: Version, rejected: int) -> None:
        self._guard()
        if rejected:
            (self._state / "rejects" / version.tag).move(self.rejects / version.file_name)
        else:
            (self.rejects / version.file_name).delete()

    def save_part(self, version: Version, start: int, table: pa.Table) -> None:
        """Keep finished rows of a file that is not finished, for a later run to go on from."""
        self._write_table(self._state / "parts" / version.tag / f"{start}-{start + len(table)}", table)

    def saved_rows(self) -> dict[str, int]:
        """Version tag → how many of its first rows are saved in parts."""
        tags = (info.base_name for info in (self._state / "parts").entries())
        return {tag: max((end for _, end in self._parts(tag)), default=0) for tag in tags}

    def read_parts(self, version: Version, rows: int) -> Iterator[pa.Table]:
        reached = 0
        for file, reached in self._parts(version.tag) if rows else ():  # noqa: B007
            yield pq.ParquetFile(pa.BufferReader(file.read())).read(use_threads=False)
        if reached != rows:
            raise UserError(f"saved rows of {version.source} were removed while the job ran; run it again")

    def _parts(self, tag: str) -> Iterator[tuple[Location, int]]:
        folder, position = self._state / "parts" / tag, 0
        spans = (info.base_name.split("-") for info in folder.entries())
        ends = {int(start): int(end) for start, end in spans}
        while position in ends:
            yield folder / f"{position}-{ends[position]}", ends[position]
            position = ends[position]

    def drop_parts(self, version: Version) -> None:
        (self._state / "parts" / version.tag).delete()

    def tidy(self, attempted: Iterable[Version]) -> None:
        """Parts stay only for files that this run tried and could not finish."""
        self.committed()  # Now, so that the next run need not read tonight's footers.
        self._guard()
        (self._state / "rejects").delete()
        for tag in self.saved_rows().keys() - {version.tag for version in attempted}:
            (self._state / "parts" / tag).delete()

    @property
    def replacement(self) -> LabelFolder:
        """Where a relabelling builds the whole folder anew."""
        return LabelFolder(self._state / "relabel", self._guard, self._drafts)

    def adopt_replacement(self) -> None:
        """Safe to repeat: the marker makes the next job finish it after a kill."""
        new = self.replacement
        new.write_json("_state/complete", {})
        for source, target in ((new.rejects, self.rejects), (new.labels, self.labels), (new.root, self.root)):
            for info in source.entries():
                if info.is_file:
                    self._guard()
                    (source / info.base_name).move(target / info.base_name)
        new.root.delete()

    def read_cache(self, name: str) -> dict[str, Any]:
        try:
            return json.loads((self._state / f"{name}.json").read())
        except (FileNotFoundError, ValueError):
            return {}

    def write_json(self, name: str, content: Any) -> None:
        self.write_text(
            name, json.dumps(content, indent=None if name.startswith("_") else 2, ensure_ascii=False)
        )

    def write_text(self, name: str, text: str) -> None:
        with self._write(self.root / name) as stream:
            stream.write(text.encode())

    def _write_table(self, file: Location, table: pa.Table) -> None:
        with self._write(file) as stream:
            pq.write_table(table, stream)

    def _write(self, file: Location) -> AbstractContextManager[pa.NativeFile]:
        return file.write_whole(self._drafts, self._guard)

    @staticmethod
    def _data_files(folder: Location) -> list[Any]:
        named = (info for info in folder.entries() if info.base_name.endswith(".parquet"))
        return [
            info for info in named if info.base_name != _SCHEMA_FILE and not info.base_name.startswith(".")
        ]


def _read_footer(file: Location) -> dict[str, Any]:
    try:
        return json.loads(pq.read_metadata(file.path, filesystem=file.fs).metadata[_FOOTER_KEY])
    except (pa.ArrowInvalid, KeyError, TypeError) as error:
        raise OSError("hsrnn label did not write it, or it is damaged") from error
