"""These tests run on the card if there is one, and else in Triton's interpreter behind a mock."""

import importlib.util
import os
from unittest import mock

import pytest

if not (importlib.util.find_spec("torch") and importlib.util.find_spec("triton")):
    collect_ignore_glob = ["*.py"]
else:
    import torch

    HAS_CARD = torch.cuda.is_available()
    # Triton reads this when a kernel is defined. Other tests must not see it.
    with mock.patch.dict(os.environ, {} if HAS_CARD else {"TRITON_INTERPRET": "1"}):
        import steinhaus.core.cuda.dataset  # noqa: F401


@pytest.fixture(autouse=True)
def card():
    """The mock, or None on a real card."""
    if HAS_CARD:
        yield None
        return
    if importlib.import_module("triton").__version__.startswith("3.6."):
        pytest.skip("the interpreter of Triton 3.6 fails with NumPy 2.4; run `make interpreter`")
    from tests.core.cuda.mock_card import MockCard

    with MockCard().plugged_in() as mock_card:
        yield mock_card


@pytest.fixture
def mock_card(card):
    return card or pytest.skip("only the mock counts what the host does")


@pytest.fixture
def real_card(card):
    if card is not None:
        pytest.skip("needs a GPU")


@pytest.fixture
def many_anchors(monkeypatch):
    """As for millions of rows."""
    monkeypatch.setattr("steinhaus.core.cuda.labellers._ROWS_PER_ANCHOR", 100)
    monkeypatch.setattr("steinhaus.core.cuda.labellers._CENTERS_PER_ANCHOR", 4)
