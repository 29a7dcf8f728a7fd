"""Fits beside other threads and processes, and on other processors."""

import os
import signal
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np
import pytest
from sklearn.base import clone

import steinhaus as sh
from steinhaus.jit.cpu import LEVELS
from tests.contract.methods import METHODS, assert_same_bits

SOURCES = os.pathsep.join([str(Path(sh.__file__).parents[1]), str(Path(__file__).parents[2])])


def python(code, **environment):
    return subprocess.Popen(
        [sys.executable, "-c", textwrap.dedent(code)],
        env={**os.environ, "PYTHONPATH": SOURCES, **environment},
        stdout=subprocess.PIPE,
        text=True,
    )


def output_of(code, **environment):
    with python(code, **environment) as process:
        try:
            return process.communicate(timeout=300)[0].strip()
        finally:
            process.kill()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_can_fit():
    code = """
        import os, numpy as np, steinhaus as sh
        X = np.random.default_rng(0).random((100_000, 4))
        fit = lambda: sh.KMeans(20, algorithm="lloyd", random_state=0, n_threads=2).fit(X).inertia_
        expected = fit()
        if os.fork() == 0:
            os._exit(int(fit() != expected))
        print(os.wait()[1])
    """
    assert output_of(code) == "0"


def test_fits_from_several_threads_at_once():
    X = np.random.default_rng(0).random((50_000, 4))

    def fit(seed):
        return sh.KMeans(20, algorithm="hamerly", random_state=seed, n_threads=2).fit(X).inertia_

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(fit, range(8))) == [fit(seed) for seed in range(8)]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_every_method_in_joblib_workers_at_once(backend, monkeypatch):
    """loky hands the rows over as a read-only memmap, and the fitted models back as pickles."""
    monkeypatch.setenv("PYTHONPATH", SOURCES)
    X = np.random.default_rng(0).random((6000, 2))
    models = [make(12, n_threads=2) for make in [*METHODS.values()] * 2]
    expected = [clone(model).fit(X) for model in models[: len(METHODS)]] * 2
    with joblib.Parallel(3, backend=backend, max_nbytes=100) as workers:
        fitted = workers(joblib.delayed(model.fit)(X) for model in models)
        labels = workers(joblib.delayed(model.predict)(X) for model in fitted[:1] * 6 + fitted)
    for own, twin in zip(fitted, expected, strict=True):
        assert_same_bits(own, twin)
    for own, twin in zip(labels, expected[:1] * 6 + expected, strict=True):
        assert (own == twin.predict(X)).all()


def test_bounds_checks_catch_a_stray_index(tmp_path):
    """Else `make test-bounds` would prove nothing."""
    pytest.importorskip("numba")
    (tmp_path / "stray.py").write_text(
        textwrap.dedent("""
        from steinhaus.jit.compiler import kernel, subroutine
        from steinhaus.jit.simd import lane_sum, load

        @subroutine
        def helper(values, index):
            return values[index]

        @kernel
        def read(values, own: int, helpers: int, vectors: int):
            return values[own] + helper(values, helpers) + lane_sum(load(values, vectors, 4))
        """)
    )
    code = f"""
        import contextlib, sys, numpy as np
        sys.path.append({str(tmp_path)!r})
        from stray import read
        for indices in (7, 7, 4), (8, 0, 0), (0, 8, 0), (0, 0, 5):
            with contextlib.suppress(IndexError):
                print(read(np.ones(99)[:8], *indices))
    """
    cache = str(tmp_path / "cache")
    assert output_of(code, NUMBA_BOUNDSCHECK="1", STEINHAUS_CACHE_DIR=cache) == "6.0"


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_stops_a_fit_and_the_next_one_works():
    code = """
        import signal, numpy as np, steinhaus as sh
        signal.signal(signal.SIGINT, signal.default_int_handler)
        X = np.random.default_rng(0).random((200_000, 20))
        announce = lambda state: state.iteration == 2 and print("running", flush=True)
        try:
            sh.KMeans(500, init="random", n_init=10**6, algorithm="lloyd", callback=announce).fit(X)
        except KeyboardInterrupt:
            print(sh.KMeans(2, init=X[:2], algorithm="lloyd").fit(X).labels_.max())
    """
    with python(code) as process:
        assert process.stdout.readline() == "running\n"
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=100)[0].split()[-1] == "1"


@pytest.mark.parametrize(
    "environment",
    [
        {"STEINHAUS_VECTOR_WIDTH": "4", "STEINHAUS_CPU": LEVELS[-1].name},
        {"STEINHAUS_VECTOR_WIDTH": "8", "NUMBA_BOUNDSCHECK": "1"},
        {"STEINHAUS_VECTOR_WIDTH": "16", "STEINHAUS_CPU": LEVELS[-1].name},
    ],
    ids=lambda environment: "-".join(environment.values()),
)
def test_other_vector_widths(environment):
    pytest.importorskip("numba")
    code = """
        import numpy as np, steinhaus as sh
        from steinhaus.core import centers
        from tests import oracles, problems
        for kind, n_columns in ("ties", 3), ("blobs", 21), ("blobs", 67):
            centers.screen_pays = lambda *_: n_columns > 64
            X = problems.make_rows(np.random.default_rng(0), kind, 901, n_columns).astype("f4")
            start = sh.kmeans_plusplus(X, 20 if kind == "ties" else 75, random_state=0)[0]
            expected = oracles.lloyd(X, start)[0]
            for algorithm in "lloyd", "hamerly", "yinyang", "elkan":
                model = sh.KMeans(len(start), init=start, tol=0, algorithm=algorithm)
                assert (model.fit_predict(X) == expected).all()
        print("same")
    """
    assert output_of(code, **environment) == "same"
