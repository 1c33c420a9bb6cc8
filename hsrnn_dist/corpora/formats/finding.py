"""Files, folders and globs in, a list of files out."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

import pyarrow.fs as pafs

from hsrnn_dist.addresses import not_found
from hsrnn_dist.corpora.formats.reading import READERS, format_of
from hsrnn_dist.storage import Location, path_of

_WILDCARD = re.compile(r"[*?\[]")
# Hidden files, unfinished output such as _temporary/, and Excel's lock files.
_NOT_DATA = (".", "_", "~$")


@dataclass(frozen=True)
class Found:
    files: list[tuple[Location, pafs.FileInfo]]
    passed_over: list[str]
    unreadable: list[str]
    """Messages about data files that cannot even be opened."""


def find_files(addresses: Iterable[str], excluded: Iterable[Location] = ()) -> Found:
    """Each file once, however many addresses or links lead to it, except those at or under `excluded`."""
    prefixes = tuple(f"{location}/" for location in excluded)
    files: dict[str, tuple[Location, pafs.FileInfo]] = {}
    passed_over, unreadable = set(), set()
    for address in addresses:
        for file, info, is_data in _expand(address):
            target = Location.of(str(file))
            if f"{target}/".startswith(prefixes):
                continue
            if is_data and "\ufffd" in file.path and not file.exists():
                unreadable.add(f"{file}: its name is not UTF-8; rename it")
            elif is_data:
                # A link into a content store, such as DVC's, keeps its own name, which tells the format.
                files[str(target)] = target if target.name.endswith(Path(file.name).suffix) else file, info
            elif not file.name.startswith(_NOT_DATA) or format_of(file.name) in READERS:
                passed_over.add(str(file))
    return Found([files[name] for name in sorted(files)], sorted(passed_over), sorted(unreadable))


def _expand(address: str) -> Iterator[tuple[Location, pafs.FileInfo, bool]]:
    root, pattern = Location.of(address), ["**"]
    if (info := root.info()).is_file:
        yield Location.of(Path(address).parent) / Path(address).name if root.is_local else root, info, True
        return
    if info.type == pafs.FileType.NotFound:
        wildcard = _WILDCARD.search(address)
        if wildcard:
            base = address[: address.rfind("/", 0, wildcard.start()) + 1]
            root, pattern = Location.of(base or Path()), address[len(base) :].rstrip("/").split("/")
        # S3 has no empty folders, so there an absent prefix may be a night with no files.
        may_be_empty = not root.is_local and (wildcard or address.endswith("/"))
        if not (root.bucket if may_be_empty else root).exists():
            raise not_found(address)
    for info in root.entries(recursive=True):
        path = path_of(info)
        parts = path[len(root.path) :].strip("/").split("/")
        if info.is_file and _matches(parts, pattern):
            hidden = any(part.startswith(_NOT_DATA) for part in parts)
            yield Location(root.fs, path), info, not hidden and format_of(parts[-1]) in READERS


def _matches(parts: Sequence[str], pattern: Sequence[str]) -> bool:
    """A pattern that matches a folder matches all that is in it."""
    if not pattern:
        return True
    if pattern[0] == "**":
        return any(_matches(parts[skipped:], pattern[1:]) for skipped in range(len(parts)))
    return bool(parts) and fnmatchcase(parts[0], pattern[0]) and _matches(parts[1:], pattern[1:])
