PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint docs bench interpreter gpu

demo: $(VENV)/has-steinhaus
	$(BIN)/steinhaus cluster examples/wine.csv --out demo-clusters

test: $(VENV)/has-dev
	$(BIN)/pytest -q -n auto --maxprocesses 4 $(ARGS)

.PHONY: test-bounds test-oldest

test-bounds: $(VENV)/has-dev
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest -q -n auto --maxprocesses 4 $(ARGS)

# The second install lowers the dependencies. Without src on the path, the tests meet the wheel.
test-oldest: $(VENV)/has-dev
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(VENV)/oldest
	$(BIN)/uv pip install --quiet --python $(VENV)/oldest --refresh-package steinhaus ".[dev]"
	$(BIN)/uv pip install --quiet --python $(VENV)/oldest --upgrade --resolution lowest-direct \
		--requirements pyproject.toml --extra dask --extra images
	$(VENV)/oldest/bin/pytest -q -n auto --maxprocesses 4 -o pythonpath=. -o testpaths=tests $(ARGS)

.PHONY: wheel test-wheel

# Builds this platform's wheel in dist/, with the kernels compiled; see hatch_build.py.
wheel: | $(BIN)/python
	rm -f dist/steinhaus-*-abi3-*.whl
	STEINHAUS_PRECOMPILE=1 $(BIN)/python -m pip wheel --no-deps --wheel-dir dist .

# Runs the tests against that wheel, where nothing can be compiled because Numba is not installed.
test-wheel: wheel $(VENV)/has-dev
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(VENV)/wheel
	$(BIN)/uv pip install --quiet --python $(VENV)/wheel "$$(echo dist/steinhaus-*-abi3-*.whl)[dev]"
	test ! -e $(VENV)/wheel/bin/numba
	STEINHAUS_SOURCE_PYTHON=$(abspath $(BIN))/python $(VENV)/wheel/bin/pytest -q -n auto \
		--maxprocesses 4 -o pythonpath=. -o testpaths=tests $(ARGS)

.PHONY: test-arm test-windows

# Under qemu and Wine. The scripts name the programs that they need.
test-arm test-windows: $(VENV)/has-dev
	PATH="$(abspath $(BIN)):$$PATH" scripts/$@ $(VENV)/$@ $(ARGS)

lint: $(VENV)/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Writes docs/api.md from the docstrings.
docs: $(VENV)/has-dev
	$(BIN)/python -m tests.docs.api_reference

# For example: make bench ARGS="shapes --seed 5 --workload KMedoids.fit"
bench: $(VENV)/has-bench
	$(BIN)/python -m benchmarks $(ARGS)

# After this, `make test` also runs the GPU kernels in Triton's interpreter, and compiles them.
# PyTorch's CPU build is enough, and gigabytes smaller.
interpreter: $(VENV)/has-interpreter

# On a machine with an NVIDIA GPU: its tests, then its benchmark.
gpu: $(VENV)/has-dev $(VENV)/has-gpu
	$(BIN)/python -m pip install --quiet flash-kmeans fastkmeans==0.5.0
	PYTHON=$(BIN)/python benchmarks/on_gpu.sh $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-steinhaus: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
