PYTHON ?= python3
BIN := .venv/bin
VENV := .venv/installed
SCRIPTS := .ci/run hack/cluster hack/demo hack/fuzz hack/generate hack/lock hack/tool hack/local/node

.PHONY: help bench chaos fuzz demo test test-unit test-cluster lint format generate lock venv down fetched
.NOTPARALLEL:

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-13s %s\n", $$1, $$2 }' Makefile

demo: ## Start a cluster, install the operator and run the example suite
	@hack/cluster deploy
	@hack/cluster exec hack/demo

test: lint test-unit test-cluster ## Everything that CI runs

test-unit: $(VENV) ## The tests that need no cluster
	$(BIN)/pytest tests --ignore tests/cluster -n 2

# What the tests fetch on first use, which they cannot do from the cluster's network.
fetched: $(VENV)
	$(BIN)/python -c 'from tests.standins.github.extract import load; load("requests")'
	hack/tool weed version >/dev/null
	hack/tool postgres --version >/dev/null
	hack/tool initdb --version >/dev/null

test-cluster: fetched ## The tests that need one
	hack/cluster run $(BIN)/pytest tests/cluster -n 3 -m "not disruptive"
	hack/cluster run $(BIN)/pytest tests/cluster -m disruptive

bench: $(VENV) ## Take the measurements of docs/performance.md, or those named in ONLY
	hack/cluster seed $$($(BIN)/python -m bench.packages)
	hack/cluster run $(BIN)/python -m bench $(ONLY)

chaos: fetched ## Drive runs through seeded faults, and check the promises of docs/reliability.md
	hack/cluster run $(BIN)/python -m tests.chaos $(ARGS)

fuzz: $(VENV) ## Fuzz the parsers and the API
	hack/fuzz $(ARGS)

lint: $(VENV) ## Style, types, import rules, the chart, the scripts and stale generated files
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/uv pip check --quiet --python $(BIN)/python
	hack/tool helm lint --quiet --strict --kube-version 1.34.0 charts/testrun
	hack/tool shellcheck --external-sources --check-sourced --source-path hack $(SCRIPTS)
	hack/tool actionlint
	hack/generate --check

format: $(VENV) ## Fix what ruff can
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

generate: $(VENV) ## Write the CRDs, the resource reference and manifests/install.yaml
	hack/generate

lock: $(BIN)/uv ## Pin the dependencies in pyproject.toml
	hack/lock

venv: $(VENV) ## Install the pinned dependencies into .venv

down: ## Stop the cluster
	hack/cluster down

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet $$(grep '^uv==' requirements/dev.txt)

$(VENV): requirements/dev.txt pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --no-deps --requirements requirements/dev.txt --editable .
	@touch $@
