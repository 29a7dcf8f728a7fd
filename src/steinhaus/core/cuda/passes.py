"""Single passes over the rows of a `CudaRows`. Centres are float64 tensors on its GPU."""

from collections.abc import Iterator

import torch
import triton
from torch import Tensor

from steinhaus.base.arrays import Array
from steinhaus.core.cuda.device import download, float_type
from steinhaus.core.cuda.kernels import distance
from steinhaus.core.cuda.labellers import new_labeller
from steinhaus.core.cuda.rows import CudaRows

# Atomics on one address are serialised, so few sums are spread over copies with this many in all.
_SUMS_WITHOUT_QUEUES = 2**14
_DISTANCES_AT_ONCE = 2**26


def nearest_centers(data: CudaRows, centers: Tensor) -> Tensor:
    """Return each row's exact label."""
    labels = centers.new_empty(data.n_rows, dtype=torch.int32)
    labeller = new_labeller(data, len(centers))
    labeller.set_rows(centers)
    for block in data.blocks:
        labeller.label(block, block.rows(), labels[block.span], centers.new_empty(1))
    return labels


def own_distances(data: CudaRows, centers: Tensor, labels: Tensor) -> Tensor:
    """Return each row's squared distance to the centre of its label, in the frame's units."""
    distances = centers.new_empty(data.n_rows)
    for block in data.blocks:
        rows = block.rows()
        distance.distances_to_own(
            triton.cdiv(len(rows), distance.DISTANCE_ROWS.value),
            *(rows, *rows.shape, centers, data.scale, labels[block.span], distances[block.span]),
        )
    return distances


def total_cost(data: CudaRows, centers: Tensor, labels: Tensor) -> float:
    """Return the weighted sum of `own_distances`."""
    return float(download(data.weigh(own_distances(data, centers, labels)).sum()))


def farthest_rows(data: CudaRows, centers: Tensor, labels: Tensor, count: int) -> Array:
    """Return the rows that `core.passes.farthest_rows` gives."""
    distances = own_distances(data, centers, labels)
    distances.masked_fill_(distances < data.noise, 0)
    if data.gpu_weights is not None:
        distances.masked_fill_(data.gpu_weights == 0, 0)
    levels, rows = distances.sort(descending=True, stable=True)
    is_new = levels > 0
    is_new[1:] &= levels[1:] != levels[:-1]
    return download(rows[is_new][:count])


def distance_tables(data: CudaRows, centers: Tensor) -> Iterator[tuple[slice, Tensor]]:
    """Yield spans of rows, and their distances to each centre in the data's units."""
    side = distance.TABLE_SIDE.value
    size = _DISTANCES_AT_ONCE // len(centers) + 1
    for block in data.blocks:
        for index, rows in enumerate(block.rows().split(size)):
            span = slice(start := block.span.start + index * size, start + len(rows))
            table = rows.new_empty((len(rows), len(centers)), dtype=float_type(data.dtype))
            distance.all_distances(
                triton.cdiv(len(rows), side) * triton.cdiv(len(centers), side),
                *(rows, *rows.shape, centers, len(centers), data.scale, table),
            )
            yield span, table


def sum_by_label(values: Tensor, labels: Tensor, n_labels: int) -> Array:
    """Sum non-negative values repeatably, by rounding each up to 2^-60 of their total."""
    total = values.sum()
    units = (values / total.clamp_min(torch.finfo(total.dtype).tiny) * 2.0**60).ceil().long()
    n_copies = _SUMS_WITHOUT_QUEUES // n_labels + 1
    copies = torch.arange(len(labels), device=labels.device) % n_copies
    sums = units.new_zeros(n_copies * n_labels).index_add_(0, copies * n_labels + labels, units)
    return download(sums.view(n_copies, n_labels).sum(0).double() * 2.0**-60 * total)


def errors_and_utilities(data: CudaRows, centers: Tensor) -> tuple[Array, Array]:
    """Return the cost of each cluster, and about how much more it would be without its centre."""
    labels = centers.new_empty(data.n_rows, dtype=torch.int32)
    margins = []
    labeller = new_labeller(data, len(centers), skips_far=False)
    labeller.set_rows(centers)
    for block in data.blocks:
        order, found = labeller.label(block, block.rows(), labels[block.span], centers.new_empty(1))
        # Positions that hold no row all write to one spare element.
        by_row = found.new_empty(block.span.stop - block.span.start + 1)
        margins.append(by_row.scatter_(0, order.long() + 1, found)[1:])
    distances = own_distances(data, centers, labels)
    leads = torch.cat(margins).double().clamp_min(0)
    errors = data.weigh(distances)
    # One far row must not round away all the others, and a centre that it needs stays anyway.
    utilities = data.weigh(leads * (leads + 2 * distances.sqrt())).minimum(errors.sum())
    return sum_by_label(errors, labels, len(centers)), sum_by_label(utilities, labels, len(centers))
