PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)
BIN := .venv/bin
# The interpreter's version is in the name, so that an environment of another version is rebuilt.
INSTALLED := .venv/installed-$(PYTHON_VERSION)

.PHONY: install demo test gpu-check lint lock

install: $(INSTALLED)

# uv installs torch in a fraction of pip's time.
$(INSTALLED): pyproject.toml constraints.txt
	$(if $(filter $(PYTHON_VERSION).%,$(shell $(PYTHON) --version 2>/dev/null)),,$(error Python $(PYTHON_VERSION) is required: get it with `uv python install $(PYTHON_VERSION)` or from python.org, or set PYTHON=/path/to/it))
	test -e $@ || $(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --constraint constraints.txt uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --constraint constraints.txt --editable ".[dev]"
	touch $@

demo: install
	$(BIN)/hf-evalmt demo

# Bytecode caching is enabled, so that child interpreters do not recompile the package. tests/conftest.py orders the files.
test: install
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -q --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

# Needs EVALMT_DATA for the benchmarks. Any Python with the dependencies works: make gpu-check GPU_PYTHON=python
GPU_PYTHON ?= $(BIN)/python
gpu-check: $(if $(filter $(BIN)/python,$(GPU_PYTHON)),install)
	$(GPU_PYTHON) -m benchmarks.gpu_check $(GPU_CHECK_FLAGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

lock:
	$(BIN)/uv pip compile pyproject.toml --quiet --extra dev --upgrade --python $(BIN)/python --no-annotate \
		--custom-compile-command "make lock" --output-file constraints.txt
