"""When in the day and in the week each ID is active."""

import numpy as np

from steinhaus.base.errors import option
from steinhaus.tables.read.times import DAY
from steinhaus.tasks.rollup.log import EventLog

PARTS_OF_DAY = ("night", "morning", "afternoon", "evening")  # six hours each, from midnight
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_FIRST_WEEKDAY = 3  # 1970 began on a Thursday


def time_shares(log: EventLog, clock: np.ndarray) -> tuple[dict[str, np.ndarray], list[str]]:
    """Return shares of each ID's events, as counts would only repeat the frequency."""
    is_dated = ~np.isnan(clock)
    days, seconds = np.divmod(clock[is_dated], DAY)

    def shares(names: tuple[str, ...], slots: np.ndarray) -> dict[str, np.ndarray]:
        cells = log.owners[is_dated] * len(names) + slots.astype(np.int64)
        counts = np.bincount(cells, minlength=len(log.ids) * len(names)).reshape(-1, len(names))
        totals = counts.sum(axis=1)
        found = np.round(counts.T / np.where(totals > 0, totals, np.nan), 6)
        return dict(zip(names, found, strict=True))

    weekdays = shares(WEEKDAYS, (days + _FIRST_WEEKDAY) % 7)
    if not seconds.any():
        return weekdays, [
            f"The dates have no time of day, so {option('hours')} adds only weekdays."
        ]
    return shares(PARTS_OF_DAY, np.minimum(seconds // (DAY / 4), 3)) | weekdays, []
