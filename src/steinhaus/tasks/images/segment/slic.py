"""The two steps of SLIC: k-means in which a centre sees only the pixels in a window around it.

Achanta, Shaji, Smith, Lucchi, Fua and Süsstrunk, "SLIC superpixels compared to state-of-the-art
superpixel methods", IEEE TPAMI 34, 2012.

A centre is a row of L, a, b, y and x, and its window one of top, bottom, left and right. Rows of
pixels are padded by WIDTH. A pixel whose lightness is NaN joins no centre.
"""

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.jit.compiler import kernel
from steinhaus.jit.cpu import WIDTH
from steinhaus.jit.simd import (
    convert,
    lane_numbers,
    lane_sum,
    load,
    minimum,
    multiply_add,
    splat,
    store,
    where,
)


@kernel
def assign_pixels(
    planes: Array,
    start: int,
    stop: int,
    centers: Array,
    windows: Array,
    pull: float,
    least: Array,
    labels: Array,
) -> None:
    """Label rows of pixels. `pull` weighs the squared distance in place against that in colour."""
    least = least[: stop - start]
    for row in range(len(least)):
        for x in range(0, least.shape[1] - WIDTH, WIDTH):
            store(least, (row, x), splat(np.float32(np.inf), WIDTH))
    for center in range(len(centers)):
        top, bottom = max(windows[center, 0], start), min(windows[center, 1], stop)
        if top >= bottom:
            continue
        left, right, own = windows[center, 2], windows[center, 3], centers[center]
        lightness, red, yellow, own_y, own_x = own[0], own[1], own[2], own[3], own[4]
        for y in range(top, bottom):
            down = (y - own_y) * (y - own_y)
            for x in range(left, right, WIDTH):
                columns = lane_numbers(WIDTH) + x
                across = convert(columns, np.float32) - own_x
                a = load(planes, (0, y, x), WIDTH) - lightness
                b = load(planes, (1, y, x), WIDTH) - red
                c = load(planes, (2, y, x), WIDTH) - yellow
                place = where(columns < right, multiply_add(across, across, down) * pull, np.inf)
                squares = multiply_add(a, a, multiply_add(b, b, multiply_add(c, c, place)))
                known = load(least, (y - start, x), WIDTH)
                store(least, (y - start, x), minimum(squares, known))
                store(labels, (y, x), where(squares < known, center, load(labels, (y, x), WIDTH)))


@kernel
def move_centers(
    planes: Array, labels: Array, start: int, stop: int, windows: Array, centers: Array
) -> None:
    """Move some centres to the mean of their pixels in their windows, if they have any."""
    for center in range(start, stop):
        left, right = windows[center, 2], windows[center, 3]
        # Sums are of differences from the centre, which float32 holds well enough.
        own = centers[center]
        count = a = b = c = down = across = splat(np.float32(0), WIDTH)
        for y in range(windows[center, 0], windows[center, 1]):
            for x in range(left, right, WIDTH):
                columns = lane_numbers(WIDTH) + x
                mine = where(columns < right, load(labels, (y, x), WIDTH), -1) == center
                count = where(mine, count + 1, count)
                a = where(mine, a + (load(planes, (0, y, x), WIDTH) - own[0]), a)
                b = where(mine, b + (load(planes, (1, y, x), WIDTH) - own[1]), b)
                c = where(mine, c + (load(planes, (2, y, x), WIDTH) - own[2]), c)
                down = where(mine, down + (y - own[3]), down)
                across = where(mine, across + (convert(columns, np.float32) - own[4]), across)
        total = max(lane_sum(count), np.float32(1))
        own[0] += lane_sum(a) / total
        own[1] += lane_sum(b) / total
        own[2] += lane_sum(c) / total
        own[3] += lane_sum(down) / total
        own[4] += lane_sum(across) / total
