# The first of these that OpenNMT's tokenizer has a build for. It has none for 3.13 or later.
SUITS := -c 'import sys; sys.exit(sys.version_info[:2] not in [(3, 11), (3, 12)])'
PYTHON ?= $(shell for p in python3 python3.12 python3.11; do $$p $(SUITS) 2>/dev/null && echo $$p && break; done)
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check

.PHONY: quickstart test test-install lint bench gpu-check setup

quickstart: setup
	@PATH="$(CURDIR)/$(BIN):$$PATH" bash recipes/quickstart/run.sh

test: setup
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile

test-install:
	PYTHON=$(PYTHON) tests/install.sh

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: setup
	@$(BIN)/python -m benchmarks $(BENCH)

# It installs nothing, so that it runs with no network, in any environment: BIN=/path/to/bin.
gpu-check:
	$(BIN)/python -c 'import sys, torch; sys.exit(None if torch.cuda.is_available() else "torch sees no GPU")'
	$(BIN)/python -m pytest tests/test_cuda.py
	$(BIN)/python -m benchmarks --gpu --rounds 1 $(BENCH)

setup: .venv/installed

# torch comes with its own dependencies, which differ by platform. --no-deps on the rest lifts
# OpenNMT-py's stale pin on torch. Ours goes last, because our scripts have its scripts' names.
.venv/installed: requirements.lock pyproject.toml setup.py
	@$(or $(PYTHON),false) $(SUITS) || { echo 'Python 3.11 or 3.12 is needed: make PYTHON=/path/to/python3.12'; false; }
	$(PYTHON) -m venv .venv
	$(PIP) torch==2.13.0
	$(PIP) --no-deps --requirement requirements.lock
	$(PIP) --no-deps --editable .
	touch $@
