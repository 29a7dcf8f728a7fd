"""Cluster places on the sphere, and summarise the hot spots in degrees and kilometres."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from steinhaus.base.errors import InputError, counted, option, quoted
from steinhaus.base.public import public
from steinhaus.io.display import Reported
from steinhaus.tables.explain.profiles import ClusterRows, group_rows
from steinhaus.tables.explain.value import ValueShares
from steinhaus.tables.fit.backend import Backend
from steinhaus.tables.fit.choose_k import KScores
from steinhaus.tables.fit.fitting import find_centers, fit_rows, without_training_rows
from steinhaus.tables.fit.labelled import LabelledTable
from steinhaus.tables.fit.methods import METHODS, Method
from steinhaus.tables.fit.segments import taken_names
from steinhaus.tables.prepare.distribution import quantile
from steinhaus.tables.prepare.outcomes import measure_outcome, outcome_notes
from steinhaus.tables.prepare.preparation import Preparation
from steinhaus.tables.prepare.rows import LoadedRows, read_weights
from steinhaus.tables.read.reader import TableSource
from steinhaus.tables.store.table import Table
from steinhaus.tasks.places import globe
from steinhaus.tasks.places.description import Description
from steinhaus.tasks.places.mixes import Mix, find_mixes
from steinhaus.tasks.places.model import PlaceModel, to_centers, unplaced_notes
from steinhaus.tasks.places.naming import place_names

RADIUS_SHARE = 0.9
_MIN_RADIUS_KM = 0.01  # rows at one address would be infinitely dense


@public
@dataclass(frozen=True, repr=False, eq=False)
class PlaceClusters(LabelledTable, Reported):
    """The clusters of places. A notebook displays it as the report.

    Attributes
    ----------
    labels : ndarray of shape (rows,)
        Each row's cluster; -1 for noise, and for a row without a position.
    distances : ndarray of shape (rows,)
        Each row's kilometres to its centre along the great circle; NaN without a position.
    centers : DataFrame
        Each cluster's `latitude`, `longitude`, `rows`, the `radius_km` that holds 90% of them,
        `farthest_km`, and the density `per_km2` within that radius.
    mixes : list of Mix
        Each cluster's shares of the categories in other columns.
    k, names, sizes, outcomes, value, notes
        As in `TableClusters`.
    model : PlaceModel
        Labels other places, through `predict_table` too. `steinhaus.save` writes it.
    """

    centers: pd.DataFrame
    mixes: list[Mix]
    findings: list[tuple[str, str]]  # each for the client, with advice for the analyst
    model: PlaceModel
    method: Method
    rows: LoadedRows
    value: ValueShares | None
    title: str | None

    @property
    def cautions(self) -> list[str]:
        return [" ".join(finding) for finding in self.findings]

    def predict(self, table: TableSource) -> np.ndarray:
        """Return the cluster of each row of another file or frame."""
        return self.model.predict(table)

    def report(self, is_page: bool = True) -> str:
        from steinhaus.tasks.places.report import places_report

        return places_report(self, is_page)

    def spots(self) -> list[dict[str, object]]:
        """Return each cluster as a dict of plain values."""
        spots = self.centers.reset_index().to_dict("records")
        for at, spot in zip(self.numbers, spots, strict=True):
            spot["name"] = self.names[at]
            spot["mix"] = {
                mix.column: {
                    mix.categories[category]: round(float(mix.shares[at, category]), 4)
                    for category in mix.notable(at)
                }
                for mix in self.mixes
            }
        for outcome in self.outcomes:
            for name, values in outcome.columns().items():
                for spot, value in zip(spots, values[self.numbers].tolist(), strict=True):
                    spot[name] = value if np.isfinite(value) else None
        return list(spots)

    def geojson(self) -> dict[str, object]:
        """Return a GeoJSON (RFC 7946) collection with a point for each centre."""
        features = [
            {
                "type": "Feature",
                "geometry": {"type": "Point", "coordinates": [spot["longitude"], spot["latitude"]]},
                "properties": spot,
            }
            for spot in self.spots()
        ]
        return {"type": "FeatureCollection", "features": features}

    def summary(self) -> dict[str, object]:
        more = {"columns": self.model.columns, "method": self.method.name, "centers": self.spots()}
        return (
            super().summary()
            | more
            | {"value": self.value and self.value.summary(), "warnings": self.cautions}
        )


def find_coordinates(table: Table, geo: str | Sequence[str]) -> tuple[str, str]:
    names = geo.split(",") if isinstance(geo, str) else list(map(str, geo))
    if len(names) != 2 or table[names[0]] is table[names[1]]:
        example = option("geo", "lat,lon")
        raise InputError(f"{option('geo')} takes two columns, as in {example}, not {quoted(geo)}")
    latitude, longitude = (table[name].name for name in names)
    if latitude.lower().startswith(("lon", "lng")) and longitude.lower().startswith("lat"):
        raise InputError(f"give the latitude first: {option('geo', f'{longitude},{latitude}')}")
    return latitude, longitude


def fit_places(
    table: Table,
    coordinates: tuple[str, str],
    ks: list[int] | None,
    description: Description,
    *,
    method: Method,
    weights: str | None,
    missing: list[str],
    seed: int,
    progress: Callable[[str], object],
) -> PlaceClusters:
    """Cluster points in space, as straight lines rank neighbours as great circles do."""
    if method.name in ("kmeans", "spherical"):
        # k is chosen with straight lines, which keep their precision within a town.
        method = replace(METHODS["spherical"], metric="euclidean", parameters=method.parameters)
    if method.metric != "euclidean":
        fix = f"try {option('method', 'kmedoids')}"
        raise InputError(f"places cannot use the {method.metric} distance; {fix}")
    rows = _read_rows(table, coordinates, weights)
    estimator, k_scores, _, notes = fit_rows(rows, method, ks, seed, progress, Backend())

    progress("Summarising")
    centers = np.array(find_centers(estimator, rows), float)
    centers[~centers.any(axis=1)] = rows.matrix[0]  # places that cancel out have no middle
    centers /= np.linalg.norm(centers, axis=1, keepdims=True)
    saved, names = without_training_rows(estimator), [""] * len(centers)
    model = PlaceModel(*coordinates, saved, centers, names, 0.0, missing, weights=weights)
    return _described(table, model, rows, estimator.labels_, method, description, notes, k_scores)


def describe_places(table: Table, model: PlaceModel, description: Description) -> PlaceClusters:
    """Describe a table's rows by a model's spots. Nothing is refitted."""
    rows = _read_rows(table, (model.latitude, model.longitude), model.weights)
    kind = type(model.estimator).__name__
    method = next(method for method in METHODS.values() if method.kind == kind)
    result = _described(table, model, rows, rows.predicted(model.estimator)[:], method, description)
    kept = replace(result.model, far=model.far, sizes=model.sizes or result.model.sizes)
    return replace(result, model=kept)


def _read_rows(table: Table, coordinates: tuple[str, str], weights: str | None) -> LoadedRows:
    by_row = read_weights(table, weights)
    points, places = globe.read_places(table, *coordinates)
    counted_as = None if by_row is None else by_row[places]
    rows = LoadedRows(points, counted_as, places, Preparation("none", []))
    if not rows.n_counted:
        raise InputError(f"no row that counts has both coordinates; check {option('geo')}")
    return rows


def _described(
    table: Table,
    model: PlaceModel,
    rows: LoadedRows,
    clusters: np.ndarray,
    method: Method,
    description: Description,
    fit_notes: Sequence[str] = (),
    k_scores: KScores | None = None,
) -> PlaceClusters:
    """Summarise the spots, given each row's cluster. A model without names gets them."""
    privacy, presentation = description.privacy, description.presentation
    spots, middles = model.to_segments(clusters), _middles(model, clusters, rows.weights)
    labels, distances = rows.over_table(
        table, spots, to_centers(rows.matrix, clusters, model.centers)
    )
    groups = group_rows(rows, labels, distances, len(model.names))
    to_middles = distances
    if model.retired:
        to_middles = rows.over_table(table, spots, to_centers(rows.matrix, spots, middles))[1]
    frame = _summarize(middles, groups, to_middles, rows.weights is not None)
    outcomes = [measure_outcome(t, labels, groups.weights, groups.k) for t in description.targets]
    mixes = find_mixes(table, description.mixed, groups, description.are_given, privacy)

    coordinates = f"{model.latitude} and {model.longitude}"
    notes = [
        *table.notes,
        f"Clustered {coordinates} on the sphere, in kilometres ({option('geo')}).",
    ]
    if not any(names := model.names):
        decimals = 3 if frame["radius_km"].median() < 20 else 1
        positions = [
            globe.position_text(n, e, decimals) for n, e in np.transpose(globe.in_degrees(middles))
        ]
        names, column = place_names(table, description.namers, groups, middles, positions, privacy)
        notes += [f"Named the spots from {column} ({option('ignore')})."] * bool(column)
    if mixes:
        columns = ", ".join(mix.column for mix in mixes)
        notes.append(f"Gave the mix of {columns} ({option('columns')}).")
        notes += privacy.warnings(table, (mix.column for mix in mixes))
    notes += [*unplaced_notes(len(table) - len(rows)), *fit_notes]
    notes += outcome_notes(outcomes, rows.n_counted)
    model = replace(
        model,
        names=names,
        far=float(distances[groups.members[-1]].max()),
        outcomes=outcomes,
        sizes=[*frame["rows"].tolist(), int(np.count_nonzero(spots < 0))],
        taken=taken_names(table),
    )
    frame = frame.drop(index=model.retired) if model.retired else frame
    details = frame, mixes, [*_findings(rows, k_scores)], model, method, rows
    told = presentation.value(groups), presentation.title
    return PlaceClusters(
        table,
        labels,
        distances,
        names,
        notes,
        *details,
        *told,
        outcomes=outcomes,
        retired=model.retired,
    )


