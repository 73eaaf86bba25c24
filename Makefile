PYTHON ?= $(shell command -v "python$$(cat .python-version)" || echo python3)
PORT ?= 8000
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --constraint constraints.txt
NEW_ENOUGH := -c 'import sys; sys.exit(sys.version_info < (3, 14))'

.PHONY: run test lint bench

# Each file gets a home of its own, so that two data sets never mix.
run: .venv/installed
ifdef DATA
	@set -e; \
	path=$$($(BIN)/python -c 'import os; print(os.path.abspath(os.path.expanduser(os.environ["DATA"])))'); \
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

# A .venv that an old Python left, or one with no pip, is made again.
.venv/installed: pyproject.toml constraints.txt
	@if ! { $(BIN)/python $(NEW_ENOUGH) && $(BIN)/python -m pip --version; } >/dev/null 2>&1; then \
		$(PYTHON) $(NEW_ENOUGH) || { \
			echo "fairtail needs Python 3.14 or later. Name one: make PYTHON=/path/to/python" >&2; exit 1; }; \
		$(PYTHON) -m venv --clear .venv; \
	fi
	@echo "Installing into .venv. The first time takes a few minutes."
ifdef CPU
	$(INSTALL) --no-deps --index-url https://download.pytorch.org/whl/cpu torch
else ifeq ($(shell uname),Linux)
	@echo "PyPI's torch brings about 3 GB of CUDA. With no GPU, press Ctrl-C and add CPU=1."
endif
	$(INSTALL) --editable .
	@touch $@

.venv/installed-%: .venv/installed
	$(INSTALL) --editable '.[$*]'
	@touch $@
