# `make` builds the environment and reproduces the paper.
PYTHON ?= python3
VENV := .venv
READY := $(VENV)/.installed

export PATH := $(CURDIR)/$(VENV)/bin:$(PATH)
export MLFLOW_DISABLE_TELEMETRY := true
export MLFLOW_MODEL_CATALOG_URI :=
ifneq ($(wildcard ../shared/datasets),)
export DOSA_DATA_MIRROR ?= $(abspath ../shared/datasets)
endif

.PHONY: all paper extended ui test test-all lint lock

all: $(READY)  ## the default studies, from the data to reports/index.html
	$(VENV)/bin/dvc repro

paper extended: $(READY)  ## only the paper's studies; the default and the extended ones
	DOSA_RUN=$@ $(VENV)/bin/dvc repro

ui: $(READY)  ## MLflow's UI with one worker
	MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false $(VENV)/bin/mlflow ui --workers 1 \
		--backend-store-uri sqlite:///mlflow.db

test: $(READY)
	$(VENV)/bin/pytest -m "not slow"

test-all: $(READY)
	$(VENV)/bin/pytest

lint: $(READY)
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/lint-imports
	$(VENV)/bin/mypy

lock: $(READY)  ## pin what pyproject.toml asks for, keeping the pins that still fit
	$(VENV)/bin/uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file constraints.txt

$(READY): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
	"DOSA needs Python 3.11 or later. Name one: make PYTHON=python3.11")'
	test -x $(VENV)/bin/pip || $(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --disable-pip-version-check --constraint constraints.txt --editable ".[dev]"
	touch $@
