# OpenCC and implicit have no builds for later versions, where pip would have to compile them.
PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= $(or $(shell command -v python$(PYTHON_VERSION)),python3)
PORT ?= 8000
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: install demo test lint test-install soak bench pins

install: .venv/has-base

demo: .venv/has-base
	$(BIN)/inkstar demo --port $(PORT)

test: .venv/has-dev $(if $(shell command -v npm),tests/typescript/node_modules)
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 -m "not installs"

lint: .venv/has-stubs
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# Installs the wheel, the git URL and the Dockerfile's build stage into new environments.
test-install: .venv/has-dev
	$(BIN)/pytest -m installs

soak: .venv/has-dev
	SOAK=1 $(BIN)/pytest -s tests/faults tests/api/test_schema.py

bench: .venv/has-bench
	$(BIN)/python -m benchmarks.speed $(ARGS)

pins: .venv/has-dev
	$(BIN)/uv pip compile pyproject.toml --quiet --upgrade --all-extras --universal \
		--python-version $(PYTHON_VERSION) --no-header --no-annotate --output-file constraints.txt

tests/typescript/node_modules: tests/typescript/package.json
	npm install --prefix tests/typescript --no-package-lock --no-audit --no-fund
	touch $@

$(BIN)/python:
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14) and "Inkstar needs Python 3.14 or later: set PYTHON")'
	$(PYTHON) -m venv .venv

.venv/has-base: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable .
	touch $@

# Installed without its dependencies, whose caps would hold NumPy back.
.venv/has-stubs: Makefile .venv/has-dev
	$(PIP) --no-deps scipy-stubs==1.18.1.3
	touch $@

.venv/has-%: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable '.[$*]'
	touch $@ .venv/has-base
