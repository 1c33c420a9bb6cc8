import os
import subprocess

import pytest
import ray
from hypothesis import given
from hypothesis import strategies as st
from ray.util import placement_group, remove_placement_group

from hsrnn_dist import pool
from hsrnn_dist.config.schema import ClusterConfig
from hsrnn_dist.errors import UserError
from hsrnn_dist.pool import Pool, claim_pool, owned, size_pool

HEAD, GPU_NODE = {}, {"CPU": 16, "GPU": 4}


@pytest.mark.parametrize(
    ("request_", "nodes", "per_core", "expected"),
    [
        ({}, [HEAD, GPU_NODE, GPU_NODE], False, Pool(8, 4, 1)),
        ({"gpus_per_worker": 0.5}, [GPU_NODE], True, Pool(8, 2, 0.5)),
        ({"gpus_per_worker": 0.4}, [GPU_NODE], True, Pool(8, 2, 0.4)),
        ({"device": "cpu"}, [HEAD, GPU_NODE, GPU_NODE], False, Pool(2, 16, 0)),
        ({}, [{"CPU": 8}, {"CPU": 2}], True, Pool(10, 1, 0)),
        ({"workers": 3}, [{"CPU": 8}, {"CPU": 2}], False, Pool(3, 2, 0)),
    ],
)
def test_what_is_left_open_fills_the_cluster(request_, nodes, per_core, expected):
    assert size_pool(ClusterConfig(**request_), nodes, 100, per_core) == expected


@given(
    st.lists(st.fixed_dictionaries({"CPU": st.integers(1, 64), "GPU": st.integers(0, 8)}), min_size=1),
    st.integers(1, 50),
    st.booleans(),
)
def test_an_open_request_always_fits(nodes, most, per_core):
    sized = size_pool(ClusterConfig(), nodes, most, per_core)
    assert sized.fits(nodes) and sized.workers <= most


def test_a_request_that_can_never_fit_is_refused_with_the_numbers(cluster):
    with pytest.raises(UserError, match=r"999 worker\(s\) with 1 core\(s\) and 1 GPU each .* has \d+ CPUs"):
        claim_pool(ClusterConfig(workers=999, device="gpu"), most=999, per_core=False)


def test_cores_that_a_dead_process_left_reserved_are_claimed_again(cluster, monkeypatch):
    whole = int(ray.cluster_resources()["CPU"])
    ended = subprocess.Popen(["true"])
    ended.wait()
    with monkeypatch.context() as patch:
        patch.setattr(os, "getpid", lambda: ended.pid)
        bundle = owned({"CPU": whole})
    assert placement_group([bundle]).wait(60)
    assert claim_pool(ClusterConfig(device="cpu", wait_seconds=20), most=1, per_core=False).cpus == whole


def test_beside_another_job_an_open_request_shrinks_and_a_fixed_one_times_out(cluster, monkeypatch):
    monkeypatch.setattr(pool, "_TRY_SECONDS", 1)
    whole = claim_pool(ClusterConfig(device="cpu"), most=1, per_core=False).cpus
    other = placement_group([{"CPU": 1}])
    try:
        assert other.wait(30)
        assert claim_pool(ClusterConfig(device="cpu"), most=1, per_core=False).cpus == whole - 1
        with pytest.raises(UserError, match="held by other jobs"):
            claim_pool(ClusterConfig(device="cpu", workers=whole, wait_seconds=1), most=whole, per_core=False)
    finally:
        remove_placement_group(other)
