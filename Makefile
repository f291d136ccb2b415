PYTHON ?= python3
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(CURDIR)/.tools/bin:$(PATH)
# The tests start hundreds of Pythons, and without cached bytecode each would compile every library again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: help demo test lint format generate tools e2e chaos bench

help: ## List the targets
	@sed -n 's/^\([a-z0-9]*\):.*## /\1\t/p' Makefile | expand -t 10

demo: .venv/.installed ## Run the main job on this machine, with no cluster
	@$(BIN)/python scripts/demo.py

test: tools ## Install what the tests need, and run them
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(ARGS)

lint: .venv/.developing .tools/.installed ## Check style, types, layers and generated files
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python scripts/generate.py --check
	$(BIN)/python scripts/generate_deploy.py --check

format: .venv/.developing ## Format the code
	$(BIN)/ruff check --fix-only --quiet .
	$(BIN)/ruff format .

generate: .venv/.developing .tools/.installed ## Write crds/, schemas/, docs/reference/ and deploy/ from the models
	$(BIN)/python scripts/generate.py
	$(BIN)/python scripts/generate_deploy.py

tools: .venv/.developing .tools/.installed ## Install the servers and programs that the tests use
	@$(BIN)/python scripts/install_tools.py system

e2e: .venv/.developing .tools/.installed ## Test with real pods, in the cluster that KUBECONFIG names
	$(BIN)/pytest tests/e2e $(ARGS)

chaos: tools ## Kill, freeze and cut off real processes under load
	$(BIN)/python -m tests.chaos.run $(ARGS)

bench: tools ## Measure throughput, latency and memory
	$(BIN)/python -m benchmarks.bench $(ARGS)

$(BIN)/pip:
	$(PYTHON) scripts/install_tools.py venv
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable .
	@touch $@

.venv/.developing: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable '.[dev]'
	@touch $@ .venv/.installed

.tools/.installed: scripts/install_tools.py | .venv/.developing
	$(BIN)/python scripts/install_tools.py conda
	@touch $@
