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
from steinhaus.tables.prepare.outcomes import Target, measure_outcome, outcome_notes
from steinhaus.tables.prepare.preparation import Preparation
from steinhaus.tables.prepare.rows import LoadedRows
from steinhaus.tables.privacy.rule import Privacy
from steinhaus.tables.read.reader import TableSource
from steinhaus.tables.report.presentation import Presentation
from steinhaus.tables.store.spans import Source
from steinhaus.tables.store.table import Table
from steinhaus.tasks.places import globe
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
        for at, spot in enumerate(spots):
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
                for spot, value in zip(spots, values.tolist(), strict=True):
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
        columns = [self.model.latitude, self.model.longitude]
        more = {"columns": columns, "method": self.method.name, "centers": self.spots()}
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
    *,
    method: Method,
    weights: Source | None,
    described: Sequence[str],
    are_given: bool,
    namers: Sequence[str],
    privacy: Privacy,
    targets: Sequence[Target],
    presentation: Presentation,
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
    points, places = globe.read_places(table, *coordinates)
    weights = None if weights is None else weights[places]
    rows = LoadedRows(points, weights, places, Preparation("none", []))
    if not rows.n_counted:
        raise InputError(f"no row that counts has both coordinates; check {option('geo')}")
    estimator, k_scores, _, fit_notes = fit_rows(rows, method, ks, seed, progress, Backend())

    progress("Summarising")
    centers = np.array(find_centers(estimator, rows), float)
    centers[~centers.any(axis=1)] = points[0]  # places that cancel out have no middle
    centers /= np.linalg.norm(centers, axis=1, keepdims=True)
    distances = to_centers(points, estimator.labels_, centers)
    labels, distances = rows.over_table(table, estimator.labels_, distances)
    groups = group_rows(rows, labels, distances, len(centers))
    frame = _summarize(centers, groups, distances, weights is not None)
    decimals = 3 if frame["radius_km"].median() < 20 else 1
    positions = [
        globe.position_text(n, e, decimals) for n, e in np.transpose(globe.in_degrees(centers))
    ]
    names, name_column = place_names(table, namers, groups, centers, positions, privacy)
    outcomes = [measure_outcome(target, labels, groups.weights, groups.k) for target in targets]
    mixes = find_mixes(table, described, groups, are_given, privacy)

    how = f"Clustered {' and '.join(coordinates)} on the sphere, in kilometres ({option('geo')})."
    notes = [*table.notes, how]
    if name_column:
        notes.append(f"Named the spots from {name_column} ({option('ignore')}).")
    if mixes:
        columns = ", ".join(mix.column for mix in mixes)
        notes.append(f"Gave the mix of {columns} ({option('columns')}).")
        notes += privacy.warnings(table, (mix.column for mix in mixes))
    notes += unplaced_notes(len(table) - len(rows)) + fit_notes
    notes += outcome_notes(outcomes, rows.n_counted)
    far = float(distances[groups.members[-1]].max())
    saved = without_training_rows(estimator)
    model = PlaceModel(
        *coordinates, saved, centers, names, far, missing, outcomes, taken=taken_names(table)
    )
    details = frame, mixes, [*_findings(rows, k_scores)], model, method, rows
    told = presentation.value(groups), presentation.title
    return PlaceClusters(table, labels, distances, names, notes, *details, *told, outcomes=outcomes)


def _summarize(
    centers: np.ndarray, groups: ClusterRows, distances: np.ndarray, is_weighted: bool
) -> pd.DataFrame:
    latitudes, longitudes = globe.in_degrees(centers)
    radii, farthest = np.zeros((2, groups.k))
    totals = groups.sums()[:-1]
    for at, members in enumerate(groups.members[:-1]):
        if len(members):
            radii[at] = quantile(distances[members], RADIUS_SHARE, groups.weights[members])
            farthest[at] = distances[members].max()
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
