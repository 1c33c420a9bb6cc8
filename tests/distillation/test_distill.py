import json
import shutil

import numpy as np
import pyarrow as pa
import pytest

import hsrnn_dist
from hsrnn_dist.config.loading import load_config
from hsrnn_dist.config.schema import Source
from hsrnn_dist.corpora.selection import load_splits
from hsrnn_dist.distillation.cascade import Judge, choose_cut
from hsrnn_dist.distillation.lessons import fresh_texts, lesson_rows
from hsrnn_dist.tasks.folder import Fallback, load_model, save_cascade
from tests.support import CLASSIFIER, RANKER, ROOT, sample_rows, write_csv

BERT, HSRNN = (ROOT / f"configs/sample/{name}.yaml" for name in ("bert_mtl", "hsrnn"))
POSTS = [row["text"] for row in sample_rows("posts")]


def test_no_held_out_text_reaches_the_teacher_however_it_is_spelt(tmp_path):
    splits = load_splits(load_config(BERT, ["data.folds=5"]))
    test, validation, train = (
        part["text"][0].as_py() for part in (splits.test, splits.validation, splits.train)
    )
    texts = [f" {test.upper()} ", validation, train, "new", "NEW", "", "set aside", "Set aside"]
    rows = [{"text": text, "split": "test" if text == "set aside" else "train"} for text in texts]
    fresh, left_out = fresh_texts([Source(path=str(write_csv(tmp_path / "texts.csv", rows)))], splits)
    assert fresh["text"].to_pylist() == ["new"]
    assert left_out["text is also in a test set"] == 3 and left_out.total() == 7


@pytest.mark.parametrize("name", [CLASSIFIER, RANKER])
def test_a_teachers_scores_become_the_students_targets(name):
    task, chance = load_model(name).task, np.random.default_rng(0)
    scores = {
        head: chance.dirichlet(np.ones(len(labels)), 3) * [[1], [0], [1]]
        for head, labels in task.heads.items()
    }
    rows, unread = lesson_rows(pa.table({"text": list("abc")}), scores, task.heads, ranks=name == RANKER)
    expected = np.hstack(list(scores.values()))[[0, 2]]
    assert task.targets(rows)[:, : expected.shape[1]] == pytest.approx(expected)
    assert unread == {"no teacher reads its script": 1}


def test_the_cut_sends_just_the_rows_that_the_student_gets_wrong():
    task = load_model(CLASSIFIER).task
    truth = np.arange(100) % 2
    targets = np.zeros((100, sum(map(len, task.heads.values()))))
    task.by_head(targets)["hate"][:] = right = np.eye(2)[truth]
    # Its margin grows with the row, and its first 30 rows are wrong.
    lead = (np.arange(1, 101) / 202 * np.where(np.arange(100) < 30, -1, 1))[:, None]
    student, judge = {"hate": 0.5 + lead * (2 * right - 1)}, Judge(task, ["hate"], targets)
    cut = choose_cut(judge, student, {"hate": right}, 0.005)
    assert (np.ptp(student["hate"], axis=1) < cut).sum() == 30
    assert choose_cut(judge, student, student, 0.005) == 0


def test_a_cascade_gives_the_teachers_row_where_the_student_is_unsure(tmp_path):
    teacher = shutil.copytree(CLASSIFIER, tmp_path / "other")
    card = json.loads((teacher / "model.json").read_text())
    card["heads"]["emotion"].reverse()  # Other scores, in another order.
    (teacher / "model.json").write_text(json.dumps(card))
    ours, theirs = (hsrnn_dist.load(name, precision="fp32").predict(POSTS) for name in (CLASSIFIER, teacher))
    margins = [abs(2 * row["hate_scores"]["HOF"] - 1) for row in ours]
    cut = float(np.mean(sorted(margins)[99:101]))
    save_cascade(tmp_path, load_model(CLASSIFIER), Fallback(load_model(str(teacher)), ["hate"], cut))
    cascade = hsrnn_dist.load(tmp_path, precision="fp32")
    assert cascade.model_id != hsrnn_dist.load(CLASSIFIER).model_id and ours != theirs
    for row, margin, own, other in zip(cascade.predict(POSTS), margins, ours, theirs, strict=True):
        assert row["emotion_scores"] == pytest.approx(
            (other if margin < cut else own)["emotion_scores"], abs=1e-4
        )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--teacher", CLASSIFIER], "distill.texts: Field required"),
        (["distill.text=a.csv", "--teacher", CLASSIFIER], "did you mean 'distill.texts'"),
        (["distill.texts=sample_stories", "--teacher", RANKER], "a head for hate or"),
        (["distill.texts=sample_posts", "--teacher", CLASSIFIER], "no new text"),
        (["distill.texts=sample_stories", "data.folds=5", "--teacher", CLASSIFIER], "student's test texts"),
    ],
)
def test_mistakes_are_named(refusal, tmp_path, arguments, cause):
    assert cause in refusal("distill", BERT, *arguments, "--output", tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("config", "teacher", "sample", "head"),
    [(BERT, CLASSIFIER, "posts", "hate_type"), (HSRNN, RANKER, "stories", "reader_emotion")],
    ids=["bert_mtl", "hsrnn"],
)
def test_a_student_learns_from_its_teacher_what_its_own_rows_lack(
    cluster, hsrnn, tmp_path, config, teacher, sample, head
):
    rows = sample_rows(sample)
    texts = [{"text": f"{row['text']} {n}"} for row in rows for n in range(3)] + [{"text": "Привет, мир"}]
    every_label = {(name, row[name]): row for row in rows for name in ("emotion", "hate_type") if name in row}
    gold = [{**row, "split": "train"} for row in (list(every_label.values()) or rows[:8])]
    gold += [{**row, "text": f"{row['text']} too", "split": "dev"} for row in rows[::8]]
    source = f"path: {write_csv(tmp_path / 'gold.csv', gold)}"
    source += "" if config == BERT else f", intensities: {list(rows[0])[2:]}"
    keys = (
        f"data.train={{{source}}}",
        f"distill.texts={write_csv(tmp_path / 'texts.csv', texts)}",
        "train.epochs=10",
    )
    status, _, said = hsrnn(
        "distill", config, *keys, "--teacher", teacher, "--output", run := tmp_path / "run"
    )
    assert status == 0, said
    metrics = json.loads((run / "metrics.json").read_text())
    assert metrics["distillation"]["rows"] == len(texts) - 1
    assert metrics["left_out"]["no teacher reads its script"] == 1
    labels = [
        [row[f"{head}_label"] for row in hsrnn_dist.load(name).predict(row["text"] for row in rows)]
        for name in (teacher, run, run / "cascade")
    ]
    student, cascade = (np.mean(np.array(own) == labels[0]) for own in labels[1:])
    assert min(student, cascade) > 0.7
