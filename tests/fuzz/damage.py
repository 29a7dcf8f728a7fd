"""Seeded damage to files, and a cap on the memory and time of whatever reads them.

STEINHAUS_FUZZ=20 runs twenty times as many cases.
"""

import contextlib
import copy
import faulthandler
import io
import os
import re
import sys
import tracemalloc
import warnings
import zipfile

import numpy as np

from steinhaus.base.errors import InputError

TIMES = int(os.environ.get("STEINHAUS_FUZZ", 1))
_MOST_BYTES, _MOST_SECONDS = 200e6, 120  # the time includes compiling

NUMBERS = [0, 1, -1, 3, 0.5, 2**31, 10**30, -(10**30), 1e308, 1e-320, float("nan"), float("inf")]
VALUES = [*NUMBERS, None, True, "", "x", "\ud800", [], [0], ["x"], [[1]], [2**62] * 99, {}]
_WORDS = [*(str(number).encode() for number in NUMBERS), b"", b"9" * 5000, b"\xff"]


def cases(count):
    return (np.random.default_rng(seed) for seed in range(count * TIMES))


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def damaged_bytes(rng, raw):
    """Mostly near the start, where the headers are."""
    raw = bytearray(raw)
    for _ in range(rng.integers(1, 4)):
        at = int(len(raw) * rng.random() ** pick(rng, [1, 4]))
        span = slice(at, at + pick(rng, [1, 1, 2, 4, 30]))
        numbers = list(re.finditer(rb"\d[\d.]*", raw))
        match rng.integers(7):
            case 0:
                del raw[span if rng.random() < 0.7 else slice(at, None)]
            case 1:
                raw[span] *= pick(rng, [2, 3000])
            case 2 | 3:
                raw[span] = pick(rng, [b"\0", b"\x7f", b"\xff"]) * len(raw[span])
            case 4 if numbers:
                raw[slice(*pick(rng, numbers).span())] = pick(rng, _WORDS)
            case _:
                raw[span] = rng.bytes(len(raw[span]))
    return bytes(raw)


def _places(value):
    keys = value if isinstance(value, dict) else range(len(value) if type(value) is list else 0)
    for key in keys:
        yield value, key
        yield from _places(value[key])


def damaged_json(rng, value, others=()):
    """One part is dropped, replaced, or exchanged with another."""
    value = copy.deepcopy(value)
    places = list(_places(value))
    (holder, key), (other, other_key) = pick(rng, places), pick(rng, places)
    if (chance := rng.random()) < 0.15:
        del holder[key]
    elif chance < 0.3:
        holder[key], other[other_key] = copy.deepcopy((other[other_key], holder[key]))
    else:
        holder[key] = pick(rng, [*VALUES, *others])
    return value


def damaged_array(rng, array):
    with warnings.catch_warnings(action="ignore"), contextlib.suppress(Exception):
        match rng.integers(4):
            case 0:
                kinds = ["f2", "f4", ">f8", "g", "c16", "i1", "u8", "i8", "?", "U3", "S3", "M8[s]"]
                return array.astype(pick(rng, kinds))
            case 1:
                shapes = [array[:0], array[1:], array[None], array.T, array.ravel(), array[0]]
                return pick(rng, [*shapes, np.r_[array, array], np.empty((2**50, 0))])
        array = array.copy()
        field = array[pick(rng, array.dtype.names)] if array.dtype.names else array
        field.flat[pick(rng, [0, -1, slice(None)])] = pick(rng, [*NUMBERS, -1e308, 1e160, 1e38])
    return array


def damaged_member(rng, raw):
    """A ZIP whose checksums are right, so that the damage gets past them."""
    old, content = zipfile.ZipFile(io.BytesIO(raw)), io.BytesIO()
    victim = pick(rng, old.namelist())
    with zipfile.ZipFile(content, "w", pick(rng, [0, zipfile.ZIP_DEFLATED])) as new:
        for name in old.namelist():
            part = old.read(name)
            new.writestr(name, damaged_bytes(rng, part) if name == victim else part)
    return content.getvalue()


@contextlib.contextmanager
def result_or(refusal=InputError):
    """The block may only succeed or refuse, and neither hang nor take much memory."""
    faulthandler.dump_traceback_later(_MOST_SECONDS, exit=True, file=sys.__stderr__)
    tracemalloc.start()
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except refusal:
        pass
    finally:
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        faulthandler.cancel_dump_traceback_later()
    assert peak < _MOST_BYTES
