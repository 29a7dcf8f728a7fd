"""These tests run on the GPU if there is one, and else in Triton's interpreter behind a mock."""

import importlib.util
import os
from unittest import mock

import pytest

if not (importlib.util.find_spec("torch") and importlib.util.find_spec("triton")):
    collect_ignore_glob = ["*.py"]
else:
    import torch

    HAS_GPU = torch.cuda.is_available()
    # Triton reads this when a kernel is defined. Other tests must not see it.
    with mock.patch.dict(os.environ, {} if HAS_GPU else {"TRITON_INTERPRET": "1"}):
        import steinhaus.core.cuda.dataset  # noqa: F401


@pytest.fixture(autouse=True)
def gpu():
    """The mock, or None on a real GPU."""
    if HAS_GPU:
        yield None
        return
    if importlib.import_module("triton").__version__.startswith("3.6."):
        pytest.skip("the interpreter of Triton 3.6 fails with NumPy 2.4; run `make interpreter`")
    from tests.core.cuda.mock_gpu import MockGpu

    with MockGpu().installed() as mock_gpu:
        yield mock_gpu


@pytest.fixture
def mock_gpu(gpu):
    return gpu or pytest.skip("only the mock counts what the host does")


@pytest.fixture
def real_gpu(gpu):
    if gpu is not None:
        pytest.skip("needs a GPU")


@pytest.fixture
def many_anchors(monkeypatch):
    """As for millions of rows."""
    monkeypatch.setattr("steinhaus.core.cuda.labellers._ROWS_PER_ANCHOR", 100)
    monkeypatch.setattr("steinhaus.core.cuda.labellers._CENTERS_PER_ANCHOR", 4)
