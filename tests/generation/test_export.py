import json
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hsrnn_dist.storage import Location
from tests.support import STORED

EMOTIONS = ["Joy", "Sorrow", "Love"]


def row(number, emotion, hate, score=0.6, text=None):
    return {
        "id": f"{number:03}",
        "text": text or f'Note {number} is first. It ends with {number}, <b>"ok"</b>! Sent from my phone.',
        "reader_emotion_label": emotion,
        "reader_emotion_scores": {name: score if name == emotion else 0.1 for name in EMOTIONS},
        "hate_label": hate,
        "hate_scores": {"HOF": 0.5, "NOT": 0.5},
    }


ROWS = [
    *(row(n, "Joy", "NOT", 0.5 + n / 1000) for n in range(100)),
    *(row(n, "Sorrow", "NOT" if n < 150 else None) for n in range(100, 160)),
    *(row(n, "Sorrow", "HOF", 0.9) for n in range(160, 167)),
    row(170, "Joy", "NOT", 0.3),
    row(171, None, "NOT"),
    row(172, "Joy", "NOT", 0.55, row(99, "", "")["text"].upper()),
]


@pytest.fixture
def labelled(tmp_path):
    (tmp_path / "in/labels").mkdir(parents=True)
    (tmp_path / "in/folder.json").write_text('{"format_version": 1, "model_id": "m"}')
    table = pa.Table.from_pylist(ROWS)
    for name, part in {"schema": table[:0], "a": table[:120], "b": table[120:]}.items():
        pq.write_table(part, tmp_path / f"in/labels/{name}.parquet")
    return tmp_path / "in"


@pytest.fixture
def export(cluster, labelled, hsrnn):
    def run(output, *options):
        status, _, said = hsrnn("export", labelled, "--output", output, *options)
        assert status == 0, said
        root = Location.of(output)
        record = json.loads((root / "export.json").read())
        return record, {name: (root / name).read().decode().splitlines() for name in record["files"]}

    return run


def test_every_row_is_written_or_counted_and_the_most_confident_stay(export, place):
    record, files = export(f"{place}/out", "--min-confidence", 0.4)
    rows = [json.loads(line) for lines in files.values() for line in lines]
    assert sorted(int(own["id"]) for own in rows) == list(range(40, 160))
    assert all(own["text"] == ROWS[int(own["id"])]["text"] for own in rows)
    assert record["left_out"] == {
        "hateful": 7,
        "low confidence": 1,
        "no emotion label": 1,
        "duplicate": 1,
        "to balance the labels": 40,
    }
    assert record["rows_without_hate_label"] == 10


def test_sentences_of_one_document_stay_in_one_split(export, tmp_path):
    _, files = export(tmp_path / "out", "--sentences", "--no-balance", "--include-hateful")
    rows = {name: [json.loads(line) for line in lines] for name, lines in files.items()}
    documents = Counter(identifier for own in rows.values() for identifier in {row["id"] for row in own})
    assert len(rows) == 3 and len(documents) == 168 and set(documents.values()) == {1}
    assert sum(row["text"] == "Sent from my phone." for own in rows.values() for row in own) == 1


def test_texars_files_replace_an_earlier_export_only_when_asked(export, labelled, refusal, tmp_path):
    export(output := tmp_path / "out")
    assert "--overwrite" in refusal("export", labelled, "--output", output)
    _, files = export(output, "--format", "texar", "--overwrite")
    assert not list(output.glob("*.jsonl")) and len(files) == 7
    assert set(files["vocab"]) == {word for line in files["sentiment.train.text"] for word in line.split()}
    for split in ("train", "dev", "test"):
        for text, label in zip(
            files[f"sentiment.{split}.text"], files[f"sentiment.{split}.labels"], strict=True
        ):
            if numbers := [int(word) for word in text.split() if word.isdigit()]:
                assert label == str(int(numbers[0] < 100))


def test_a_stored_label_folder_exports(cluster, hsrnn, tmp_path):
    assert hsrnn("export", STORED / "labelled", "--head", "reader_emotion", "--output", tmp_path)[0] == 0
    assert json.loads((tmp_path / "train.jsonl").read_text("utf-8").splitlines()[0])["label"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--emotion", "Sorow"], "did you mean 'Sorrow'"),
        (["--head", "mood"], "no head 'mood'"),
        (["--harmless", "hate=fine"], "hate has no label 'fine'"),
        (["--format", "texar", "--emotion", "joy"], "two labels"),
        (["--emotion", "joy", "--emotion", "love"], "no row is left for Love"),
    ],
)
def test_mistakes_are_named(cluster, labelled, refusal, tmp_path, options, cause):
    assert cause in refusal("export", labelled, "--output", tmp_path / "out", *options)


def test_other_folders_are_neither_read_nor_written(labelled, refusal, tmp_path):
    assert "not a folder that hsrnn label wrote" in refusal("export", tmp_path, "--output", tmp_path / "out")
    assert "not empty" in refusal("export", labelled, "--output", labelled, "--overwrite")


def test_strongest_keeps_rows_whose_top_label_is_not_wanted(export, tmp_path):
    options = "--emotion", "Love", "--emotion", "Sorrow", "--strongest", "--no-balance"
    _, files = export(tmp_path / "out", *options)
    rows = [json.loads(line) for lines in files.values() for line in lines]
    assert Counter((own["label"], round(own["score"], 1)) for own in rows) == {
        ("Love", 0.1): 101,
        ("Sorrow", 0.6): 60,
    }


def test_rows_that_share_a_document_column_share_a_split(export, labelled, refusal, tmp_path):
    _, files = export(tmp_path / "out", "--document-column", "reader_emotion_label", "--no-balance")
    labels = [label for lines in files.values() for label in {json.loads(line)["label"] for line in lines}]
    assert sorted(labels) == ["Joy", "Sorrow"]
    assert "--keep" in refusal("export", labelled, "--output", tmp_path / "b", "--document-column", "post")
