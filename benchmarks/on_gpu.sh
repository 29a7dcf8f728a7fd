#!/usr/bin/env bash
# Runs the GPU tests and then the GPU benchmark, whose tables go into docs/gpu.md.
# It uses the Python at hand, or $PYTHON; `make gpu` sets one up. Arguments go to the benchmark.
set -euo pipefail
cd "$(dirname "$0")/.."
python="${PYTHON:-python3}"
unset TRITON_INTERPRET
export PYTHONPATH="$PWD/src${PYTHONPATH:+:$PYTHONPATH}" STEINHAUS_DATA="${STEINHAUS_DATA:-.}"

"$python" -c "from steinhaus.core.cuda.device import open_gpu; print('Using', open_gpu())"
"$python" -m pytest -q -o addopts= --import-mode=importlib -ra tests/core/cuda || failed=1
"$python" -m benchmarks gpu "$@"
if [ -n "${failed:-}" ]; then
    echo "Some GPU tests failed: see above." >&2
    exit 1
fi
