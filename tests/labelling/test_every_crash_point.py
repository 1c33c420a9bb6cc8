"""Stops the driver at each of its writes in turn. Scoring runs in this process, to afford many runs."""

import itertools
import shutil
from types import SimpleNamespace

import pytest
import torch

from hsrnn_dist.config.schema import ClusterConfig
from hsrnn_dist.labelling import job, writer
from hsrnn_dist.labelling.pieces import read_parcels
from hsrnn_dist.labelling.pipeline import Scorer
from hsrnn_dist.labelling.settings import Settings
from hsrnn_dist.storage import Location
from tests.labelling.folders import assert_readable_without_repeats, contents, night, put, read
from tests.support import RANKER


class Killed(BaseException):
    pass


@pytest.fixture
def driver(cluster, tmp_path, monkeypatch):
    state = SimpleNamespace(writes_left=None, order=list, scored=0)

    def label_pieces(works, predictor, settings, pool):
        scorer = Scorer(predictor.place(torch.device("cpu"), "fp32"))
        pieces = [piece for parcel in read_parcels(works, settings, 8) for piece in scorer.label(parcel)]
        state.scored = sum(len(piece.rows) for piece in pieces)
        return state.order(pieces)

    def mortal(method):
        def call(*arguments):
            if state.writes_left is not None:
                state.writes_left -= 1
                if state.writes_left < 0:
                    raise Killed
            return method(*arguments)

        return call

    def run(output, writes=None, **settings):
        """Whether the job ran to its end."""
        state.writes_left = writes
        try:
            job.run_labelling(
                [str(tmp_path / "in")], [RANKER], str(output), Settings(**settings), ClusterConfig(), True, 1
            )
        except Killed:
            return False
        finally:
            state.writes_left = None
        return True

    for name in ("move", "delete"):
        monkeypatch.setattr(Location, name, mortal(getattr(Location, name)))
    monkeypatch.setattr(job, "label_pieces", label_pieces)
    monkeypatch.setattr(writer, "PART_SECONDS", 0)
    put(tmp_path / "in/a.csv", night(25))
    put(tmp_path / "in/b.csv", night(5, 100))
    put(tmp_path / "in/c.csv", night(5, 200))
    state.run = run
    return state


@pytest.mark.parametrize("scenario", ["first night", "changed files", "relabelling"])
def test_a_rerun_ends_as_an_undisturbed_run_does(driver, tmp_path, scenario):
    (start := tmp_path / "start").mkdir()
    if scenario != "first night":
        driver.run(start)
        put(tmp_path / "in/a.csv", night(20, 301, empty_every=7))
        put(tmp_path / "in/b.csv", night(2, 400))
        (tmp_path / "in/c.csv").unlink()
    settings = {"id_column": "id"} if scenario == "relabelling" else {}
    driver.run(shutil.copytree(start, tmp_path / "calm"), **settings)
    expected = contents(tmp_path / "calm")

    def ids_by_source(output):
        return {
            (source, *(row["id"] for row in rows))
            for source, rows in itertools.groupby(read(output, "labels"), lambda row: row["source"])
        }

    old, new = ids_by_source(start), ids_by_source(tmp_path / "calm")
    for writes in itertools.count():
        output = shutil.copytree(start, tmp_path / str(writes))
        if driver.run(output, writes, **settings):
            break
        assert_readable_without_repeats(output)
        visible = ids_by_source(output)
        assert visible <= old | new and len(visible) >= len(old)
        assert driver.run(output, **settings) and contents(output) == expected
    assert writes > 15


def test_a_large_file_resumes_part_way(driver, tmp_path):
    def three_pieces(pieces):
        yield from pieces[:3]
        raise Killed

    driver.order = three_pieces
    assert not driver.run(tmp_path / "out")
    driver.order = list
    driver.run(tmp_path / "out")
    assert driver.scored == 35 - 3 * 8
    assert sum(map(len, contents(tmp_path / "out"))) == 35
    assert not any((tmp_path / "out/_state/parts").iterdir())


def test_pieces_may_come_late_twice_and_in_any_order(driver, tmp_path):
    driver.run(tmp_path / "calm")
    driver.order = lambda pieces: [pieces[0], *reversed(pieces), *pieces]
    driver.run(tmp_path / "out")
    assert contents(tmp_path / "out") == contents(tmp_path / "calm")


def test_a_file_that_changes_while_it_is_read_is_left_for_the_next_run(driver, tmp_path, monkeypatch):
    label_pieces = job.label_pieces
    with monkeypatch.context() as patch:
        patch.setattr(
            job, "label_pieces", lambda *a: put(tmp_path / "in/a.csv", night(9)) or label_pieces(*a)
        )
        with pytest.raises(job.UserError, match=r"a\.csv: it changed"):
            driver.run(tmp_path / "out")
    assert sum(map(len, contents(tmp_path / "out"))) == 10
    driver.run(tmp_path / "out")
    assert sum(map(len, contents(tmp_path / "out"))) == 19
