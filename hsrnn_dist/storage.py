"""Paths on local disk or S3, behind one interface."""

from __future__ import annotations

import os
import posixpath
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pyarrow as pa
import pyarrow.fs as pafs

from hsrnn_dist.errors import UserError


@cache
def _s3(bucket: str, endpoint: str | None, region: str | None) -> pafs.FileSystem:
    if not (endpoint or region):
        region = pafs.resolve_s3_region(bucket)
    return pafs.S3FileSystem(endpoint_override=endpoint, region=region)


@dataclass(frozen=True)
class Location:
    fs: pafs.FileSystem
    path: str

    @classmethod
    def of(cls, address: str | Path) -> Location:
        scheme, separator, path = str(address).partition("://")
        if not separator:
            return cls(pafs.LocalFileSystem(), str(Path(address).expanduser().resolve()))
        if scheme != "s3":
            raise UserError(f"{address}: only local paths and s3:// addresses are supported")
        endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
        region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
        return cls(_s3(path.split("/")[0], endpoint, region), path.rstrip("/"))

    @property
    def is_local(self) -> bool:
        return self.fs.type_name == "local"

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)

    @property
    def bucket(self) -> Location:
        return Location(self.fs, self.path.split("/")[0])

    def __str__(self) -> str:
        return self.path if self.is_local else f"s3://{self.path}"

    def __truediv__(self, name: str) -> Location:
        return Location(self.fs, posixpath.join(self.path, name))

    def info(self) -> pafs.FileInfo:
        return self.fs.get_file_info(self.path)

    @property
    def parent(self) -> Location:
        return Location(self.fs, posixpath.dirname(self.path))

    def exists(self) -> bool:
        return self.info().type != pafs.FileType.NotFound

    def entries(self, recursive: bool = False) -> list[pafs.FileInfo]:
        selector = pafs.FileSelector(self.path, recursive=recursive, allow_not_found=True)
        return sorted(self.fs.get_file_info(selector), key=path_of)

    def read(self) -> bytes:
        with self.fs.open_input_stream(self.path, compression=None) as stream:
            return stream.read()

    def move(self, target: Location) -> None:
        target._make_parent()
        self.fs.move(self.path, target.path)

    def delete(self) -> None:
        """Remove a file or a folder, if it is there."""
        kind = self.info().type
        with suppress(FileNotFoundError):
            if kind == pafs.FileType.Directory:
                self.fs.delete_dir(self.path)
            elif kind == pafs.FileType.File:
                self.fs.delete_file(self.path)

    def open_write(self) -> pa.NativeFile:
        self._make_parent()
        return self.fs.open_output_stream(self.path, compression=None)

    @contextmanager
    def write_whole(self, scratch: Location, guard: Callable[[], None]) -> Iterator[pa.NativeFile]:
        """Write under `scratch`, then rename, so that no reader sees half a file. `guard` may forbid it."""
        draft = scratch / uuid.uuid4().hex
        with draft.open_write() as stream:
            yield stream
        draft._sync()
        guard()
        draft.move(self)

    def write(self, content: bytes) -> None:
        with self.open_write() as stream:
            stream.write(content)
        self._sync()

    def copy_to(self, target: Location) -> None:
        """Copy a file, or the files of a folder, also between disk and S3."""
        if self.info().is_file:
            return target.write(self.read())
        for info in self.entries():
            (self / info.base_name).copy_to(target / info.base_name)

    @contextmanager
    def on_disk(self) -> Iterator[Path]:
        """This folder, or a temporary copy if it is on S3."""
        if self.is_local:
            yield Path(self.path)
            return
        with tempfile.TemporaryDirectory() as scratch:
            self.copy_to(Location.of(scratch))
            yield Path(scratch)

    def require_bucket(self) -> None:
        if not self.is_local and not self.bucket.exists():
            raise UserError(f"no such bucket: {self.bucket}")

    def _sync(self) -> None:
        """Without this, a power cut can leave a file that later ones count on empty."""
        if self.is_local:
            with Path(self.path).open("rb") as written:
                os.fsync(written.fileno())

    def _make_parent(self) -> None:
        if self.is_local:
            Path(self.path).parent.mkdir(parents=True, exist_ok=True)


def path_of(info: pafs.FileInfo) -> str:
    """One name in a legacy encoding, as unzipping leaves them, must not stop a whole listing."""
    try:
        return info.path
    except UnicodeDecodeError as error:
        return error.object.decode(errors="replace")
