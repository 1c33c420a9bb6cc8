"""Files, folders and globs in, a list of files out."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

import pyarrow.fs as pafs

from hsrnn_dist.corpora.formats.reading import READERS, format_of
from hsrnn_dist.errors import UserError
from hsrnn_dist.storage import Location

_WILDCARD = re.compile(r"[*?\[]")
# Hidden files, markers such as _SUCCESS and _temporary/, and Excel's lock files.
_NOT_DATA = (".", "_", "~$")


@dataclass(frozen=True)
class Found:
    files: list[tuple[Location, pafs.FileInfo]]
    unsupported: list[str]


def find_files(addresses: Iterable[str], outside: Location | None = None) -> Found:
    """Each file once, however many addresses lead to it. Files under `outside` are passed over."""
    files: dict[str, tuple[Location, pafs.FileInfo]] = {}
    unsupported = set()
    for address in addresses:
        for file, info, named in _expand(address):
            if outside and str(file).startswith(f"{outside}/"):
                continue
            if named or format_of(file.name) in READERS:
                files[str(Location.of(str(file)))] = file, info
            else:
                unsupported.add(str(file))
    return Found([files[name] for name in sorted(files)], sorted(unsupported))


def _expand(address: str) -> list[tuple[Location, pafs.FileInfo, bool]]:
    root, pattern = Location.of(address), ["**"]
    if (info := root.info()).is_file:
        return [(root, info, True)]
    if info.type == pafs.FileType.NotFound:
        wildcard = _WILDCARD.search(address)
        if wildcard:
            base = address[: address.rfind("/", 0, wildcard.start()) + 1]
            root, pattern = Location.of(base or Path()), address[len(base) :].rstrip("/").split("/")
        # S3 has no empty folders, so there an absent prefix may be a night with no files.
        may_be_empty = not root.is_local and (wildcard or address.endswith("/"))
        if not (Location(root.fs, root.path.split("/")[0]) if may_be_empty else root).exists():
            raise UserError(f"not found: {address}")
    found = []
    for info in root.entries(recursive=True):
        parts = info.path[len(root.path) :].strip("/").split("/")
        if (
            info.is_file
            and not any(part.startswith(_NOT_DATA) for part in parts)
            and _matches(parts, pattern)
        ):
            found.append((Location(root.fs, info.path), info, False))
    return found


def _matches(parts: Sequence[str], pattern: Sequence[str]) -> bool:
    """A pattern that matches a folder matches all that is in it."""
    if not pattern:
        return True
    if pattern[0] == "**":
        return any(_matches(parts[skipped:], pattern[1:]) for skipped in range(len(parts)))
    return bool(parts) and fnmatchcase(parts[0], pattern[0]) and _matches(parts[1:], pattern[1:])
