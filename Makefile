# The first Python that is new enough. `make PYTHON=...` names another.
FITS := -c 'import sys; sys.exit(sys.version_info < (3, 15))' 2> /dev/null
PYTHON ?= $(shell for name in python3 python3.15; do $$name $(FITS) && echo $$name && break; done)
BIN := .venv/bin
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses logical --maxprocesses 4 --dist worksteal

.PHONY: repro test test-quick test-all lint lab docs doctor wheels

repro: .venv/.installed  ## rebuild the study that params.yaml selects
	$(BIN)/dvc repro

test: lint test-quick

test-quick: .venv/.installed
	$(PYTEST) -m "not slow"

test-all: lint
	$(PYTEST)

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

lab: .venv/.installed  ## also in containers, whose only user is often root
	$(BIN)/jupyter lab --allow-root --ServerApp.root_dir=. notebooks/0_start.ipynb

docs: .venv/.installed  ## the manual's tables and pictures, and the tours' outputs, from the recorded runs
	$(BIN)/python docs/generate.py

doctor: .venv/.installed
	$(BIN)/undistracted doctor

wheels:  ## for an offline node, whose version PYTHON must have
	rm -rf wheels
	$(PYTHON) -m pip wheel --quiet --constraint constraints.txt --requirement cluster/requirements.txt --wheel-dir wheels
	$(PYTHON) -m pip wheel --quiet --constraint constraints.txt --no-deps dm_control --wheel-dir wheels

.venv/.installed: pyproject.toml constraints.txt
	@if ! $(BIN)/python $(FITS) || [ ! -e $(BIN)/pip ]; then \
	  if ! $(or $(PYTHON),false) $(FITS); then \
	    echo "This needs Python 3.15."; \
	    echo "Get it, as by 'conda create -p ~/py315 python=3.15', and add PYTHON=~/py315/bin/python to this command."; \
	    exit 1; \
	  fi; \
	  $(or $(PYTHON),false) -m venv --clear .venv; \
	fi
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	$(BIN)/pip install --quiet --constraint constraints.txt --no-deps dm_control
	touch $@
