"""How a table's segments compare with those of an earlier time."""

from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Literal

import numpy as np

from steinhaus.base.errors import counted
from steinhaus.tables.formatting import listed, shortened
from steinhaus.tables.track.drift import ColumnDrift

if TYPE_CHECKING:
    from steinhaus.tables.track.movements import Movements

Status = Literal["kept", "changed", "vanished", "new"]


@dataclass(frozen=True)
class SegmentChange:
    """What a refit made of one segment.

    Attributes
    ----------
    number : int
    status : {"kept", "changed", "vanished", "new"}
    overlap : float
        The rows that both models put into it, as a share of those that either does.
    detail : str
        What happened, unless it was kept.
    """

    number: int
    status: Status
    overlap: float
    detail: str = ""


@dataclass(frozen=True, repr=False, eq=False)
class Tracking:
    """A table beside the rows that its model was fitted to, and beside an earlier result.

    Attributes
    ----------
    then : ndarray or None
        Each segment's share of the model's training rows, by number, and last that of the noise.
        None if the model does not hold them.
    now : ndarray
        The same for this table.
    drift : list of ColumnDrift
        The model's columns, the most drifted first.
    changes : list of SegmentChange
        After a refit, one for each segment of either model.
    agreement : float or None
        After a refit, the share of the rows that get the same number from both models.
    movements : Movements or None
        Who stayed, moved, joined and left since the `previous` result.
    """

    then: np.ndarray | None
    now: np.ndarray
    drift: list[ColumnDrift] = field(default_factory=list)
    changes: list[SegmentChange] = field(default_factory=list)
    agreement: float | None = None
    movements: "Movements | None" = None

    @property
    def drifted(self) -> list[ColumnDrift]:
        return [column for column in self.drift if column.has_drifted]

    def drift_notes(self) -> list[str]:
        if not (drifted := self.drifted):
            return []
        columns = listed((f"{shortened(each.column)} ({each.change})" for each in drifted), 300)
        verb = "have" if drifted[1:] else "has"
        count = counted(len(drifted), "column")
        return [f"Warning: {count} {verb} drifted since the model was fitted: {columns}."]

    def summary(self) -> dict[str, object]:
        """Return what `--json` prints."""
        return {
            "shares_then": None if self.then is None else self.then[:-1].tolist(),
            "shares_now": self.now[:-1].tolist(),
            "drift": list(map(asdict, self.drift)),
            "changes": list(map(asdict, self.changes)),
            "agreement": self.agreement,
            "movements": self.movements and self.movements.summary(),
        }

    def __repr__(self) -> str:
        return f"Tracking(drifted={[each.column for each in self.drifted]}, {self.movements})"


def shares_of(sizes: np.ndarray | list[int]) -> np.ndarray:
    return np.asarray(np.divide(sizes, max(1, sum(sizes))))
