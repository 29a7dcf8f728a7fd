PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint bench

demo: $(VENV)/has-dev
	$(BIN)/steinhaus cluster examples/wine.csv --out demo-clusters

test: $(VENV)/has-dev
	$(BIN)/pytest -q -n auto --maxprocesses 4

lint: $(VENV)/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# For example: make bench ARGS="fit --workload mnist --rival scikit-learn"
bench: $(VENV)/has-bench
	$(BIN)/python -m benchmarks $(ARGS)

$(VENV)/has-%: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
