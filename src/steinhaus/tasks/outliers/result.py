"""The result of `find_outliers`, with all that its report needs."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from steinhaus.base.errors import option
from steinhaus.base.public import public
from steinhaus.io.display import Reported
from steinhaus.tables.explain.naming import cluster_names
from steinhaus.tables.explain.profiles import ClusterRows, used_profiles
from steinhaus.tables.formatting import percent
from steinhaus.tables.prepare.column_choice import ColumnChoice
from steinhaus.tables.prepare.rows import Rows
from steinhaus.tables.privacy.rule import Privacy
from steinhaus.tables.store.table import Table
from steinhaus.tasks.outliers.evidence import EncodedRows
from steinhaus.tasks.outliers.model import OutlierModel, ScoredTable
from steinhaus.tasks.outliers.reasons import reasons, top_columns

_MANY = 3  # times the rate, above which the share of outliers gets a warning
_REMOTE = 3  # times the median distance between neighbouring groups
_SMALL = 0.1  # of the rows
_ALIKE = 3  # outliers of one group that deviate most in the same column


class PeerGroup(NamedTuple):
    number: int
    name: str
    peers: int  # the rows that it was learnt from
    rows: int  # the scored rows that belong to it
    outliers: int


@public
@dataclass(frozen=True, repr=False, eq=False)
class TableOutliers(ScoredTable, Reported):
    """The scores of a table's rows. A notebook displays it as the report.

    Attributes
    ----------
    scores : ndarray of shape (rows,)
        How far each row lies from its peers, in their standard deviations.
        NaN for a row with no usable value.
    outliers : ndarray of bool
        Marks the scores above `threshold`.
    reasons : list of str
        What makes each outlier unusual; empty for the other rows.
    ranking : ndarray
        The indices of the scored rows, the highest score first.
    groups : ndarray of shape (rows,)
        Each row's peer group, or -1.
    causes : dict
        By column, the number of outliers that deviate most in it.
    notes : list of str
        What was decided.
    model : OutlierModel
        Its `score` takes other tables. `steinhaus.save` writes it.
    """

    model: OutlierModel
    choice: ColumnChoice
    training: Table  # what the model was learnt from
    encoded: EncodedRows  # of that table
    rate: float
    privacy: Privacy

    def summary(self) -> dict[str, object]:
        return super().summary() | {
            "k": len(self.model.peers.centers),
            "rate": self.rate,
            "columns": self.model.columns,
            "left_out": self.choice.left_out,
            "warnings": self.cautions,
        }

    def report(self, is_page: bool = True) -> str:
        from steinhaus.tasks.outliers.report import outliers_report

        return outliers_report(self, is_page)

    @property
    def is_trained(self) -> bool:
        return self.training is not self.table

    @property
    def share(self) -> float:
        """The share of outliers among the scored rows."""
        return float(self.outliers.sum() / max(1, np.count_nonzero(self.groups >= 0)))

    def public_reasons(self, rows: list[int]) -> list[str]:
        """Return these outliers' reasons without the values that a report may not print."""
        model = self.model
        encoded = model.inspection.apply(self.table) if self.is_trained else self.encoded
        encoded = encoded.take(encoded.positions.searchsorted(rows))
        groups = self.groups[encoded.positions]
        top = top_columns(model.peers.deviations(encoded, groups))
        described = self.table, encoded, groups, top, not self.is_trained, self.privacy
        return reasons(model.inspection, model.habits, *described)

    @property
    def cautions(self) -> list[str]:
        return self._on_many_outliers() + self._on_remote_groups()

    def _on_remote_groups(self) -> list[str]:
        """Warn of small, remote groups, which may be outliers. Only the user can tell."""
        peers = self.model.peers
        if self.is_trained or len(peers.centers) < 3:
            return []
        distances = np.sort(cdist(peers.centers, peers.centers), axis=1)[:, 1]
        is_small = peers.sizes < _SMALL * peers.sizes.sum()
        is_remote = is_small & (distances > _REMOTE * np.median(distances))
        return [
            f"Peer group {group.number} ({group.name}) has only {group.rows:,} rows and lies far "
            f"from the others. To flag it as a whole, use {option('min_peers', group.rows + 1)}."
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
            f"{start} Long tails do that, and so does a small group that is normal: lower "
            f"{option('min_peers')}, or learn from known-good rows with {option('train')}."
        ]

    def varied(self, count: int) -> list[int]:
        """Return outliers as `worst` does, but with only a few of each kind while others remain."""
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
        preparation = self.model.inspection.preparation
        encoded = self.encoded
        k = len(self.model.peers.centers)
        labels = self.groups
        if self.is_trained:
            labels = np.full(len(self.training), -1)
            labels[encoded.positions] = self.model.peers.assign_and_score(encoded)[0]
        is_peer = (labels >= 0) & (self.is_trained or ~self.outliers)
        groups = ClusterRows(labels, is_peer.astype(float), k)
        sample = Rows(encoded.matrix, None, encoded.positions, preparation).sample(2_000, 0)
        names = cluster_names(used_profiles(self.training, preparation, groups), sample, groups)
        counts = (
            np.bincount(each + 1, minlength=k + 1)[1:].tolist()
            for each in (labels, self.groups, self.groups[self.outliers])
        )
        return list(map(PeerGroup, range(k), names, *counts))
