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

.PHONY: all paper extended benchmark sequences ui gpu docs test test-all test-versions test-lowest test-highest lint lock

all: $(READY)  ## the default studies, from the data to reports/index.html
	$(VENV)/bin/dvc repro

paper extended benchmark sequences: $(READY)  ## that group of studies in params.yaml
	DOSA_RUN=$@ $(VENV)/bin/dvc repro

ui: $(READY)  ## MLflow's UI with one worker
	MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false $(VENV)/bin/mlflow ui --workers 1 \
		--backend-store-uri sqlite:///mlflow.db

gpu: $(READY)  ## check this machine's GPU; see docs/gpu.md
	$(VENV)/bin/python benchmarks/gpu.py

docs: $(READY)  ## the manual, as build/site/index.html; a broken link fails
	$(VENV)/bin/python docs/gather_pages.py
	$(VENV)/bin/zensical build --clean --strict

test: $(READY)
	$(VENV)/bin/pytest --numprocesses auto -m "not slow"

test-all: $(READY)
	$(VENV)/bin/pytest --numprocesses auto

# The library's tests and a small study at both ends of what pyproject.toml allows.
test-versions: test-lowest test-highest
test-lowest: OPTIONS := --python 3.11 .venv-lowest
test-highest: OPTIONS := --python '>=3.12' .venv-highest
test-lowest test-highest: test-%: $(READY)
	$(VENV)/bin/uv venv --quiet --clear $(OPTIONS)
	$(VENV)/bin/uv pip install --quiet --python .venv-$* --editable ".[images]" \
		--resolution $(subst lowest,lowest-direct,$*)
	$(VENV)/bin/uv pip install --quiet --python .venv-$* hypothesis openpyxl pytest-xdist snntorch
	.venv-$*/bin/pytest --numprocesses auto -m "not slow" tests/library \
		tests/pipeline/planning tests/pipeline/test_end_to_end.py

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
