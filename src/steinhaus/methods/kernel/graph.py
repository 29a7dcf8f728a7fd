"""The graph of nearest neighbours, which shows shapes whatever the kernel's width is.

Shi and Malik, "Normalized cuts and image segmentation", IEEE TPAMI 22, 2000.
"""

import numpy as np
import scipy.sparse
from scipy.sparse.linalg import splu

from steinhaus.base.arrays import Array

_NEIGHBORS = 10
_SHIFT = 1e-6  # makes the Laplacian invertible
_SPARE_VECTORS = 4  # with which the wanted ones converge sooner
_ROUNDS = 12


class NeighborGraph:
    """Links from each row to its nearest few, given the rows' distances."""

    def __init__(self, distances: Array) -> None:
        n_rows = len(distances)
        # A row is its own nearest. Fewer links leave the shapes in a small table apart.
        count = min(_NEIGHBORS, n_rows // 20 + 2, n_rows - 1) + 1
        ends = np.argpartition(distances, count - 1, axis=1)[:, :count]
        self._starts, self._ends = np.arange(n_rows).repeat(count), ends.ravel()
        #: The typical distance to the farthest of a row's neighbours.
        self.reach = float(np.median(np.take_along_axis(distances, ends, 1).max(axis=1)))

    def cut(self, labels: Array, count: int) -> float:
        """Return the sum over the clusters of the share of their links that leave them."""
        own = labels[self._starts]
        links = np.bincount(own, minlength=count)
        inside = np.bincount(own, own == labels[self._ends], count)
        return float(count - (inside / np.maximum(links, 1)).sum())

    def merged(self, labels: Array, n_pieces: int, count: int) -> Array:
        """Join pieces into `count` clusters, each time the two that lower the cut most."""
        links = np.zeros((n_pieces, n_pieces))
        np.add.at(links, (labels[self._starts], labels[self._ends]), 1)
        for size in range(n_pieces, count, -1):
            inside, total = links.diagonal(), links.sum(axis=1) + 1e-9
            together = (inside + inside[:, None] + links + links.T) / (total + total[:, None])
            gains = together - inside / total - (inside / total)[:, None]
            gains[np.tril_indices(size)] = -np.inf
            kept, gone = divmod(int(gains.argmax()), size)
            links[kept] += links[gone]
            links[:, kept] += links[:, gone]
            links = np.delete(np.delete(links, gone, 0), gone, 1)
            labels = np.where(labels == gone, kept, labels - (labels > gone))
        return labels

    def eigenvectors(self, count: int, rng: np.random.Generator) -> Array:
        """Return the Laplacian's lowest eigenvectors, as columns.

        Inverse iteration on a block finds a repeated eigenvalue in full, as separate parts give.
        """
        size = self._starts[-1] + 1
        entries = np.ones(len(self._ends)), (self._starts, self._ends)
        links = scipy.sparse.csr_array(entries, shape=(size, size))
        links = links + links.T
        scaling = scipy.sparse.diags_array(links.sum(axis=1) ** -0.5)
        laplacian = (1 + _SHIFT) * scipy.sparse.eye_array(size) - scaling @ links @ scaling
        factors = splu(laplacian.tocsc(), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
        block = rng.normal(size=(size, min(count + _SPARE_VECTORS, size)))
        for _ in range(_ROUNDS):
            block = np.linalg.qr(factors.solve(block))[0]
        return np.asarray(block @ np.linalg.eigh(block.T @ (laplacian @ block))[1][:, :count])
