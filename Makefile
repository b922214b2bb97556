# The first of these Pythons that starts: on PATH, or else among those that pyenv has installed.
first_python = $(shell for v in $(1); do \
  for p in python$$v python3 "$${PYENV_ROOT:-$$HOME/.pyenv}"/versions/$$v*/bin/python; do \
  "$$p" -c "import sys; assert '%d.%d' % sys.version_info[:2] == '$$v'; print(sys.executable)" \
  2>/dev/null && exit; done; done)
# 3.14 comes first because fugashi, for the extra `ja`, has no build for 3.15.
PYTHON ?= $(or $(call first_python,3.14 3.15),$(error Python 3.14 or 3.15 is needed: make PYTHON=/path))
# OpenNMT-py's tokenizer has no build past 3.12.
OPENNMT_BASE ?= $(or $(call first_python,3.12 3.11),$(error Python 3.11 or 3.12 is needed: make OPENNMT_BASE=/path))
GPU_IMAGE_BASE ?= $(or $(call first_python,3.12),$(error Python 3.12 is needed: make GPU_IMAGE_BASE=/path))

BIN := .venv/bin
UV := $(BIN)/uv --quiet
PYTEST := $(BIN)/python -m pytest --numprocesses 2 --dist loadfile
ACTIVATED := PATH="$(CURDIR)/$(BIN):$$PATH"

.PHONY: quickstart setup test test-parity test-install test-gpu-image lint bench gpu-check lock reference corpus

quickstart: setup
	@$(ACTIVATED) bash recipes/quickstart/run.sh

setup: .venv/installed

test: setup
	$(PYTEST)

test-parity: corpus .venv-opennmt/installed
	$(PYTEST) tests/parity

test-install: setup
	tests/install.sh pip $(or $(call first_python,3.15),$(PYTHON))
	$(ACTIVATED) tests/install.sh uv $(PYTHON)

# What gpu-check imports, on a CPU, from the checkout, with a GPU image's Python and torch.
test-gpu-image: corpus .venv-gpu-image/installed
	.venv-gpu-image/bin/python -m compileall -q onmt_ext benchmarks tests
	.venv-gpu-image/bin/python -m pytest -q tests/kernels tests/models tests/test_cuda.py
	OPENNMT_PYTHON= .venv-gpu-image/bin/python -m benchmarks --rounds 1 --only train-radical-10 \
	  --training-data data/quickstart

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: setup .venv-opennmt/installed
	@$(BIN)/python -m benchmarks $(BENCH)

# It installs nothing, so that it runs with no network, in any environment: BIN=/path/to/bin.
gpu-check:
	$(BIN)/python -c 'import sys, torch; sys.exit(None if torch.cuda.is_available() else "torch sees no GPU")'
	$(BIN)/python -m pytest tests/test_cuda.py
	$(BIN)/python -m benchmarks --gpu --rounds 1 $(BENCH)

reference: setup
	$(BIN)/python -m onmt_ext.cli.reference docs/reference.md

lock: setup
	$(UV) pip compile --universal --python-version 3.14 --all-extras --group dev --no-header --no-annotate \
	  pyproject.toml --output-file .venv/lock --upgrade
	sed -E "s/^(fugashi|unidic-lite)==.*/& ; python_version < '3.15'/" .venv/lock >requirements.lock

corpus: setup
	@$(ACTIVATED) bash recipes/quickstart/corpus.sh

.venv/installed: requirements.lock pyproject.toml setup.py
	$(BIN)/python -c 'import sys; sys.exit(sys.version_info < (3, 14))' 2>/dev/null || $(PYTHON) -m venv --clear .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check $$(grep '^uv==' requirements.lock)
	$(UV) pip install --python .venv --no-deps --compile-bytecode --requirement requirements.lock --editable .
	touch $@

.venv-opennmt/installed: requirements-opennmt.lock | setup
	$(UV) venv --clear --python $(OPENNMT_BASE) .venv-opennmt
	$(UV) pip sync --python .venv-opennmt --compile-bytecode requirements-opennmt.lock
	touch $@

.venv-gpu-image/installed: pyproject.toml | setup
	$(UV) venv --clear --python $(GPU_IMAGE_BASE) .venv-gpu-image
	echo 'torch==2.11.*' | $(UV) pip install --python .venv-gpu-image --compile-bytecode --overrides - \
	  --requirement pyproject.toml pytest hypothesis
	touch $@
