PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt --editable
# Without bytecode, each process that a test starts would compile torch again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint benchmark

demo: .venv/.installed
	$(BIN)/geomir demo --out demo --overwrite

test: .venv/.installed-dev
	$(BIN)/pytest --numprocesses 2 --dist loadgroup

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/mkdocs build --strict

benchmark: | $(BIN)/python
	$(INSTALL) ".[benchmarks]"
	$(BIN)/python benchmarks

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[dev]"
	touch $@ .venv/.installed
