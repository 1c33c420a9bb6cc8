"""Making inputs, and reading label folders as a user would."""

import io

import pyarrow as pa
import pyarrow.csv
import pyarrow.dataset

from hsrnn_dist.storage import Location
from tests.support import sample_rows

STORIES = [row["text"] for row in sample_rows("stories")]


def put(address, content):
    with Location.of(address).open_write() as stream:
        stream.write(content.encode() if isinstance(content, str) else content)


def night(rows, start=0, empty_every=20):
    """A CSV of distinct Chinese texts, a few of them empty."""
    numbers = range(start, start + rows)
    texts = ["" if n % empty_every == 3 else STORIES[n % 140] + STORIES[n // 140 % 140] for n in numbers]
    out = io.BytesIO()
    pyarrow.csv.write_csv(pa.table({"id": [f"{n:06}" for n in numbers], "text": texts}), out)
    return out.getvalue()


def read(output, part):
    folder = Location.of(output) / part
    rows = (
        pyarrow.dataset.dataset(folder.path, filesystem=folder.fs).to_table().to_pylist()
        if folder.exists()
        else []
    )
    return sorted(rows, key=lambda row: (row["source"], row["row"]))


def contents(output):
    """All that two equal runs must agree on. Scores may differ in their last digits."""
    labels = [
        {name: cell for name, cell in row.items() if not name.endswith("_scores")}
        for row in read(output, "labels")
    ]
    return labels, read(output, "rejects")


def assert_readable_without_repeats(output):
    for part in ("labels", "rejects"):
        places = [(row["source"], row["row"]) for row in read(output, part)]
        assert len(places) == len(set(places))
