import numpy as np
import pytest

from steinhaus.core.blocks import files


@pytest.fixture(autouse=True, scope="module")
def small_blocks():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "BLOCK_ROWS", 700)
        yield


@pytest.fixture
def saved(tmp_path):
    def save(X, name="rows.npy"):
        np.save(tmp_path / name, X)
        return tmp_path / name

    return save
