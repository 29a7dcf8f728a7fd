"""Columns that are mostly zero, in which a group of zeros has no spread to measure a value by.

Such a value is judged in two parts: how rare it is among its peers not to be zero, and how far
it lies from the column's other values. This is the model of Cragg, "Some statistical models for
limited dependent variables", Econometrica 39, 1971. Any other dominant value counts as zero.
"""

import numpy as np

_NORMAL_RANGE = 2.563  # from the first to the ninth decile, in standard deviations
_LEAST_SHARE, _LEAD = 0.25, 3  # a mode below half of the rows is so many times the next value
_PROBES = 16
_SAME = 1e-9  # in prepared units, as logarithms differ in their last bits between machines


def find_modes(numbers: np.ndarray, resolutions: np.ndarray, least_others: int) -> np.ndarray:
    """Return by column the dominant value, and the median and spread of the other values.

    The first is NaN where there is no such value, or if the others are few enough to be outliers.
    """
    modes = np.tile([np.nan, 0, 1], (numbers.shape[1], 1))
    # Among the sorted values, such a share takes up two neighbouring probes.
    ordered = np.sort(numbers.T)
    length = np.count_nonzero(~np.isnan(ordered), axis=1, keepdims=True)
    probes = np.take_along_axis(ordered, (length * np.arange(_PROBES)) // _PROBES, axis=1)
    for at in np.flatnonzero((probes[:, 1:] == probes[:, :-1]).any(axis=1)):
        values = numbers[:, at]
        distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
        if len(distinct) < 2:
            continue
        second, first = np.sort(counts)[-2:] / counts.sum()
        mode = distinct[counts.argmax()]
        others = values[differ(values, mode)]
        if first > min(0.5, max(_LEAST_SHARE, _LEAD * second)) and len(others) >= least_others:
            low, middle, high = np.quantile(others, [0.1, 0.5, 0.9])
            spread = max((high - low) / _NORMAL_RANGE, resolutions[at], _SAME)
            modes[at] = mode, middle, spread
    return modes


def differ(values: np.ndarray, modes: np.ndarray | float) -> np.ndarray:
    return np.asarray(np.abs(values - modes) > _SAME)


def two_part_deviations(numbers: np.ndarray, modes: np.ndarray, rarities: np.ndarray) -> np.ndarray:
    """Return the deviations of the cells that are on the other side of a mode than their peers.

    All others get NaN. `rarities` holds by row and column the deviation of the mode, then that of
    another value.
    """
    mode, middle, spread = modes.T
    is_other = differ(numbers, mode)
    rarity = np.where(is_other, rarities[..., 1], rarities[..., 0])
    apart = np.hypot(rarity, np.where(is_other, (numbers - middle) / spread, 0))
    return np.where(np.isnan(mode) | (rarity == 0), np.nan, apart)
