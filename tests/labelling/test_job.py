"""`hsrnn label` through real Ray Data."""

import json
import os
import shutil

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hsrnn_dist
from hsrnn_dist.labelling import planning
from hsrnn_dist.labelling.pieces import Piece
from hsrnn_dist.labelling.pipeline import Scorer
from hsrnn_dist.lock import exclusive
from hsrnn_dist.storage import Location
from tests.labelling.folders import contents, night, put, read
from tests.support import CLASSIFIER, RANKER, SAMPLE, STORED

pytestmark = pytest.mark.usefixtures("cluster")


def last_record(output):
    runs = Location.of(output) / "runs"
    return json.loads((runs / runs.entries()[-1].base_name).read())


def test_the_documented_schema_in_pyarrow_and_duckdb(hsrnn, tmp_path):
    put(tmp_path / "in/a.csv", "Key,Body,Site\n007,今天很开心,x\n008,you idiot,\n009,,y\n,Привет,z\n")
    options = "--text-column", "body", "--id-column", "key", "--keep", "Site", "--max-reject-share", 0.3
    assert (
        hsrnn(
            "label",
            tmp_path / "in",
            "--model",
            RANKER,
            "--model",
            CLASSIFIER,
            "--output",
            tmp_path / "out",
            *options,
        )[0]
        == 0
    )
    table = pq.read_table(tmp_path / "out/labels")
    assert table.schema.names == [
        *("id", "source", "row", "text", "Site", "model_id", "hate_label", "hate_scores", "hate_type_label"),
        *("hate_type_scores", "emotion_label", "emotion_scores"),
        *("reader_emotion_label", "reader_emotion_scores", "reader_emotion_ranked"),
    ]
    assert table.schema.field("hate_scores").type == pa.struct({"HOF": pa.float32(), "NOT": pa.float32()})
    columns = "id, row, Site, hate_label, hate_scores.HOF, reader_emotion_ranked"
    query = f"SELECT {columns} FROM '{tmp_path}/out/labels/*.parquet' ORDER BY row"
    chinese, english, russian = duckdb.sql(query).fetchall()
    first, second = hsrnn_dist.load(RANKER, CLASSIFIER).predict(["今天很开心", "you idiot"])
    assert chinese == ("007", 0, "x", None, None, first["reader_emotion_ranked"])
    assert english == (
        "008",
        1,
        "",
        second["hate_label"],
        pytest.approx(second["hate_scores"]["HOF"], abs=0.01),
        None,
    )
    assert russian[0].endswith("-3") and russian[3:] == (None, None, None)
    assert read(tmp_path / "out", "rejects") == [
        {"source": str(tmp_path / "in/a.csv"), "row": 2, "reason": "empty text"}
    ]
    record = last_record(tmp_path / "out")
    assert (record["rows_in"], record["rows_labelled"], record["rows_rejected"]) == (4, 3, {"empty text": 1})
    assert (record["label_shares"]["hate"], record["rows_null"]["hate"]) == ({second["hate_label"]: 1}, 2)
    assert record["model_id"] == table["model_id"][0].as_py()


@pytest.mark.parametrize("place", [pytest.param("local", marks=pytest.mark.slow), "s3"], indirect=True)
def test_nights(hsrnn, place):
    def run(*options):
        assert hsrnn("label", f"{place}/in/", "--model", RANKER, "--output", f"{place}/out", *options)[0] == 0
        files = last_record(f"{place}/out")["files"]
        return files["labelled"], files["unchanged"]

    for name, content in {"a": night(1500), "b": night(30, 2000), "c": night(30, 3000)}.items():
        put(f"{place}/in/{name}.csv", content)
    assert run("--workers", 2) == (3, 0)
    put(f"{place}/in/a.csv", night(1500))  # Written again, with the same content.
    assert run() == (0, 3)
    put(f"{place}/in/b.csv", night(2, 4000))
    put(f"{place}/in/d.csv", night(30, 5000))
    Location.of(f"{place}/in/c.csv").delete()
    assert run() == (2, 1)
    labels, rejects = contents(f"{place}/out")
    numbers = [*range(1500), 4000, 4001, *range(3000, 3030), *range(5000, 5030)]
    assert [row["id"] for row in labels] == [f"{n:06}" for n in numbers if n % 20 != 3]
    assert len(labels) + len(rejects) == len(numbers)


def test_unchanged_files_are_not_read_but_a_disguised_change_is_seen(hsrnn, tmp_path, monkeypatch):
    def run():
        assert hsrnn("label", file, "--model", RANKER, "--output", tmp_path / "out")[0] == 0
        return read(tmp_path / "out", "labels")[0]["text"]

    put(file := tmp_path / "a.txt", "开心")
    os.utime(file, (1e9, 1e9))
    run()
    with monkeypatch.context() as patch:
        patch.setattr(planning, "_digest", lambda _: pytest.fail("an unchanged file was read"))
        assert run() == "开心"
    put(file, "难过")
    os.utime(file, (1e9, 1e9))
    assert run() == "难过"