def _middles(model: PlaceModel, clusters: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """Return each spot's centre. That of a merged one lies between its parts', by their rows."""
    if not model.retired:
        return model.centers
    sizes = np.bincount(clusters + 1, weights, len(model.centers) + 1)[1:]
    sums = np.zeros((len(model.names), 3))
    np.add.at(sums, model.center_segments, model.centers * np.maximum(sizes, 1e-9)[:, None])
    sums[~sums.any(axis=1)] = model.centers[0]
    return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True))


def _summarize(
    centers: np.ndarray, groups: ClusterRows, distances: np.ndarray, is_weighted: bool
) -> pd.DataFrame:
    latitudes, longitudes = globe.in_degrees(centers)
    radii, farthest = np.zeros((2, groups.k))
    totals = groups.sums()[:-1]
    for at, members in enumerate(groups.members[:-1]):
        if len(members):
            own, weights = distances[members], groups.weights[members] if is_weighted else None
            radii[at], farthest[at] = quantile(own, RADIUS_SHARE, weights), own.max()
    areas = [globe.area_km2(max(radius, _MIN_RADIUS_KM)) for radius in radii]
    columns = {
        "latitude": latitudes.round(7),
        "longitude": longitudes.round(7),
        "rows": np.bincount(groups.labels[:] + 1, minlength=groups.k + 1)[1:],
        **({"weight": totals} if is_weighted else {}),
        "radius_km": radii.round(4),
        "farthest_km": farthest.round(4),
        "per_km2": [float(f"{density:.5g}") for density in RADIUS_SHARE * totals / areas],
    }
    return pd.DataFrame(columns, pd.RangeIndex(groups.k, name="cluster"))


def _findings(rows: LoadedRows, k_scores: KScores | None) -> Iterator[tuple[str, str]]:
    if count := int(np.count_nonzero(~rows.matrix[:, 1:].any(axis=1))):
        yield (
            f"0°N 0°E, which often stands for an unknown place, has {counted(count, 'row')}.",
            f"If that place is unknown, add {option('missing', '0')}.",
        )
    if k_scores and not k_scores.has_clusters:
        yield (
            "No clear gaps divide the places, so the clusters are districts more than hot spots.",
            f"A larger k gives smaller ones; {option('method', 'dbscan')} finds only dense ones.",
        )
