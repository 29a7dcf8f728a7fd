import subprocess

import numpy as np
import pytest
import scipy.sparse

import steinhaus as sh
from steinhaus.base import threads
from steinhaus.console import precompile, warm_up
from steinhaus.console.precompile import marker
from steinhaus.core.means.sums import tally_moves
from steinhaus.jit.dispatch import library
from steinhaus.jit.signatures import spell, variant_of
from steinhaus.kmeans.swaps.kernels import try_swaps
from steinhaus.methods.mixture.kernels import sum_responsibilities

X = np.random.default_rng(0).random((300, 5))
WIDE = np.random.default_rng(0).random((8000, 128), np.float32)
MEANS = {"steinhaus.core.means.update": tally_moves}
SEARCH = MEANS | {"steinhaus.kmeans.swaps.state": try_swaps}
MIXTURE = {"steinhaus.methods.mixture.passes": sum_responsibilities}
SPARSE = scipy.sparse.csr_array(X, dtype=np.float32)
FITS = {
    "table": (SEARCH, lambda: sh.KMeans(3).fit(X)),
    "pixels": (SEARCH, lambda: sh.KMeans(3).fit(X.astype(np.float32))),
    "texts": (SEARCH, lambda: sh.SphericalKMeans(3).fit(SPARSE)),
    "means": (MEANS, lambda: sh.KMeans(3, effort="quick").fit(X)),
    "vectors": (MEANS, lambda: sh.KMeans(100, effort="quick", max_iter=1).fit(WIDE)),
    "mixture": (MIXTURE, lambda: sh.GaussianMixture(3).fit(X)),
}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", warm_up.WARM_UPS)
def test_a_warm_up_calls_its_kernels_with_the_types_of_a_real_fit(name, monkeypatch):
    kernels, fit = FITS[name]
    calls = set()
    for module, kernel in kernels.items():

        def record(*arguments, kernel=kernel):
            calls.add((kernel, spell(variant_of(kernel.function, arguments))))
            return kernel(*arguments)

        monkeypatch.setattr(f"{module}.{kernel.__name__}", record)
    fit()
    needed = calls.copy()
    calls.clear()
    warm_up.WARM_UPS[name]()
    assert calls == needed and len(calls) == len(kernels)


@pytest.fixture
def processes(tmp_path, monkeypatch):
    """The processes that are started, given an empty cache and two cores."""
    if library():
        pytest.skip("a wheel compiles nothing")
    started, start = [], subprocess.Popen
    monkeypatch.setenv("STEINHAUS_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(threads, "default_thread_count", lambda: 2)
    monkeypatch.setattr(
        subprocess, "Popen", lambda *args, **kw: started.append(start(*args, **kw)) or started[-1]
    )
    return started


def test_the_second_process_fills_the_cache_once_and_imports_nothing_of_the_users(
    processes, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "numpy.py").write_text("raise SystemExit(1)")
    for _ in range(2):
        with precompile.compiling_ahead("mixture"):
            assert processes[0].wait() == 0
    assert len(processes) == 1
    assert list((tmp_path / "cache").glob("sum_responsibilities-*"))


def test_the_second_process_ends_with_a_command_that_fails_and_is_then_still_due(processes):
    with pytest.raises(KeyError), precompile.compiling_ahead("table"):
        raise KeyError
    assert processes[0].returncode not in (None, 0)
    assert not marker("table").exists()


def test_no_process_starts_on_one_core_or_without_a_cache(processes, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(threads, "default_thread_count", lambda: 1)
        with precompile.compiling_ahead("table"):
            assert not processes
    (tmp_path / "file").touch()
    monkeypatch.setenv("STEINHAUS_CACHE_DIR", str(tmp_path / "file" / "cache"))
    with precompile.compiling_ahead("table"):
        assert not processes
