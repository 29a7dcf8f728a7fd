"""Cluster places on the sphere, and sum up the hot spots in degrees and kilometres."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from steinhaus.base.errors import InputError, counted, quoted
from steinhaus.tables.explain.profiles import ClusterRows
from steinhaus.tables.fit.choose_k import KScores
from steinhaus.tables.fit.clustering import PER_ROW, find_centers, fit_rows
from steinhaus.tables.fit.methods import METHODS, Method
from steinhaus.tables.fit.model import LabelledTable
from steinhaus.tables.prepare.distribution import quantile
from steinhaus.tables.prepare.outcomes import Target, measure_outcome, outcome_notes
from steinhaus.tables.prepare.preparation import Preparation
from steinhaus.tables.prepare.rows import Rows
from steinhaus.tables.store.table import Table
from steinhaus.tasks.places import globe
from steinhaus.tasks.places.mixes import Mix, find_mixes
from steinhaus.tasks.places.model import PlaceModel, to_centers, unplaced_notes

RADIUS_SHARE = 0.9
_LEAST_RADIUS_KM = 0.01  # rows at one address would be infinitely dense


@dataclass(frozen=True, repr=False, eq=False)
class PlaceClustering(LabelledTable):
    """The fields are described at `PlaceClusters`."""

    centers: pd.DataFrame
    mixes: list[Mix]
    cautions: list[str]
    model: PlaceModel
    method: Method
    rows: Rows

    def spots(self) -> list[dict[str, Any]]:
        """Each cluster in plain values."""
        spots = self.centers.reset_index().to_dict("records")
        for at, spot in enumerate(spots):
            spot["name"] = self.names[at]
            spot["mix"] = {
                mix.column: {
                    mix.categories[own]: round(float(mix.shares[at, own]), 4)
                    for own in mix.notable(at, spot["rows"])
                }
                for mix in self.mixes
            }
        for outcome in self.outcomes:
            for name, values in outcome.columns().items():
                for spot, value in zip(spots, values.tolist(), strict=True):
                    spot[name] = value if np.isfinite(value) else None
        return list(spots)

    def geojson(self) -> dict[str, Any]:
        """A point for each centre, as RFC 7946 has it."""
        features = [
            {
                "type": "Feature",
                "geometry": {"type": "Point", "coordinates": [spot["longitude"], spot["latitude"]]},
                "properties": spot,
            }
            for spot in self.spots()
        ]
        return {"type": "FeatureCollection", "features": features}

    def summary(self) -> dict[str, Any]:
        columns = [self.model.latitude, self.model.longitude]
        own = {"columns": columns, "method": self.method.name, "centers": self.spots()}
        return super().summary() | own | {"warnings": self.cautions}


def find_coordinates(table: Table, geo: str | Sequence[str]) -> tuple[str, str]:
    names = geo.split(",") if isinstance(geo, str) else list(map(str, geo))
    if len(names) != 2 or table[names[0]] is table[names[1]]:
        raise InputError(f"--geo takes two columns, as in --geo lat,lon, not {quoted(geo)}")
    latitude, longitude = (table[name].name for name in names)
    if latitude.lower().startswith(("lon", "lng")) and longitude.lower().startswith("lat"):
        raise InputError(f"--geo takes the latitude first: {quoted(f'{longitude},{latitude}')}")
    return latitude, longitude


def fit_places(
    table: Table,
    coordinates: tuple[str, str],
    ks: list[int] | None,
    *,
    method: Method,
    weights: np.ndarray | None,
    described: Sequence[str],
    are_given: bool,
    targets: Sequence[Target],
    missing: Sequence[str],
    seed: int,
    progress: Callable[[str], object],
) -> PlaceClustering:
    """Straight lines through the Earth rank neighbours as great circles do."""
    if method.name in ("kmeans", "spherical"):
        # Its count is surveyed with straight lines, which keep their digits within a town.
        method = replace(METHODS["spherical"], metric="euclidean", parameters=method.parameters)
    if method.metric != "euclidean":
        raise InputError(f"--geo cannot use the {method.metric} distance; try --method kmedoids")
    points, places = globe.read_places(table, *coordinates)
    rows = Rows(
        points, None if weights is None else weights[places], places, Preparation("none", [])
    )
    if not rows.n_counted:
        raise InputError("no row that counts has both coordinates; check --geo")
    estimator, survey, _, notes = fit_rows(rows, method, ks, seed, progress)

    progress("Summing up")
    centers = np.array(find_centers(estimator, rows), float)
    centers[~centers.any(axis=1)] = points[0]  # places that cancel out have no middle
    centers /= np.linalg.norm(centers, axis=1, keepdims=True)
    labels, distances = np.full(len(table), -1), np.full(len(table), np.nan)
    labels[places] = estimator.labels_
    distances[places] = to_centers(points, labels[places], centers)
    counted_weights = np.where(np.isnan(distances), 0.0, 1.0 if weights is None else weights)
    groups = ClusterRows(labels, counted_weights, len(centers))
    frame = _sum_up(centers, groups, distances, weights is not None)
    decimals = 3 if frame["radius_km"].median() < 20 else 1
    names = [
        globe.position_text(*own, decimals) for own in zip(*globe.in_degrees(centers), strict=True)
    ]
    outcomes = [measure_outcome(target, labels, groups.weights, groups.k) for target in targets]
    mixes = find_mixes(table, described, groups, are_given)

    own_notes = [f"Clustered {' and '.join(coordinates)} on the sphere, in kilometres (--geo)."]
    if mixes:
        own_notes.append(f"Gave the mix of {', '.join(mix.column for mix in mixes)} (--columns).")
    notes = table.notes + own_notes + unplaced_notes(len(table) - len(rows)) + notes
    portable = copy.copy(estimator)
    for name in PER_ROW:
        vars(portable).pop(name, None)
    far = float(distances[groups.members[-1]].max())
    return PlaceClustering(
        table,
        labels,
        distances,
        names,
        notes + outcome_notes(outcomes, rows.n_counted),
        frame,
        mixes,
        _cautions(rows, survey),
        PlaceModel(*coordinates, portable, centers, names, far, [*missing], outcomes),
        method,
        rows,
        outcomes=outcomes,
    )


def _sum_up(
    centers: np.ndarray, groups: ClusterRows, distances: np.ndarray, is_weighted: bool
) -> pd.DataFrame:
    latitudes, longitudes = globe.in_degrees(centers)
    radii, farthest, totals = np.zeros(groups.k), np.zeros(groups.k), groups.sums(1.0)[:-1]
    for at, members in enumerate(groups.members[:-1]):
        if len(members):
            radii[at] = quantile(distances[members], RADIUS_SHARE, groups.weights[members])
            farthest[at] = distances[members].max()
    areas = [globe.area_km2(max(radius, _LEAST_RADIUS_KM)) for radius in radii]
    columns = {
        "latitude": latitudes.round(7),
        "longitude": longitudes.round(7),
        "rows": np.bincount(groups.labels + 1, minlength=groups.k + 1)[1:],
        **({"weight": totals} if is_weighted else {}),
        "radius_km": radii.round(4),
        "farthest_km": farthest.round(4),
        "per_km2": [float(f"{density:.5g}") for density in RADIUS_SHARE * totals / areas],
    }
    return pd.DataFrame(columns, pd.RangeIndex(groups.k, name="cluster"))


def _cautions(rows: Rows, survey: KScores | None) -> list[str]:
    cautions = []
    if count := int(np.count_nonzero(~rows.matrix[:, 1:].any(axis=1))):
        cautions.append(
            f"0°N 0°E, which often stands for an unknown place, has {counted(count, 'row')}. "
            "If so, add --missing 0."
        )
    if survey and not survey.has_clusters:
        cautions.append(
            "No clear gaps divide the places, so the clusters are districts more than hot spots. "
            "A larger -k gives smaller ones, and --method dbscan finds only the dense ones."
        )
    return cautions
