import os
import subprocess
import sys
from pathlib import PurePosixPath

import yaml

from hsrnn_dist.config.loading import load_config
from tests.support import ROOT


def test_the_cluster_files_fit_their_schemas():
    """KUBERAY_CRDS, a folder of KubeRay's definitions, adds its files to the check."""
    crds = [folder] if (folder := os.environ.get("KUBERAY_CRDS")) else []
    report = subprocess.check_output([sys.executable, ROOT / "cluster/validate.py", *crds], text=True)
    assert report.count(": valid") == (4 if crds else 1)


def test_the_kuberay_files_agree_with_the_code():
    cluster, job = (
        yaml.safe_load((ROOT / f"cluster/kuberay/{name}.yaml").read_text())
        for name in ("cluster", "train-job")
    )
    assert f"ray=={cluster['spec']['rayVersion']}" in (ROOT / "cluster/constraints.txt").read_text().split()
    script, config, *rest = job["spec"]["entrypoint"].split()
    script, config = (ROOT / PurePosixPath(path).relative_to("/opt/hsrnn-dist") for path in (script, config))
    (group,) = cluster["spec"]["workerGroupSpecs"]
    gpus = int(group["template"]["spec"]["containers"][0]["resources"]["limits"]["nvidia.com/gpu"])
    assert os.access(script, os.X_OK)
    assert load_config(config, rest[: rest.index("--output")]).cluster.workers <= gpus * group["maxReplicas"]
