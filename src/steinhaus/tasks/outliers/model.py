"""All that is needed to score a table."""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from steinhaus.base.arrays import MAX_MAGNITUDE
from steinhaus.base.errors import InputError, counted, option, quoted
from steinhaus.io.model_checks import are_within, require, require_array
from steinhaus.tables.formatting import listed
from steinhaus.tables.read.reader import TableSource, read_table
from steinhaus.tables.store.table import ReadOptions, Table, unique_names
from steinhaus.tasks.outliers.evidence import EncodedRows, Inspection
from steinhaus.tasks.outliers.peers import Peers
from steinhaus.tasks.outliers.reasons import Habits, reasons, top_columns

ADDED = ["score", "outlier", "reason"]
_LARGEST = 1e50  # of the stored values, as a score divides one by another and squares that


@dataclass(frozen=True, repr=False, eq=False)
class ScoredTable:
    """A table with each row's score. The attributes are described at `TableOutliers`."""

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
        """Return the indices of at most `count` outliers, the highest score first."""
        return self.ranking[: min(count, self.outliers.sum())].tolist()

    def summary(self) -> dict[str, object]:
        """Return what `--json` prints."""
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
        """Return the table's cells as they were, plus `score`, `outlier` and `reason`."""
        flags = pa.array(self.outliers.astype(np.int8), mask=self.groups < 0)
        added = self.scores.round(6), flags, pa.array(self.reasons, pa.string())
        cells = [column.cells for column in self.table.columns]
        cells += [pa.chunked_array([values]) for values in added]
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

    def label(self, table: Table, learnt: EncodedRows | None = None) -> ScoredTable:
        """Score a table. `learnt` holds its encoded rows, if the model was learnt from it."""
        if absent := [name for name in self.columns if not table.has(name)]:
            raise InputError(
                f"the table lacks the training table's {counted(len(absent), 'column')} "
                f"{listed(map(quoted, absent))}; rename its columns, "
                f"or train with {option('ignore')}"
            )
        preparation = self.inspection.preparation
        if learnt is None:
            preparation.check_filled(table)
        encoded = self.inspection.apply(table) if learnt is None else learnt
        groups = np.full(len(table), -1)
        scores = np.full(len(table), np.nan)
        groups[encoded.positions], scores[encoded.positions] = self.peers.assign_and_score(encoded)

        flagged = encoded.take(scores[encoded.positions] > self.threshold)
        peers = groups[flagged.positions]
        texts = np.full(len(table), "", object)
        top = top_columns(self.peers.deviations(flagged, peers))
        texts[flagged.positions] = reasons(
            self.inspection, self.habits, table, flagged, peers, top, learnt is not None
        )
        names = [*self.inspection.scored_columns, "(a small peer group)"]
        causes = {names[at]: count for at, count in Counter(top[:, 0].tolist()).most_common()}
        code_notes = preparation.code_notes(table) if learnt is None else []
        notes = table.notes + code_notes + self._notes(table, encoded)
        return ScoredTable(table, scores, self.threshold, texts.tolist(), groups, causes, notes)

    def _notes(self, table: Table, encoded: EncodedRows) -> list[str]:
        notes = []
        if missing := int(np.isnan(encoded.numbers).sum() + (encoded.codes < 0).sum()):
            notes.append(f"{counted(missing, 'empty cell')} did not count towards the scores.")
        if unusable := len(table) - len(encoded):
            notes.append(f"No score for {counted(unusable, 'row')} of totals or without values.")
        if (names := unique_names([*table.names, *ADDED])[-3:]) != ADDED:
            notes.append(f"To keep the table's own, the new columns are {listed(names)}.")
        return notes

    def _check_stored(self) -> None:
        peers, habits = self.peers, self.habits
        k, width = len(peers.centers), len(self.inspection.measures)
        require(k, "centers is empty")
        is_complete = sorted(self.inspection.scored_columns) == sorted(self.columns) != []
        require(is_complete, "the scored columns differ from the prepared ones, or there are none")
        require(math.isfinite(self.threshold), "threshold is not finite")
        arrays = [
            ("centers", peers.centers, (k, len(self.inspection.preparation.names))),
            ("means", peers.means, (k, width)),
            ("spreads", peers.spreads, (k, width)),
            ("sizes", peers.sizes, (k,)),
            ("tails", peers.tails, (width,)),
        ]
        shapes = [(k, len(levels) + 1) for levels in self.inspection.levels.values()]
        require(all(size < 2**15 for _, size in shapes), "a column has too many levels")
        for name, found in ("rarities", peers.rarities), ("holders", habits.holders):
            message = f"{name} has {len(found)} arrays, expected {len(shapes)}"
            require(len(found) == len(shapes), message)
            arrays += [(name, array, shape) for array, shape in zip(found, shapes, strict=True)]
        if peers.modes is not None:
            require_array(peers.modes, (width, 3), "modes")
            mode, middle, spread = peers.modes.T
            arrays += [("modes", np.c_[np.nan_to_num(mode), middle], (width, 2))]
            arrays += [("spreads", spread, (width,))]
            arrays += [("mode_rarities", np.asarray(peers.mode_rarities), (k, width, 2))]
        for name, array, shape in arrays:
            require_array(array, shape, name)
            require(are_within([array], _LARGEST), f"{name} has NaN or values beyond {_LARGEST}")
            if name in ("spreads", "sizes", "tails"):
                require((array >= 0.5 / _LARGEST).all(), f"{name} has values that are too small")
            elif name == "holders":
                require(array.dtype.kind == "i" and (array >= 0).all(), "holders must hold counts")
        require_array(habits.ranges, (k, width, 2), "ranges")
        lows, highs = habits.ranges[~np.isnan(habits.ranges[..., 0])].T
        require(are_within([lows, highs], MAX_MAGNITUDE), "ranges has values that are too large")
        require((lows <= highs).all(), "ranges has a range that ends before it starts")

    def __repr__(self) -> str:
        return f"OutlierModel(groups={len(self.peers.centers)}, columns={self.columns})"
