# The first Python that dm_control can be installed for. `make PYTHON=...` names another.
FITS := -c 'import sys; sys.exit(sys.version_info[:2] not in [(3, 11), (3, 12)])' 2> /dev/null
PYTHON ?= $(shell for name in python3 python3.12 python3.11; do $$name $(FITS) && echo $$name && break; done)
BIN := .venv/bin

.PHONY: repro test test-all lint lab docs doctor wheels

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
	$(BIN)/jupyter lab notebooks/0_start.ipynb

docs: .venv/.installed  ## the manual's tables and pictures, and the tours' outputs, from the recorded runs
	$(BIN)/python docs/generate.py

doctor: .venv/.installed
	$(BIN)/undistracted doctor

wheels:  ## for an offline node, whose version PYTHON must have
	rm -rf wheels
	$(PYTHON) -m pip wheel --quiet --constraint constraints.txt --requirement cluster/requirements.txt --wheel-dir wheels

.venv/.installed: pyproject.toml constraints.txt
	@if ! $(BIN)/python $(FITS) || [ ! -e $(BIN)/pip ]; then \
	  if ! $(or $(PYTHON),false) $(FITS); then \
	    echo "This needs Python 3.11 or 3.12: labmaze, which dm_control needs, has no wheels for later ones."; \
	    echo "Get one, as by 'conda create -p ~/py312 python=3.12', and add PYTHON=~/py312/bin/python to this command."; \
	    exit 1; \
	  fi; \
	  $(or $(PYTHON),false) -m venv --clear .venv; \
	fi
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
