"""What the compiler makes of the kernels, which the interpreter cannot show. It needs no GPU."""

import functools
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.xdist_group("compilation")

ROOT = Path(__file__).parents[3]
# Between them, these reach each combination of types and constants that the host code can pick.
TYPES = "float32", "float16", "bfloat16", "float64"
EVERY_CASE = [
    *(f"{dtype}:{n_columns}" for dtype in TYPES for n_columns in ("3", "9:weighted", "17")),
    *(f"{dtype}:33:weighted" for dtype in TYPES),
    *("float32:128", "float32:129"),
]
CASES = {90: EVERY_CASE, 86: ["float32:128", "float32:768"]}
# Per program. An A100 has more than the second, and compiles to the same layout.
SHARED_BYTES = {90: 227 * 1024, 86: 99 * 1024}
MULTIPLYING = "rank", "list_contenders"
EXACT = "recheck", "distances_to_own", "label_few_columns", "tally_moves", "find_means"


@functools.cache
def compiled(capability):
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), "TRITON_INTERPRET": "0"}
    command = [
        sys.executable,
        "-m",
        "tests.core.cuda.compile_ahead",
        str(capability),
        *CASES[capability],
    ]
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def uses(kernel, instruction):
    return any(instruction in each for each in kernel["instructions"])


def test_every_kernel_and_specialisation_is_compiled():
    names = [kernel["name"] for kernel in compiled(90)]
    assert {name: names.count(name) for name in names} == {
        **dict.fromkeys(["queue_unsettled", "find_means"], 1),
        **dict.fromkeys(["magnitudes", "distances_to_own", "all_distances"], 4),
        **dict.fromkeys(["label_few_columns", "recheck"], 4),
        **dict.fromkeys(MULTIPLYING, 5),
        "encode": 8,
        "tally_moves": 16,
    }


@pytest.mark.parametrize(("capability", "product"), [(90, "wgmma.mma_async"), (86, "mma.sync")])
def test_products_run_on_tensor_cores_with_float32_sums(capability, product):
    for kernel in compiled(capability):
        if kernel["name"] in MULTIPLYING:
            assert all(uses(kernel, each) for each in (product, "f32.f16.f16", "cp.async"))


@pytest.mark.parametrize("capability", CASES)
def test_kernels_fit_the_gpu(capability):
    for kernel in compiled(capability):
        assert kernel["shared"] <= SHARED_BYTES[capability], kernel
        # Elsewhere ptxas may trade a few words of stack for more programs at once.
        is_hot = capability == 90 and kernel["name"] in (*MULTIPLYING, "label_few_columns")
        assert kernel["spilled"] <= (0 if is_hot else 64), kernel


def test_exact_arithmetic_is_neither_fused_nor_flushed_nor_in_order_of_arrival():
    for kernel in compiled(90):
        instructions = kernel["instructions"]
        assert kernel["name"] not in EXACT or not uses(kernel, "fma.rn.f64")
        # Without a rounding mode, ptxas is free to fuse them.
        assert not {"mul.f64", "add.f64", "sub.f64"} & set(instructions)
        rough = {each for each in instructions if "ftz" in each or "approx" in each}
        assert rough <= {"sqrt.approx.ftz.f32"}
        assert not any(each.startswith(("atom", "red.")) and ".f" in each for each in instructions)
