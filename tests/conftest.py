import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = ["tests.variant_log"]

# Whether the note on compiling appears would depend on the cache and the clock.
os.environ.setdefault("STEINHAUS_COMPILE", "quietly")

# Seeded, and without a deadline because a first call compiles kernels.
settings.register_profile(
    "steinhaus",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("steinhaus")


@pytest.fixture(scope="session")
def data_dir():
    if not os.environ.get("STEINHAUS_DATA"):
        pytest.skip("set STEINHAUS_DATA to the folder of public data sets")
    return Path(os.environ["STEINHAUS_DATA"])


@pytest.fixture
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
