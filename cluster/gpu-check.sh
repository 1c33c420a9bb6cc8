#!/bin/sh
# The GPU tests and benchmarks. They need torch, transformers and pytest, and no Ray, DeepSpeed or network.
# `make test` on a GPU machine adds the tests of DeepSpeed, NCCL and offload.
set -eu
cd "$(dirname "$0")/.."
export HF_HUB_OFFLINE=1
python3 -m pytest -q -rs --confcutdir tests/gpu tests/gpu
python3 -m benchmarks.gpu
