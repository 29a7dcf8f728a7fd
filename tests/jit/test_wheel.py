"""A platform wheel beside an install from source. `make test-wheel` provides both."""

import os
import subprocess
import sys
from importlib.metadata import requires
from pathlib import Path

import pytest

from steinhaus.jit import cpu

SOURCE_PYTHON = os.environ.get("STEINHAUS_SOURCE_PYTHON")
pytestmark = pytest.mark.skipif(not SOURCE_PYTHON, reason="run `make test-wheel`")
SHIPPED = [level.name for level in cpu.LEVELS if level.is_in_wheel and cpu.runs_here(level)]
FITS = """
import hashlib, numpy as np, scipy.sparse, steinhaus as sh
from tests.contract.methods import METHODS, centers_of
X = np.random.default_rng(0).random((5000, 64))
cases = [(make(5), X[:500, :6]) for make in METHODS.values()]
cases += [(METHODS["kmeans"](400), X.astype("f4"))]
cases += [(METHODS["kmeans"](5), scipy.sparse.csr_array(X * (X < 0.1)))]
for model, rows in cases:
    print(hashlib.sha256(centers_of(model.fit(rows)).tobytes()).hexdigest())
"""


def output(python, level, *arguments, **settings):
    environment = os.environ | {"STEINHAUS_CPU": level} | settings
    root = Path(__file__).parents[2]
    return subprocess.check_output([python, *arguments], env=environment, cwd=root, text=True)


def test_the_wheel_does_not_depend_on_numba():
    assert not [each for each in requires("steinhaus") if each.startswith(("numba", "llvmlite"))]


@pytest.mark.parametrize("level", SHIPPED)
def test_each_level_holds_every_listed_variant(level):
    assert "nothing to compile" in output(sys.executable, level, "-m", "steinhaus", "compile")


@pytest.mark.parametrize("level", SHIPPED)
def test_each_level_has_the_bits_of_kernels_compiled_on_the_spot(level):
    expected = output(SOURCE_PYTHON, level, "-c", FITS, PYTHONPATH="src")
    assert output(sys.executable, level, "-c", FITS) == expected
