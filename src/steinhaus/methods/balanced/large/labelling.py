"""Labels by squared distance plus price, from the exact search for nearest centres.

A centre gets one more column, whose square is its price above the lowest. Rows have zero there.
"""

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.core.labelling.choice import label_rows

# A discount of more than this many usual prices would swallow their digits.
_MOST_DISCOUNT = 1e3
_BLOCK_VALUES = 2**23


def suits_a_column(prices: Array) -> bool:
    return bool(-prices.min() < _MOST_DISCOUNT * np.median(np.abs(prices[prices != 0])))


def label_with_price_column(centers: CenterSet[Dataset], prices: Array) -> Array:
    """Return each dense row's cluster of least scaled squared distance plus price."""
    data = centers.data
    points = np.column_stack([centers.values, np.sqrt(prices - prices.min()) / data.frame.scale])
    labels = np.empty(data.n_rows, np.int32)
    step = max(_BLOCK_VALUES // points.shape[1], len(points))
    for start in range(0, data.n_rows, step):
        rows = data.matrix[start : start + step]
        lifted = np.column_stack([rows, np.zeros(len(rows))])
        block = Dataset(lifted, n_threads=data.n_threads, also_cover=points)
        labels[start : start + step] = label_rows(CenterSet.at(block, points))
    return labels
