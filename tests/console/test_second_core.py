import subprocess

import numpy as np
import pytest
import scipy.sparse
from numba import typeof

import steinhaus as sh
from steinhaus.base import threads
from steinhaus.console import second_core
from steinhaus.console import warm_up as rehearsals
from steinhaus.core.means.sums import tally_moves
from steinhaus.jit.cache import marker
from steinhaus.kmeans.search.kernels import try_swaps
from steinhaus.methods.mixture.kernels import sum_responsibilities

X = np.random.default_rng(0).random((300, 5))
WIDE = np.random.default_rng(0).random((8000, 128), np.float32)
MEANS = {"steinhaus.core.means.update": tally_moves}
SEARCH = MEANS | {"steinhaus.kmeans.search.swap_state": try_swaps}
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
@pytest.mark.parametrize("name", rehearsals.WARM_UPS)
def test_a_rehearsal_calls_its_kernels_with_the_types_of_a_real_fit(name, monkeypatch):
    places, fit = FITS[name]
    calls = set()
    for module, kernel in places.items():

        def record(*arguments, kernel=kernel):
            calls.add((kernel, *map(typeof, arguments)))
            return kernel(*arguments)

        monkeypatch.setattr(f"{module}.{kernel.__name__}", record)
    fit()
    needed = calls.copy()
    calls.clear()
    rehearsals.WARM_UPS[name]()
    assert calls == needed and len(calls) == len(places)


@pytest.fixture
def helpers(tmp_path, monkeypatch):
    """The processes that are started, given an empty cache and two cores."""
    started, start = [], subprocess.Popen
    monkeypatch.setenv("STEINHAUS_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(threads, "default_thread_count", lambda: 2)
    monkeypatch.setattr(
        subprocess, "Popen", lambda *own, **how: started.append(start(*own, **how)) or started[-1]
    )
    return started


def test_the_helper_fills_the_cache_once_and_imports_nothing_of_the_users(
    helpers, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "numpy.py").write_text("raise SystemExit(1)")
    for _ in range(2):
        with second_core.compiling_ahead("mixture"):
            assert helpers[0].wait() == 0
    assert len(helpers) == 1
    assert list((tmp_path / "cache").glob("sum_responsibilities-*"))


def test_the_helper_ends_with_a_command_that_fails_and_is_then_still_due(helpers):
    with pytest.raises(KeyError), second_core.compiling_ahead("table"):
        raise KeyError
    assert helpers[0].returncode not in (None, 0)
    assert not marker("table").exists()


def test_no_helper_starts_on_one_core_or_without_a_cache(helpers, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(threads, "default_thread_count", lambda: 1)
        with second_core.compiling_ahead("table"):
            assert not helpers
    (tmp_path / "file").touch()
    monkeypatch.setenv("STEINHAUS_CACHE_DIR", str(tmp_path / "file" / "cache"))
    with second_core.compiling_ahead("table"):
        assert not helpers
