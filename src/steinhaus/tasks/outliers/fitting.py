"""Learn peer groups and a threshold from a table."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from steinhaus.base.errors import InputError, counted
from steinhaus.tables.prepare.notes import preparation_notes
from steinhaus.tables.prepare.preparation import Prepared
from steinhaus.tables.prepare.selection import ColumnChoice
from steinhaus.tables.store.table import Table
from steinhaus.tasks.outliers.evidence import Evidence, fit_inspection, resolutions
from steinhaus.tasks.outliers.grouping import find_centers, usual_count, usual_min_peers
from steinhaus.tasks.outliers.model import OutlierModel
from steinhaus.tasks.outliers.peers import Learner, Peers
from steinhaus.tasks.outliers.reasons import Habits

_LEAST_ROWS = 5
_FOLDS, _ENOUGH_ALARMS = 5, 50


@dataclass(frozen=True)
class Settings:
    is_trusted: bool  # the rows are known to be good
    rate: float
    k: int | None
    min_peers: int | None
    scale: str
    seed: int
    missing: list[str]


def fit_outliers(
    table: Table, choice: ColumnChoice, settings: Settings
) -> tuple[OutlierModel, Evidence, list[str]]:
    """The model, the table as it read it, and notes."""
    inspection = fit_inspection(table, choice, settings.scale, settings.is_trusted)
    evidence, is_trusted = inspection.apply(table), settings.is_trusted
    if len(evidence) < _LEAST_ROWS:
        raise InputError(
            f"{counted(len(evidence), 'usable row')} cannot show what is usual; "
            f"give at least {_LEAST_ROWS}"
        )
    min_peers = settings.min_peers or usual_min_peers(len(evidence), is_trusted)
    k = settings.k or usual_count(len(evidence), min_peers)
    learner = Learner(list(map(len, inspection.levels.values())), resolutions(inspection, table))

    def centers_of(rows: Evidence) -> np.ndarray:
        least = min_peers * len(rows) / len(evidence)
        return find_centers(rows.matrix, k, least, is_trusted, settings.seed)

    centers = centers_of(evidence)
    rate = f"{100 * settings.rate:g}%"
    if is_trusted:
        peers, is_ordinary = learner.from_trusted(centers, evidence), np.ones(len(evidence), bool)
        groups = peers.judge(evidence)[0]
        usual = _held_out(
            evidence, lambda own: learner.from_trusted(centers_of(own), own), settings
        )
        rank = math.ceil((len(usual) + 1) * (1 - settings.rate) - 1e-9)
        meaning = f"which {rate} of the known-good rows pass when held out"
    else:
        peers, is_ordinary = learner.from_suspect(centers, evidence)
        groups, scores = peers.judge(evidence)
        usual = scores[is_ordinary]
        rank = math.ceil(len(usual) * (1 - settings.rate) - 1e-9)
        meaning = f"which the clearly odd rows pass, and at most {rate} of the others"
    # Rounding must not raise an alarm where all rows are alike.
    threshold = max(float(np.sort(usual)[np.clip(rank, 1, len(usual)) - 1]), 1e-3)

    no_gaps = Prepared(evidence.matrix, np.ones(1, bool), {})
    notes = [
        *preparation_notes(choice, inspection.preparation, no_gaps),
        f"Found {counted(len(centers), 'peer group')} (-k) of at least "
        f"{counted(min_peers, 'row')} (--min-peers).",
        f"Outliers score above {threshold:.3g}, {meaning} (--rate).",
    ]
    if rank > len(usual):
        notes.append(
            f"Warning: {len(usual):,} training rows are too few for that rate; "
            f"expect one false alarm in {len(usual) + 1:,} rows."
        )
    habits = Habits.of(inspection, table, evidence, groups, len(centers), is_ordinary)
    return OutlierModel(inspection, peers, habits, threshold, settings.missing), evidence, notes


def _held_out(
    evidence: Evidence, learn: Callable[[Evidence], Peers], settings: Settings
) -> np.ndarray:
    """Scores by groups that have not seen the row, as new rows will get them.

    Vovk, "Cross-conformal predictors", Annals of Mathematics and Artificial Intelligence 74, 2015.
    """
    n_folds, scores = min(_FOLDS, len(evidence)), np.empty(0)
    folds = np.random.default_rng(settings.seed).permutation(len(evidence)) % n_folds
    for fold in range(n_folds):
        peers, unseen = learn(evidence.take(folds != fold)), evidence.take(folds == fold)
        scores = np.r_[scores, peers.judge(unseen)[1]]
        if len(scores) > max(10_000, _ENOUGH_ALARMS / settings.rate):
            break
    return scores
