"""An earlier model's preparation, method, centres and numbers, applied to a new table."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist

from steinhaus.base.arrays import PathLike
from steinhaus.base.errors import InputError, option, quoted
from steinhaus.io.model_file import load
from steinhaus.tables import options as shared
from steinhaus.tables.fit.fitting import find_centers, fit_rows, without_training_rows
from steinhaus.tables.fit.methods import METHODS, Method, find_method, parameters_of
from steinhaus.tables.fit.model import Assignment, TableModel
from steinhaus.tables.fit.segments import Segmented
from steinhaus.tables.formatting import listed, percent
from steinhaus.tables.prepare.column_choice import ColumnChoice, reason_to_leave_out, resolve_names
from steinhaus.tables.prepare.notes import missing_value_notes
from steinhaus.tables.prepare.ordered import with_ordered_answers
from steinhaus.tables.prepare.outcomes import Target, read_targets
from steinhaus.tables.prepare.preparation import CategoryFeature
from steinhaus.tables.prepare.rows import LoadedRows, PreparedTable, read_weights
from steinhaus.tables.store import spans
from steinhaus.tables.store.table import Table
from steinhaus.tables.track.matching import Matching
from steinhaus.tables.track.tracking import SegmentChange, Tracking
from steinhaus.tasks.cluster.clustering import Job, TableClusters, summarize

_FIXED = "columns", "encode", "order", "column_weight"
_START_ROWS, _CANDIDATES = 5_000, 50


def load_like(like: TableModel | TableClusters | PathLike) -> TableModel:
    model = load(like) if isinstance(like, str | os.PathLike) else getattr(like, "model", like)
    if not isinstance(model, TableModel) or model.method not in METHODS:
        raise InputError(
            f"{option('like')} takes the model of a table's clusters, not a "
            f"{type(model).__name__}; give the output folder of an earlier run on a table"
        )
    return model


def method_like(
    model: TableModel, name: str, metric: str | None, params: Mapping[str, object] | None
) -> Method:
    """Return the model's method with its parameters, of which `params` may change some."""
    if find_method(name).name not in ("kmeans", model.method) or metric not in (None, model.metric):
        raise InputError(
            f"{option('like')} keeps the model's method, {model.method}; "
            f"leave out {option('method')} and {option('metric')}"
        )
    # Given its k, X-means is k-means.
    if model.method == "xmeans":
        return find_method("kmeans", None, params)
    return find_method(model.method, None, parameters_of(model.estimator) | dict(params or {}))


def check_like(options: shared.TableOptions, focus: bool, ks: list[int] | None) -> None:
    given = [name for name in _FIXED if options.get(name)] + ["focus"] * focus
    given += ["scale"] * (options.get("scale", "auto") != "auto")
    if given:
        raise InputError(
            f"{option('like')} keeps the model's columns and preparation; "
            f"leave out {listed(map(option, given))}"
        )
    if ks and len(ks) > 1:
        raise InputError(f"with {option('like')}, {option('k')} takes one number; or leave it out")


def with_other_answers(model: TableModel, table: Table) -> Table:
    """Turn ordered answers into numbers, except in the model's columns, which have their scales."""
    own = {table[name].name for name in model.columns if table.has(name)}
    return with_ordered_answers(table, None, own)


def targets_like(model: Segmented, table: Table) -> tuple[list[Target], list[str]]:
    """Read those of the model's targets that the table has, and note the others."""
    targets, notes = [], []
    for outcome in model.outcomes:
        column = table[outcome.column] if table.has(outcome.column) else None
        if column is None or column.kind == "empty":
            notes.append(f"The table lacks the model's target {outcome.column}.")
            continue
        try:
            targets += read_targets(table, outcome.name)
        except InputError as error:
            notes.append(f"Warning: the model's target {outcome.name} is left out, as {error}.")
    return targets, notes


def prepare_like(
    model: TableModel, table: Table, options: shared.TableOptions, targets: Sequence[Target]
) -> tuple[PreparedTable, Assignment]:
    """Prepare a table as the model's was, and return it with the model's own clusters."""
    found = model.assign(table)
    if not len(found.rows):
        raise InputError("no row has a value in any of the model's columns")
    features = {table[feature.column].name: feature for feature in model.preparation.features}
    reserved = dict.fromkeys(resolve_names(table, options.get("ignore") or ()), "ignored")
    reserved |= {target.column: "target" for target in targets}
    if weights := options.get("weights") or model.weights:
        if not options.get("weights") and not table.has(weights):
            raise InputError(
                f"the model's rows were weighted by {quoted(weights)}, which the table lacks; "
                f"add it, or name another column with {option('weights')}"
            )
        reserved[table[weights].name] = "weights"
    if clash := next((name for name in reserved if name in features), None):
        raise InputError(f"column {quoted(clash)} is one of the model's, so it must take part")
    choice = ColumnChoice(
        [name for name in table.names if name in features],
        [name for name, feature in features.items() if isinstance(feature, CategoryFeature)],
        {
            c.name: reserved.get(c.name) or reason_to_leave_out(c, table) or "not chosen"
            for c in table.columns
            if c.name not in features
        },
    )
    rows = found.rows
    if (by_row := read_weights(table, weights)) is not None:
        rows = replace(rows, weights=spans.recorded(np.compress, found.prepared.usable, by_row))
    notes = [*table.notes, f"Prepared the model's columns as before: {listed(model.columns)}."]
    notes += [f"Rows are weighted by: {weights}."] * bool(weights)
    notes += model.preparation.code_notes(table)
    notes += missing_value_notes(model.preparation, found.prepared)
    return PreparedTable(table, choice, rows, found.prepared.missing, notes), found


