import os
import shutil
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from tests.support import ROOT


@pytest.mark.slow
def test_the_demo_trains_labels_and_says_what_it_is(tmp_path):
    # No compiler on the path: a first run must not need one. Ray starts its workers through bash.
    (tmp_path / "bash").symlink_to(shutil.which("bash"))
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{tmp_path}"}
    done = subprocess.run(
        ["hsrnn", "demo", "--output", tmp_path], capture_output=True, text=True, env=environment, timeout=400
    )
    assert done.returncode == 0, done.stderr
    assert "only a demonstration" in done.stdout and "001" in done.stdout
    assert not any(noise in done.stderr for noise in ("INFO", "WARNING", "pid=", "core_worker"))
    assert (tmp_path / "hsrnn/model/model.json").exists() and (
        tmp_path / "bert_mtl/model/model.json"
    ).exists()
    rows = pq.read_table(tmp_path / "labelled/labels").to_pylist()
    assert len(rows) == 12 and all(
        bool(row["hate_label"]) != bool(row["reader_emotion_label"]) for row in rows
    )


def test_jobs_are_the_commands():
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    for name in ("train", "label"):
        done = subprocess.run(
            [ROOT / f"jobs/{name}.py", "--help"], capture_output=True, text=True, env=environment
        )
        assert f"Usage: hsrnn {name}" in done.stdout


def test_help_imports_nothing_heavy():
    program = "import sys, hsrnn_dist.cli; print({'torch', 'ray', 'pyarrow', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"


def test_usage_mistakes_are_one_line(refusal):
    assert "--output" in refusal("label", "a.csv", "--model", "m")
    assert "config file not found: a.yaml" in refusal("train", "a.yaml", "--output", "run")
    assert "--modle" in refusal("predict", "--modle", "m", "hi")
