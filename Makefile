PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet
PINS := .ci/requirements.txt
# mypyc compiles these at install, so a change to one means installing again.
COMPILED := $(shell sed -n 's/^  "\(gatekeeper\/.*\.py\)",$$/\1/p' pyproject.toml)
LOWEST := .venv-lowest
QUICK := -q -m 'not slow' -n auto --dist worksteal
PYTEST_ARGS ?= -n 4 --dist worksteal

.PHONY: help install demo quick lowest test chaos bench check fuzz pins

help: ## List the targets
	@sed -n 's/^\([a-z]*\):.*## /\1\t/p' Makefile

install: .venv/installed ## Make .venv, with Gatekeeper and its development tools

demo: .venv/runtime ## Watch a contract being enforced; needs no Docker and no Java
	$(BIN)/gatekeeper demo

quick: install ## Run the tests that need no servers, in a few minutes
	POLARS_MAX_THREADS=1 $(BIN)/pytest $(QUICK)

lowest: install $(LOWEST)/installed ## Run the quick tests on the lowest versions that pyproject.toml allows
	POLARS_MAX_THREADS=1 $(LOWEST)/bin/pytest $(QUICK)

test: install ## Run every test; those on real servers need Java and Maven
	$(BIN)/pytest -q $(PYTEST_ARGS)

chaos: install ## Run the chaos tests with over 50 faults; SEED=2 gives another run
	GATEKEEPER_TEST_CHAOS_FAULTS=50 GATEKEEPER_TEST_CHAOS_SEED=$(or $(SEED),1) $(BIN)/pytest -q tests/chaos

bench: install ## Measure speed and memory against the rivals, on real Kafka; BENCH_ARGS=--help lists options
	$(BIN)/python -m tests.bench $(BENCH_ARGS)

check: install ## Check style, types and import directions
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

fuzz: install ## Try random schemas and damaged records on the decoder; FUZZ_SECONDS=600 runs longer
	$(BIN)/python -m tests.formats.avro.fuzz $(or $(FUZZ_SECONDS),60)

pins: install ## Pin the newest dependencies that pyproject.toml allows
	$(BIN)/uv pip compile --quiet --upgrade --universal --python-version 3.11 --no-header --no-annotate \
		--all-extras --group dev pyproject.toml --output-file $(PINS)

.venv/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: try make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

# Gatekeeper alone: no development tools, and nothing compiled.
.venv/runtime: $(PINS) pyproject.toml $(COMPILED) | .venv/pyvenv.cfg
	find gatekeeper -name '*.so' -delete
	$(PIP) --constraint $(PINS) hatchling editables
	HATCH_BUILD_NO_HOOKS=true $(PIP) --constraint $(PINS) --no-build-isolation --editable .
	@touch $@

.venv/pinned: $(PINS) | .venv/pyvenv.cfg
	$(PIP) --requirement $(PINS)
	@touch $@

.venv/installed: .venv/pinned pyproject.toml $(COMPILED)
	find gatekeeper -name '*.so' -delete
	$(PIP) --no-build-isolation --no-deps --editable .
	@touch $@ .venv/runtime

# It compiles nothing, and loads the modules that `install` compiled, so neither environment undoes the other's.
$(LOWEST)/installed: $(PINS) pyproject.toml .ci/lowest.py | .venv/pinned
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/python .ci/lowest.py >$(LOWEST)/requirements.txt
	$(BIN)/uv pip sync --quiet --python $(LOWEST) --compile-bytecode $(LOWEST)/requirements.txt
	HATCH_BUILD_NO_HOOKS=true $(BIN)/uv pip install --quiet --python $(LOWEST) --no-build-isolation --no-deps --editable .
	@touch $@
