import numpy as np
import pytest

from steinhaus.io.disk_array import ArrayBuilder, DiskArray, mapped
from steinhaus.io.scratch import MemoryBudget


@pytest.mark.parametrize("share", [0, 10**6])
def test_parts_may_come_in_any_order(share):
    rows = np.random.default_rng(0).random((30, 4), np.float32)
    builder = ArrayBuilder(MemoryBudget(share), len(rows), prefers_memory=True)
    for start in 20, 0, 10:
        builder.add(rows[start : start + 10], start)
    result = builder.result()
    assert isinstance(result, DiskArray) == (share == 0)
    np.testing.assert_array_equal(mapped(result), rows)
    np.testing.assert_array_equal(result[np.array([29, 3, 3])], rows[[29, 3, 3]])