@pytest.mark.slow
def test_relabelling_is_asked_for_and_covers_deleted_inputs(hsrnn, refusal, place):
    put(f"{place}/in/a.csv", night(30))
    put(f"{place}/in/b.csv", night(30, 100))
    command = "label", f"{place}/in", "--output", f"{place}/out", "--model", RANKER
    hsrnn(*command)
    labels, rejects = contents(f"{place}/out")
    assert "another model" in refusal(*command, "--model", CLASSIFIER)
    assert "other settings" in refusal(*command, "--precision", "fp32")
    Location.of(f"{place}/in/b.csv").delete()
    assert hsrnn(*command, "--model", CLASSIFIER, "--relabel")[0] == 0
    new_labels, new_rejects = contents(f"{place}/out")
    assert [row["id"] for row in new_labels] == [row["id"] for row in labels] and new_rejects == rejects
    assert (
        {row["model_id"] for row in new_labels}
        == {last_record(f"{place}/out")["model_id"]}
        != {labels[0]["model_id"]}
    )
    assert "hate_label" in new_labels[0]


def test_an_unreadable_file_is_named_keeps_its_old_labels_and_stops_no_other(refusal, tmp_path):
    command = "label", tmp_path / "in", "--model", RANKER, "--output", tmp_path / "out"
    put(tmp_path / "in/a.csv", night(10, empty_every=4))
    assert "20% of the rows were rejected" in refusal(*command)
    put(tmp_path / "in/a.csv", "id,body\n1,好")
    put(tmp_path / "in/b.csv", night(2))
    put(tmp_path / "in/c.parquet", "cut")
    assert "a.csv: no column 'text' (found: id, body)" in refusal(*command)
    assert len(read(tmp_path / "out", "labels")) == 10
    assert "c.parquet" in last_record(tmp_path / "out")["files"]["unreadable"][1]


def test_inputs_and_output_may_share_a_folder(hsrnn, tmp_path):
    put(tmp_path / "a.csv", night(2))
    for _ in range(2):
        assert hsrnn("label", tmp_path, "--model", RANKER, "--output", tmp_path)[0] == 0
        assert [row["id"] for row in read(tmp_path, "labels")] == ["000000", "000001"]


def test_an_empty_night_succeeds_and_keeps_the_schema(hsrnn, place):
    assert hsrnn("label", f"{place}/*.csv", "--model", RANKER, "--output", f"{place}/out")[0] == 0
    for part, column in (("labels", "reader_emotion_label"), ("rejects", "reason")):
        folder = Location.of(f"{place}/out/{part}")
        assert len(pq.read_table(folder.path, filesystem=folder.fs)[column]) == 0


def test_a_second_job_is_refused(refusal, place, monkeypatch):
    monkeypatch.setattr("hsrnn_dist.lock.LEASE_SECONDS", 10)
    with exclusive(Location.of(place), "labelling"):
        assert "another job" in refusal("label", SAMPLE / "stories.csv", "--model", RANKER, "--output", place)


def test_mistakes_are_refused_before_any_work(refusal, tmp_path):
    def attempt(source=SAMPLE / "stories.csv", *options):
        return refusal("label", source, "--model", RANKER, "--output", tmp_path, *options)

    assert "not found" in attempt(tmp_path / "absent.csv")
    assert "--keep row" in attempt(SAMPLE, "--keep", "row")
    assert "unknown encoding" in attempt(SAMPLE, "--encoding", "utf-9")
    put(tmp_path / "labels/mine.parquet", "mine")
    assert "no folder.json" in attempt()


def test_a_repeated_text_is_scored_once():
    predictor, scored = hsrnn_dist.load(RANKER), []
    encode = predictor.models[0].task.encode
    predictor.models[0].task.encode = lambda texts: scored.extend(texts) or encode(texts)
    scorer = Scorer(predictor)
    pieces = [
        scorer.label([Piece("a", 0, pa.table({"text": texts}))])[0]
        for texts in (["开心", "开心", None], ["难过", "开心"])
    ]
    assert scored == ["开心", "难过"]
    assert pieces[0].rows.slice(0, 1).to_pylist() == pieces[1].rows.slice(1).to_pylist()


def test_a_format_1_label_folder_opens_whole_and_takes_new_files(hsrnn, tmp_path):
    output = shutil.copytree(STORED / "labelled", tmp_path / "out")
    labels, rejects = contents(output)
    assert (len(labels), len(rejects)) == (9, 1)
    put(tmp_path / "z.csv", night(2))
    assert hsrnn("label", tmp_path / "z.csv", "--model", RANKER, "--output", output)[0] == 0
    assert len(contents(output)[0]) == 11 and all(row in contents(output)[0] for row in labels)
    # With another recipe hash, an upgrade would label every stored file again.
    files = set((output / "labels").iterdir()) - {output / "labels/schema.parquet"}
    assert len({json.loads(pq.read_metadata(file).metadata[b"hsrnn_dist"])["recipe"] for file in files}) == 1


def test_a_model_that_a_worker_cannot_build_is_named_and_not_retried(refusal, tmp_path):
    put(tmp_path / "in/a.csv", "text\nyou idiot\n")
    model = shutil.copytree(CLASSIFIER, tmp_path / "model")
    shutil.copy(f"{RANKER}/model.safetensors", model)
    message = refusal("label", tmp_path / "in", "--model", model, "--output", tmp_path / "out")
    assert f"the model folder {model} is damaged" in message and "failed" not in message
    assert not read(tmp_path / "out", "labels")
