"""Time zones whose offset depends on the date, such as America/Los_Angeles or PT."""

import zoneinfo
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_SHORT_NAMES = {"pt": "America/Los_Angeles", "mt": "America/Denver"}
_SHORT_NAMES |= {"ct": "America/Chicago", "et": "America/New_York"}
_AREAS = "africa|america|antarctica|arctic|asia|atlantic|australia|etc|europe|indian|pacific|us"
#: The pattern of their names, in lower case.
REGION = "|".join([*_SHORT_NAMES, rf"(?:{_AREAS})/[\w/+-]+"])


@cache
def _full_names() -> dict[str, str]:
    return {name.lower(): name for name in zoneinfo.available_timezones()} | _SHORT_NAMES


def _regions(zones: pa.Array) -> list[str]:
    return [name for name in zones.unique().to_pylist() if "/" in name or name in _SHORT_NAMES]


def unknown_regions(zones: pa.Array) -> np.ndarray:
    """Return the rows whose zone is spelled like a region, but is none."""
    unknown = [name for name in _regions(zones) if name not in _full_names()]
    return np.flatnonzero(np.asarray(pc.is_in(zones, pa.array(unknown, pa.string()))))


def with_regional_offsets(offsets: np.ndarray, clock: np.ndarray, zones: pa.Array) -> np.ndarray:
    """Fill in the unknown offsets from UTC. An hour that occurs twice is taken as the first."""
    for name in (name for name in _regions(zones) if name in _full_names()):
        is_open = np.isnan(offsets) & (np.abs(clock) < 9.2e9)  # the years that pandas holds
        rows = np.asarray(pc.equal(zones, name)) & is_open
        local = pd.to_datetime(np.floor(clock[rows]), unit="s")
        moments = local.tz_localize(
            _full_names()[name], np.ones(len(local), bool), pd.Timedelta(hours=1)
        )
        offsets = offsets.copy()
        offsets[rows] = (local - moments.tz_convert(None)).total_seconds()
    return offsets