def refit_table(
    earlier: TableModel,
    old: Assignment,
    prepared: PreparedTable,
    ks: list[int] | None,
    job: Job,
    progress: Callable[[str], object],
) -> TableClusters:
    """Cluster from the earlier model's centres, and keep the numbers and names of its segments."""
    rows, method = prepared.rows, job.method
    # A merged segment keeps its several centres, unless the fit gives them to other segments.
    wanted = ks[0] if ks else None
    k = len(earlier.centers) + (wanted - len(earlier.numbers) if wanted else 0)
    rows.check_count(k)
    while True:
        start = _start(earlier, rows.sample(_START_ROWS, job.seed), method, k, job.seed)
        started = replace(method, parameters={**method.parameters, **start})
        estimator, _, _, notes = fit_rows(
            rows, started, [k], job.seed, progress, job.backend, prepared.table
        )
        centers = find_centers(estimator, rows)
        matching = Matching(earlier, old, estimator.labels_, centers, wanted or 0)
        if wanted is None or k == wanted or len({*matching.segment_of}) <= wanted:
            break
        k -= 1
    # Neither the test of stability nor the model file is bound to this start.
    usual = method.build([k], job.seed, len(rows) * rows.matrix.shape[1]).get_params()
    estimator.set_params(**{name: usual[name] for name in start})

    progress("Summarising")
    model = replace(
        earlier,
        method=method.name,
        estimator=without_training_rows(estimator),
        centers=matching.centers,
        names=[""] * matching.n_numbers,
        missing=job.missing,
        weights=job.weights,
        segment_of=matching.segment_of.tolist(),
    )
    result = summarize(prepared, model, estimator, job, notes)
    tracking = earlier.compare(result, rows)
    changes = [_with_advice(each, earlier, result.names) for each in matching.changes(tracking)]
    tracking = replace(tracking, changes=changes, agreement=matching.agreement)
    names = list(earlier.names)
    for number, name in list(enumerate(result.names))[len(names) :]:
        names.append(f"{name} ({number})" if name in names else name)
    how = "from its centres" if start else f"from scratch, as {method.title} takes no start"
    notes = [*result.notes, *_refit_notes(how, tracking), *tracking.drift_notes()]
    if earlier.baseline is None:
        notes.append("The earlier model, of version 0.2.0, holds no shares or distributions.")
    reason = "" if ks else f"k={result.k} follows from the earlier model."
    model = replace(result.model, names=names)
    return replace(result, model=model, names=names, notes=notes, tracking=tracking, reason=reason)


def _start(
    earlier: TableModel, sample: LoadedRows, method: Method, k: int, seed: int
) -> dict[str, object]:
    """Return the parameters with which the method starts from the earlier centres, if it can."""
    known = method.known_parameters
    if method.name in ("bisecting", "kmedoids") or not {"init", "means_init"} & {*known}:
        return {}
    centers = _resized(earlier.centers, sample.matrix, k, seed)
    if "init" in known:
        return {"init": centers, "n_init": 1}
    start: dict[str, object] = {"means_init": centers, "n_init": 1}
    old = earlier.estimator
    if k == len(earlier.centers) and method.parameters.get("covariance_type", "full") == old._kind:
        start |= {"weights_init": old.weights_, "precisions_init": old.precisions_}
    return start


def _resized(centers: np.ndarray, rows: np.ndarray, k: int, seed: int) -> np.ndarray:
    """Drop the centres that are missed least, or add rows as greedy k-means++ does."""
    rng = np.random.default_rng(seed)
    while len(centers) != k:
        costs = cdist(rows, centers, "sqeuclidean")
        nearest = costs.min(axis=1)
        if len(centers) > k:
            second = np.partition(costs, 1, axis=1)[:, 1]
            losses = np.bincount(costs.argmin(axis=1), second - nearest, len(centers))
            centers = np.delete(centers, losses.argmin(), axis=0)
        else:
            chances = nearest / nearest.sum() if nearest.any() else None
            candidates = rng.choice(rows, _CANDIDATES, p=chances)
            totals = np.minimum(cdist(candidates, rows, "sqeuclidean"), nearest).sum(axis=1)
            centers = np.vstack([centers, candidates[totals.argmin()]])
    return centers


def _with_advice(change: SegmentChange, earlier: TableModel, fresh: list[str]) -> SegmentChange:
    """Suggest today's name where a generated one is doubtful: its segment or a figure changed."""
    number = change.number
    if change.status in ("new", "vanished") or number in earlier.named:
        return change
    lost = set(re.split(", | / ", earlier.names[number])) - set(fresh[number].split(", "))
    if not any(change.status == "changed" or re.search(r"\d", phrase) for phrase in lost):
        return change
    advice = f"its name may no longer fit, and today it would be \u201c{fresh[number]}\u201d"
    return replace(change, detail="; ".join(filter(None, [change.detail, advice])))


def _refit_notes(how: str, tracking: Tracking) -> list[str]:
    same = percent(tracking.agreement or 0)
    notes = [
        f"Refitted the earlier model ({option('like')}) {how}. "
        f"The two give {same} of the rows the same number."
    ]
    verbs = {"changed": "has changed", "vanished": "has vanished", "new": "is new"}
    if not any(change.status in verbs for change in tracking.changes):
        notes.append("No segment has changed, vanished or is new.")
    return notes + [
        f"Segment {change.number} {verbs.get(change.status, 'is kept')}: {change.detail}."
        for change in tracking.changes
        if change.detail
    ]
