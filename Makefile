# Each target sets up what it needs in .venv.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-large gpu lint

demo: .venv/has-core
	$(BIN)/boxpaint generate examples/cells.json -o out/cells.png

test: .venv/has-dev
	$(BIN)/pytest

test-large: .venv/has-dev
	$(BIN)/pytest -m large

gpu: .venv/has-dev
	$(BIN)/pytest tests/test_cuda.py
	$(BIN)/python benchmarks/gpu.py

lint: .venv/has-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e .
	touch $@

.venv/has-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e ".[dev]"
	touch $@
