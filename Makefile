PYTHON ?= python3
PORT ?= 8000
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: run test lint bench

# Each file gets a home of its own, so that two data sets never mix.
run: .venv/installed
ifdef DATA
	@set -e; \
	path=$$($(BIN)/python -c 'import os; print(os.path.abspath(os.environ["DATA"]))'); \
	name=$$(basename "$$path")-$$(printf %s "$$path" | cksum | cut -d ' ' -f 1); \
	export FAIRTAIL_HOME="$${FAIRTAIL_HOME:-fairtail-data/$$name}"; \
	echo "FAIRTAIL_HOME=$$FAIRTAIL_HOME"; \
	$(BIN)/fairtail import events "$$path" $(FLAGS); \
	$(BIN)/fairtail train; \
	exec $(BIN)/fairtail serve --port $(PORT)
else
	$(BIN)/fairtail demo --port $(PORT)
endif

test: .venv/installed-test
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

lint: .venv/installed-test .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-bench
	$(BIN)/python -m benchmarks.speed $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into .venv. The first time takes a few minutes."
	$(INSTALL) .
	@touch $@

.venv/installed-%: .venv/installed
	$(INSTALL) '.[$*]'
	@touch $@
