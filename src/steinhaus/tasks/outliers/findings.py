"""The scores with all that a report needs to explain them."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from steinhaus.tables.explain.naming import cluster_names
from steinhaus.tables.explain.profiles import ClusterRows, used_profiles
from steinhaus.tables.prepare.rows import Rows
from steinhaus.tables.prepare.selection import ColumnChoice
from steinhaus.tables.store.table import Column, Table
from steinhaus.tables.wording import percent
from steinhaus.tasks.outliers.evidence import Evidence
from steinhaus.tasks.outliers.model import OutlierModel, ScoredTable

_MANY = 3  # times the rate
_REMOTE, _SMALL = 3, 0.1  # times the usual gap between neighbouring groups; a share of the rows
_ALIKE = 3  # outliers of one group that are oddest in the same column


class PeerGroup(NamedTuple):
    number: int
    name: str
    peers: int  # the rows that it was learnt from
    rows: int  # the scored rows that it judges
    outliers: int


@dataclass(frozen=True, repr=False, eq=False)
class Findings(ScoredTable):
    """The fields are described at `TableOutliers`."""

    model: OutlierModel
    choice: ColumnChoice
    known: Table  # what the model was learnt from
    evidence: Evidence  # of that table
    rate: float

    @property
    def is_trained(self) -> bool:
        return self.known is not self.table

    @property
    def share(self) -> float:
        """Of outliers among the scored rows."""
        return float(self.outliers.sum() / max(1, np.count_nonzero(self.groups >= 0)))

    @property
    def identifier(self) -> Column | None:
        """The first column that seems to name the rows."""
        naming = ("identifier", "running number", "text")
        names = [name for name, why in self.choice.left_out.items() if why in naming]
        return next((self.table[name] for name in names if self.table.has(name)), None)

    @property
    def cautions(self) -> list[str]:
        return self._on_many_outliers() + self._on_remote_groups()

    def _on_remote_groups(self) -> list[str]:
        """Outliers may be numerous enough to count as peers. Only the user can tell."""
        peers = self.model.peers
        if self.is_trained or len(peers.centers) < 3:
            return []
        gaps = np.sort(cdist(peers.centers, peers.centers), axis=1)[:, 1]
        is_remote = (gaps > _REMOTE * np.median(gaps)) & (peers.sizes < _SMALL * peers.sizes.sum())
        return [
            f"Peer group {group.number} ({group.name}) has only {group.rows:,} rows and lies far "
            f"from the others. If it is suspect as a whole, use --min-peers {group.rows + 1}."
            for group in (self.peer_groups[at] for at in np.flatnonzero(is_remote))
        ]

    def _on_many_outliers(self) -> list[str]:
        if self.share <= _MANY * self.rate or self.outliers.sum() < 10:
            return []
        start = (
            f"{percent(self.share)} of the rows are outliers, far more than false alarms explain."
        )
        if self.is_trained:
            return [
                f"{start} If that is a surprise, check that both tables have the same units and "
                "columns, and that the training rows cover all that is normal."
            ]
        return [
            f"{start} Long tails do that, and so does a small group that is in order: "
            "lower --min-peers, or learn from known-good rows with --train."
        ]

    def varied(self, count: int) -> list[int]:
        """Like `worst`, but a flood of alike outliers leaves room for the other kinds."""
        outliers = self.worst(len(self.table))
        seen: Counter[tuple[int, str]] = Counter()
        is_repeat = []
        for at in outliers:
            kind = self.groups[at], re.split(" is |; ", self.reasons[at], maxsplit=1)[0]
            seen[kind] += 1
            is_repeat.append(seen[kind] > _ALIKE)
        return [outliers[rank] for rank in np.sort(np.argsort(is_repeat, kind="stable")[:count])]

    @cached_property
    def peer_groups(self) -> list[PeerGroup]:
        preparation, evidence = self.model.inspection.preparation, self.evidence
        k, labels = len(self.model.peers.centers), np.full(len(self.known), -1)
        labels[evidence.places] = (
            self.model.peers.judge(evidence)[0] if self.is_trained else self.groups[evidence.places]
        )
        is_peer = (labels >= 0) & (self.is_trained or ~self.outliers)
        groups = ClusterRows(labels, is_peer.astype(float), k)
        sample = Rows(evidence.matrix, None, evidence.places, preparation).sample(2_000, 0)
        names = cluster_names(used_profiles(self.known, preparation, groups), sample, groups)
        counts = (
            np.bincount(own + 1, minlength=k + 1)[1:].tolist()
            for own in (labels, self.groups, self.groups[self.outliers])
        )
        return list(map(PeerGroup, range(k), names, *counts))
