"""What is done, and what is left."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace

from hsrnn_dist.errors import first_line
from hsrnn_dist.labelling.folder import LabelFolder, Version
from hsrnn_dist.labelling.pieces import Work
from hsrnn_dist.labelling.record import Tally
from hsrnn_dist.labelling.stamps import Listed, read_changed
from hsrnn_dist.storage import Location


def new_and_changed(files: Sequence[Listed], folder: LabelFolder, recipe: str, tally: Tally) -> list[Work]:
    """Judged by content. Only a file whose size or times have changed is read to find out."""
    known = folder.read_cache("inputs")
    digests, settled = read_changed(files, known, _digest)
    folder.write_json(
        "_state/inputs.json", {name: entry for name, entry in known.items() if name not in digests} | settled
    )
    committed, works = folder.committed(), []
    for file, info in files:
        stamp, digest = digests[str(file)]
        if isinstance(digest, OSError):
            tally.unreadable.append(f"{file}: {first_line(digest)}")
        elif committed.get(str(file)) == (version := Version(str(file), digest, recipe)):
            tally.files_unchanged += 1
        else:
            works.append(Work(version, file, info.size, stamp))
    return _resumed(works, folder)


def left_behind(old: LabelFolder, committed: Mapping[str, Version], recipe: str) -> list[Work]:
    """In a relabelling, the stored texts of the sources whose input is gone or unreadable."""
    done = old.replacement.committed()
    works = []
    for source, version in committed.items():
        if source not in done or done[source].recipe != recipe:
            labels, rejects = old.labels / version.file_name, old.rejects / version.file_name
            # No input has this digest, so a source that comes back is read afresh.
            stored = Version(source, f"stored {version.tag}", recipe)
            works.append(
                Work(stored, labels, labels.info().size, old_rejects=rejects if rejects.exists() else None)
            )
    return _resumed(works, old.replacement)


def _resumed(works: list[Work], folder: LabelFolder) -> list[Work]:
    saved = folder.saved_rows()
    return [replace(work, saved_rows=saved.get(work.version.tag, 0)) for work in works]


def _digest(file: Location) -> str:
    digest = hashlib.sha256()
    with file.fs.open_input_stream(file.path, compression=None) as stream:
        while block := stream.read_buffer(4 << 20):
            digest.update(block)
    return digest.hexdigest()
