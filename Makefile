PYTHON ?= python3
BIN := .venv/bin
# Two at a time: most of a Ray test is one process after another starting. Spinning threads would undo the gain.
PYTEST := OMP_WAIT_POLICY=PASSIVE $(BIN)/pytest -q --numprocesses 2 --dist loadfile

.PHONY: demo test test-all lint soak bench

demo: .venv/installed
	$(BIN)/hsrnn demo --output runs/demo

test: lint
	$(PYTEST) -m "not slow"

test-all: lint
	$(PYTEST)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

soak: .venv/installed
	SOAK_KILLS=60 $(BIN)/pytest -q tests/labelling/test_soak.py

bench: .venv/installed
	$(BIN)/pip install --quiet --constraint cluster/constraints.txt --editable '.[bench]'
	$(BIN)/python -m benchmarks $(ARGS)

.venv/installed: pyproject.toml cluster/constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint cluster/constraints.txt --editable '.[dev]'
	touch $@
