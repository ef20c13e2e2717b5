PYTHON ?= python3
BIN := .venv/bin

.PHONY: repro test test-all lint lab

repro: .venv/.installed  ## rebuild the study that params.yaml selects
	$(BIN)/dvc repro

test: lint
	$(BIN)/pytest -m "not slow"

test-all: lint
	$(BIN)/pytest

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

lab: .venv/.installed
	$(BIN)/jupyter lab notebooks

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
