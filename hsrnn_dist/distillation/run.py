"""`hsrnn distill`, from teachers and a student's config to a run folder."""

import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from hsrnn_dist.addresses import lasting
from hsrnn_dist.config.distill import StudentConfig
from hsrnn_dist.config.loading import require_network
from hsrnn_dist.console import say
from hsrnn_dist.corpora.corpus import text_keys
from hsrnn_dist.corpora.selection import load_splits
from hsrnn_dist.corpora.splits import Splits
from hsrnn_dist.corpora.spool import rows_where, values
from hsrnn_dist.distillation.cascade import Judge, choose_cut
from hsrnn_dist.distillation.lessons import Heads, fresh_texts, lesson_rows, teachers_scores
from hsrnn_dist.errors import UserError
from hsrnn_dist.hardware import best_device
from hsrnn_dist.ray_session import ray_session
from hsrnn_dist.storage import Location
from hsrnn_dist.tasks.base import TrainableTask
from hsrnn_dist.tasks.folder import FAMILIES, Fallback, Model, load_model, save_cascade
from hsrnn_dist.tasks.predictor import in_order_of, margins, score_texts
from hsrnn_dist.training.run import train_on
from hsrnn_dist.training.run_folder import CASCADE, FINAL, RunFolder, check_output


def distill(
    config: StudentConfig, teacher_names: Sequence[str], output: str | Path, overwrite: bool = False
) -> dict[str, Any]:
    """Returns what it writes to metrics.json."""
    root, training = Location.of(lasting(output)), config.training
    require_network(training)
    check_output(root, overwrite)
    splits, teachers = load_splits(training), [load_model(name) for name in teacher_names]
    heads = FAMILIES[config.model.family].heads_of(config.model, splits)
    for teacher in teachers:
        _check(teacher, heads, splits)
    texts, left_out = fresh_texts(config.distill.texts, splits)
    if not len(texts):
        raise UserError(f"distill.texts has no new text: {', '.join(left_out)}")

    with ray_session():
        scores = teachers_scores(texts, teachers, heads, root / "teacher_labels", config.cluster)
        rows, unread = lesson_rows(texts, scores, heads, ranks=teachers[0].task.threshold is not None)
        if not len(rows):
            raise UserError("no teacher reads the script of distill.texts")
        taught = replace(
            splits,
            streams=[pa.concat_tables([splits.streams[0], rows]), *splits.streams[1:]],
            left_out=dict(Counter(splits.left_out) + left_out + Counter(unread)),
        )

        def compare(folder: RunFolder, judged_heads: Sequence[str]) -> dict[str, Any]:
            found = _compare(folder, judged_heads, teachers, splits.validation, config.distill.max_loss)
            return {"distillation": {"teachers": list(teacher_names), "rows": len(rows), **found}}

        return train_on(training, taught, root, overwrite, compare)


def _check(teacher: Model, heads: Heads, splits: Splits) -> None:
    shared = [head for head in heads if head in teacher.task.heads]
    if not shared or teacher.folder is None:
        raise UserError(f"{teacher.name} is not a model folder with a head for {' or '.join(heads)}")
    for head in shared:
        if set(teacher.task.heads[head]) != set(heads[head]):
            raise UserError(
                f"{teacher.name} has the {head} labels {', '.join(teacher.task.heads[head])}, "
                f"but the student's data has {', '.join(heads[head])}"
            )
    if leaks := np.isin(text_keys(splits.test), teacher.seen("train")).sum():
        raise UserError(
            f"{teacher.name} was trained on {leaks:,} of the student's test texts; "
            "give both the same data settings"
        )


def _compare(
    folder: RunFolder, heads: Sequence[str], teachers: Sequence[Model], validation: pa.Table, max_loss: float
) -> dict[str, Any]:
    """Against the best teacher that has all the student's heads. Saves their cascade."""
    student = load_model(str(folder.model(FINAL))).placed(best_device(), "auto")
    assert isinstance(student.task, TrainableTask)
    rivals = [
        own
        for own in teachers
        if student.task.heads.keys() <= own.task.heads.keys()
        and set(student.task.scripts) <= set(own.task.scripts)
    ]
    # On rows that it was trained on, a teacher would look better than it is.
    known = np.concatenate([teacher.seen("train") for teacher in teachers])
    rows = rows_where(validation, ~np.isin(text_keys(validation), known))
    targets = student.task.targets(rows)
    own = score_texts(student, values(rows, "text")) if rivals and len(rows) else {}
    if not own or not student.task.measure(own, targets).keys() & set(heads):
        say("No cascade: it needs a teacher with all the heads and scripts, and validation rows new to it")
        return {}
    judge = Judge(student.task, heads, targets)
    scored = [
        (
            rival,
            in_order_of(
                student, rival, score_texts(rival.placed(best_device(), "auto"), values(rows, "text"))
            ),
        )
        for rival in rivals
    ]
    teacher, theirs = max(scored, key=lambda pair: judge.score(pair[1]))
    cut = choose_cut(judge, own, theirs, max_loss)
    share = float(np.mean(margins(own, heads) < cut))
    found = {
        "student_score": judge.score(own),
        "teacher_score": judge.score(theirs),
        "share_to_teacher": share,
    }
    say(
        f"On {len(rows):,} validation rows the student scores {found['student_score']:.3f}, "
        f"and {teacher.name} {found['teacher_score']:.3f}. "
        f"To be within {max_loss:g} of it, {CASCADE}/ sends it {share:.0%} of them."
    )
    with tempfile.TemporaryDirectory() as scratch:
        save_cascade(Path(scratch), student, Fallback(teacher, list(heads), cut))
        (folder.draft / CASCADE).delete()
        Location.of(scratch).copy_to(folder.draft / CASCADE)
    return {**found, "validation_rows": len(rows), "cut": cut}
