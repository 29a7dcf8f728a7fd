"""All that is needed to score a table."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from steinhaus.base.errors import InputError, counted, quoted
from steinhaus.tables.read.reader import TableSource, read_table
from steinhaus.tables.store.table import ReadOptions, Table, unique_names
from steinhaus.tables.wording import listed
from steinhaus.tasks.outliers.evidence import Evidence, Inspection
from steinhaus.tasks.outliers.peers import Peers
from steinhaus.tasks.outliers.reasons import Habits, blame, reasons

ADDED = ["score", "outlier", "reason"]


@dataclass(frozen=True, repr=False, eq=False)
class ScoredTable:
    """A table with each row's score.

    Attributes
    ----------
    scores : ndarray of shape (rows,)
        How far each row lies from its peers, in their spreads. NaN for a row with no usable value.
    outliers : ndarray of bool
        Marks the scores above `threshold`.
    reasons : list of str
        What makes each outlier odd; empty for the other rows.
    groups : ndarray of shape (rows,)
        Each row's peer group, or -1.
    causes : dict
        By column, the number of outliers that are oddest in it.
    ranking : ndarray
        The places of the scored rows, the oddest first.
    notes : list of str
        What was decided.
    """

    table: Table
    scores: np.ndarray
    threshold: float
    reasons: list[str]
    groups: np.ndarray
    causes: dict[str, int]
    notes: list[str]

    @property
    def outliers(self) -> np.ndarray:
        return self.scores > self.threshold

    @property
    def ranking(self) -> np.ndarray:
        return np.argsort(-self.scores, kind="stable")[: np.count_nonzero(self.groups >= 0)]

    def worst(self, count: int) -> list[int]:
        """The places of so many outliers, the oddest first."""
        return self.ranking[: min(count, self.outliers.sum())].tolist()

    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        rows = self.table.row_numbers
        return {
            "rows": len(self.table),
            "outliers": int(self.outliers.sum()),
            "threshold": self.threshold,
            "top": [
                {"row": int(rows[at]), "score": self.scores[at], "reason": self.reasons[at]}
                for at in self.worst(10)
            ],
            "causes": self.causes,
            "notes": self.notes,
        }

    def cells(self) -> dict[str, pa.ChunkedArray]:
        """The table's cells as they were, plus `score`, `outlier` and `reason`."""
        flags = pa.array(self.outliers.astype(np.int8), mask=self.groups < 0)
        added = self.scores.round(6), flags, pa.array(self.reasons, pa.string())
        cells = [column.cells for column in self.table.columns]
        cells += [pa.chunked_array([own]) for own in added]
        return dict(zip(unique_names([*self.table.names, *ADDED]), cells, strict=True))

    def __repr__(self) -> str:
        return f"{type(self).__name__}(rows={len(self.table)}, outliers={self.outliers.sum()})"


@dataclass(frozen=True, repr=False, eq=False)
class OutlierModel:
    """Peer groups, what is usual in each, and the score beyond which a row is an outlier."""

    inspection: Inspection
    peers: Peers
    habits: Habits
    threshold: float
    missing: list[str]

    @property
    def columns(self) -> list[str]:
        return self.inspection.preparation.columns

    def score(self, table: TableSource) -> ScoredTable:
        """Score the rows of a file or frame, whose columns are matched by name."""
        return self.label(read_table(table, ReadOptions(missing=self.missing)))

    def label(self, table: Table, own: Evidence | None = None) -> ScoredTable:
        """`own` is the table's evidence, if the model was learnt from it."""
        if absent := [name for name in self.columns if not table.has(name)]:
            raise InputError(
                f"the table lacks the training table's {counted(len(absent), 'column')} "
                f"{listed(map(quoted, absent))}; rename its own, or train with --ignore"
            )
        evidence = self.inspection.apply(table) if own is None else own
        groups, scores = np.full(len(table), -1), np.full(len(table), np.nan)
        groups[evidence.places], scores[evidence.places] = self.peers.judge(evidence)

        odd = evidence.take(scores[evidence.places] > self.threshold)
        peers, texts = groups[odd.places], np.full(len(table), "", object)
        blamed = blame(self.peers.deviations(odd, peers))
        texts[odd.places] = reasons(
            self.inspection, self.habits, table, odd, peers, blamed, own is not None
        )
        judged = [*self.inspection.judged, "(a small peer group)"]
        causes = {judged[at]: count for at, count in Counter(blamed[:, 0].tolist()).most_common()}
        notes = table.notes + self._notes(table, evidence)
        return ScoredTable(table, scores, self.threshold, texts.tolist(), groups, causes, notes)

    def _notes(self, table: Table, evidence: Evidence) -> list[str]:
        notes = []
        if gaps := int(np.isnan(evidence.numbers).sum() + (evidence.codes < 0).sum()):
            notes.append(f"{counted(gaps, 'empty cell')} had no say in the scores.")
        if unusable := len(table) - len(evidence):
            notes.append(f"No score for {counted(unusable, 'row')} of totals or without values.")
        if (names := unique_names([*table.names, *ADDED])[-3:]) != ADDED:
            notes.append(f"To keep the table's own, the new columns are {listed(names)}.")
        return notes

    def __repr__(self) -> str:
        return f"OutlierModel(groups={len(self.peers.centers)}, columns={self.columns})"
