"""Learn peer groups and a threshold from a table."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from steinhaus.base.errors import InputError, counted, option
from steinhaus.tables.prepare.column_choice import ColumnChoice
from steinhaus.tables.prepare.notes import preparation_notes
from steinhaus.tables.prepare.preparation import Prepared
from steinhaus.tables.privacy.rule import Privacy
from steinhaus.tables.store.table import Table
from steinhaus.tasks.outliers.evidence import (
    EncodedRows,
    fit_inspection,
    resolutions,
    single_shares,
)
from steinhaus.tasks.outliers.grouping import default_k, default_min_peers, find_centers
from steinhaus.tasks.outliers.model import OutlierModel
from steinhaus.tasks.outliers.peers import PeerLearner, Peers
from steinhaus.tasks.outliers.reasons import Habits

_LEAST_ROWS = 5
_FOLDS = 5
_ENOUGH_ALARMS = 50  # false alarms among the held-out rows, to estimate the threshold


@dataclass(frozen=True)
class OutlierSettings:
    is_trusted: bool  # the rows are known to be good
    rate: float
    k: int | None
    min_peers: int | None
    scale: str
    seed: int
    missing: list[str]


def fit_outliers(
    table: Table, choice: ColumnChoice, settings: OutlierSettings, privacy: Privacy
) -> tuple[OutlierModel, EncodedRows, list[str]]:
    """Return the model, the table's encoded rows, and notes."""
    is_trusted = settings.is_trusted
    inspection = fit_inspection(table, choice, settings.scale, is_trusted, privacy)
    encoded = inspection.apply(table)
    if len(encoded) < _LEAST_ROWS:
        raise InputError(
            f"{counted(len(encoded), 'usable row')} cannot show what is usual; "
            f"give at least {_LEAST_ROWS}"
        )
    min_peers = settings.min_peers or default_min_peers(len(encoded), is_trusted)
    k = settings.k or default_k(len(encoded), min_peers)
    learner = PeerLearner(
        list(map(len, inspection.levels.values())),
        single_shares(inspection, table),
        resolutions(inspection, table),
        min_peers / len(encoded),
    )

    def centers_of(rows: EncodedRows) -> np.ndarray:
        least = min_peers * len(rows) / len(encoded)
        return find_centers(rows.matrix, k, least, is_trusted, settings.seed)

    centers = centers_of(encoded)
    rate = f"{100 * settings.rate:g}%"
    if is_trusted:
        peers = learner.from_trusted(centers, encoded)
        is_ordinary = np.ones(len(encoded), bool)
        groups = peers.assign_and_score(encoded)[0]
        usual = _held_out(
            encoded, lambda rows: learner.from_trusted(centers_of(rows), rows), settings
        )
        rank = math.ceil((len(usual) + 1) * (1 - settings.rate) - 1e-9)
        meaning = f"which {rate} of the known-good rows exceed when held out"
    else:
        peers, is_ordinary = learner.from_contaminated(centers, encoded)
        groups, scores = peers.assign_and_score(encoded)
        usual = scores[is_ordinary]
        rank = math.ceil(len(usual) * (1 - settings.rate) - 1e-9)
        meaning = f"which the clear outliers exceed, and at most {rate} of the others"
    # Rounding must not raise an alarm where all rows are alike.
    threshold = max(float(np.sort(usual)[np.clip(rank, 1, len(usual)) - 1]), 1e-3)

    without_missing = Prepared(encoded.matrix, np.ones(1, bool), {})
    notes = [
        *preparation_notes(choice, inspection.preparation, without_missing),
        *privacy.warnings(table, choice.encoded),
        f"Found {counted(len(centers), 'peer group')} ({option('k')}) of at least "
        f"{counted(min_peers, 'row')} ({option('min_peers')}).",
        f"Outliers score above {threshold:.3g}, {meaning} ({option('rate')}).",
    ]
    if rank > len(usual):
        notes.append(
            f"Warning: {len(usual):,} training rows are too few for that rate; "
            f"expect one false alarm in {len(usual) + 1:,} rows."
        )
    habits = Habits.of(inspection, table, encoded, groups, len(centers), is_ordinary)
    return OutlierModel(inspection, peers, habits, threshold, settings.missing), encoded, notes


def _held_out(
    encoded: EncodedRows, learn: Callable[[EncodedRows], Peers], settings: OutlierSettings
) -> np.ndarray:
    """Score each row by groups that were learnt without it, as new rows will be scored.

    Vovk, "Cross-conformal predictors", Annals of Mathematics and Artificial Intelligence 74, 2015.
    """
    n_folds = min(_FOLDS, len(encoded))
    scores = np.empty(0)
    folds = np.random.default_rng(settings.seed).permutation(len(encoded)) % n_folds
    for fold in range(n_folds):
        peers = learn(encoded.take(folds != fold))
        scores = np.r_[scores, peers.assign_and_score(encoded.take(folds == fold))[1]]
        if len(scores) > max(10_000, _ENOUGH_ALARMS / settings.rate):
            break
    return scores
