"""The bound on the sums of tensor cores, against the models of Khattak and Mikaitis."""

import numpy as np
import pytest

from steinhaus.core.cuda.kernels.encode import accumulation_error

#: The products in a block, and the bits that alignment keeps beyond those of float32.
MODELS = {"A100 and Ada": (8, 1), "H100 and B200": (16, 2)}


def exponents(values):
    return np.where(values == 0, -200, np.frexp(values)[1] - 1)


def cut_off(values, last_place):
    return np.trunc(values / 2.0**last_place) * 2.0**last_place


def modelled_sums(a, b, block, extra_bits):
    """Each row's dot product. A product is not normalised, so it has its factors' exponents."""
    sums = np.zeros((len(a), 1))
    for first in range(0, a.shape[1], block):
        left, right = a[:, first : first + block], b[:, first : first + block]
        places = np.c_[exponents(left) + exponents(right), exponents(sums)]
        last_place = places.max(axis=1, keepdims=True) - 23 - extra_bits
        sums = cut_off(np.c_[left * right, sums], last_place).sum(axis=1, keepdims=True)
        sums = cut_off(sums, exponents(sums) - 23)
    return sums[:, 0]


@pytest.mark.parametrize("width", [16, 64, 768])
@pytest.mark.parametrize("model", MODELS)
def test_the_bound_holds_with_room_to_spare(model, width):
    rng = np.random.default_rng(0)
    random = rng.normal(size=(2, 500, width)) * 2.0 ** rng.integers(-6, 6, (2, 500, width))
    # The worst case: one large product, beside many that alignment cuts off almost whole.
    small = np.geomspace(2.0**-4, 2.0**-1, 500)[:, None] * np.ones(width)
    small[:, 0] = 2.0**10
    a, b = np.concatenate([random, abs(random), [small, small]], axis=1).astype("f2").astype("f8")
    errors = abs(modelled_sums(a, b, *MODELS[model]) - (a * b).sum(axis=1))
    lengths = np.linalg.norm(a, axis=1) * np.linalg.norm(b, axis=1)
    assert 1 / 16 < (errors / lengths).max() / accumulation_error(width) < 1 / 2.9
