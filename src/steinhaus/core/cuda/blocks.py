"""Runs of rows: kept on the card with their codes while there is room, else sent on each pass."""

from dataclasses import dataclass

import torch

from steinhaus.base.errors import InputError
from steinhaus.core.cuda.anchoring import Anchored, code_width
from steinhaus.core.cuda.kernels.few_columns import MOST_COLUMNS
from steinhaus.core.cuda.kernels.jit import SPAN

# The rest is for centres, sums, contenders and the temporaries of PyTorch.
_SHARE_FOR_ROWS = 0.6
# Labels, distances and the like, for all rows; and queues and bounds, for those of a kept block.
_BYTES_PER_ROW, _BYTES_PER_KEPT_ROW = 64, 48
_BLOCKS_PER_CARD = 16
_LARGEST_BLOCK = 2**30


@dataclass
class CudaBlock:
    span: slice
    source: torch.Tensor  # on the host or on the card
    card: torch.device
    is_kept: bool
    anchored: Anchored | None = None  # the last encoding, if the block is kept

    def rows(self) -> torch.Tensor:
        """The rows, on the card."""
        if self.source.device == self.card:
            return self.source
        if not self.is_kept:
            # Pinning overlaps the card's work on the last block, and the copy waits for that work.
            return self.source.pin_memory().to(self.card)
        self.source = self.source.to(self.card)
        return self.source


def split_rows(rows: torch.Tensor, card: torch.device, free: int) -> list[CudaBlock]:
    """One block if all fits. Borders are multiples of SPAN, and so change no sum."""
    n_rows, n_columns = rows.shape
    row_bytes = n_columns * rows.element_size()
    room = _SHARE_FOR_ROWS * free - _BYTES_PER_ROW * n_rows
    if _BYTES_PER_ROW * n_rows > free:
        raise InputError(
            f"The labels and distances of {n_rows:,} rows need {_BYTES_PER_ROW * n_rows / 1e9:.3g} "
            f'GB on the GPU, which has {free / 1e9:.3g} GB free. Free some, or use device="cpu".'
        )
    code_bytes = 2 * code_width(n_columns) * (n_columns > MOST_COLUMNS)
    kept_bytes = code_bytes + _BYTES_PER_KEPT_ROW + row_bytes * (rows.device != card)
    size = n_rows
    if n_rows * kept_bytes > room:
        size = min(free // _BLOCKS_PER_CARD, _LARGEST_BLOCK) // (kept_bytes + row_bytes)
        size = max(size // SPAN.value, 1) * SPAN.value
    spans = [slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]
    return [CudaBlock(span, rows[span], card, span.stop * kept_bytes <= room) for span in spans]
