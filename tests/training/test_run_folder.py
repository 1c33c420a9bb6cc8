"""The folder's protocol, stopped at each of its writes in turn."""

import itertools
import json
import shutil

import numpy as np
import pytest

from hsrnn_dist.errors import UserError
from hsrnn_dist.storage import Location
from hsrnn_dist.training.checkpoints import Checkpoint, CheckpointStore
from hsrnn_dist.training.progress import Progress
from hsrnn_dist.training.run_folder import FINAL, open_run
from tests.support import STORED


class Killed(BaseException):
    pass


def checkpoint(step, scores=()):
    history = [{"epoch": epoch, "score": score} for epoch, score in enumerate(scores, 1)]
    return Checkpoint(Progress(step, history=history), {}, {"weights": {"w": np.full(3, step, np.float32)}})


def run(root, name, scores=(1, 3, 2, 2, 2)):
    """A run whose model is its name and epoch. Returns the step that it started from."""
    with open_run(root, overwrite=True) as folder:
        folder.begin({"name": name}, name, overwrite=True)
        start = resumed.progress.step if (resumed := folder.checkpoints.latest()) else 0
        for epoch in range(start + 1, len(scores) + 1):
            state = checkpoint(epoch, scores[:epoch])
            if state.progress.best_epoch == epoch:
                folder.save_model(epoch, lambda path, epoch=epoch: (path / "m").write_text(f"{name} {epoch}"))
            folder.save_checkpoint(state, keep=2)
        assert len(folder.checkpoints.whole()) <= 3
        folder.save_model(FINAL, lambda path: folder.model(2).copy_to(Location.of(path)))
        folder.finish({"name": name})
    return start


def finished(root):
    return json.loads((root / "metrics.json").read())["name"], (root / "model/m").read().decode()


def test_a_kill_at_any_write_loses_neither_the_old_run_nor_the_new(tmp_path, monkeypatch):
    run(Location.of(tmp_path / "old"), "old")
    starts = set()
    for allowed in itertools.count():
        root, writes = (
            Location.of(shutil.copytree(tmp_path / "old", tmp_path / str(allowed))),
            itertools.count(),
        )

        def mortal(method, allowed=allowed, writes=writes):
            def call(*arguments):
                if next(writes) >= allowed:
                    raise Killed
                return method(*arguments)

            return call

        with monkeypatch.context() as patch:
            for name in ("move", "delete", "write"):
                patch.setattr(Location, name, mortal(getattr(Location, name)))
            try:
                run(root, "new")
                break
            except Killed:
                pass
        with open_run(root, overwrite=True):
            assert finished(root) in [("old", "old 2"), ("new", "new 2")]
        starts.add(run(root, "new"))
        assert finished(root) == ("new", "new 2")
    assert starts == {0, 1, 2, 3, 4, 5}


def test_only_the_newest_are_kept_and_a_damaged_one_is_passed_over(place):
    store = CheckpointStore(Location.of(place), lambda: None)
    for step in (8, 9, 10):
        store.save(checkpoint(step), keep=2)
    older, newest = store.whole()
    assert len(store.root.entries()) == 2 and store.latest().tensors["weights"]["w"][0] == 10
    (newest / "weights.safetensors").write((newest / "weights.safetensors").read()[:-1] + b"x")
    assert store.latest().progress.step == 9 and store.whole() == [older]


def test_overwrite_starts_again_only_if_the_run_differs(place):
    root = Location.of(place)
    with open_run(root, overwrite=False) as folder:
        folder.begin({"seed": 0}, "", overwrite=False)
        folder.save_checkpoint(checkpoint(4), keep=2)
        with pytest.raises(UserError, match=r"another seed \(0, now 1\)"):
            folder.begin({"seed": 1}, "", overwrite=False)
        folder.begin({"seed": 0}, "", overwrite=True)
        assert folder.checkpoints.latest().progress.step == 4
        folder.begin({"seed": 1}, "", overwrite=True)
        assert folder.checkpoints.latest() is None


def test_a_run_that_recorded_no_bag_of_words_resumes_only_without_one(tmp_path):
    with open_run(Location.of(tmp_path), overwrite=False) as folder:
        folder.begin({"seed": 0}, "", overwrite=False)
        folder.save_checkpoint(checkpoint(4), keep=2)
        with pytest.raises(UserError, match=r"another model.bag_of_words \(0, now 0.5\)"):
            folder.begin({"seed": 0, "model.bag_of_words": 0.5}, "", overwrite=False)
        folder.begin({"seed": 0, "model.bag_of_words": 0}, "", overwrite=False)
        assert folder.checkpoints.latest().progress.step == 4


def test_a_checkpoint_from_a_later_release_is_refused_and_kept(tmp_path):
    store = CheckpointStore(
        Location.of(shutil.copytree(STORED / "checkpoints", tmp_path / "c")), lambda: None
    )
    marker = store.whole()[0] / "checkpoint.json"
    marker.write(json.dumps({"format_version": 99}).encode())
    with pytest.raises(UserError, match="newer hsrnn-dist"):
        store.latest()
    assert marker.exists()
