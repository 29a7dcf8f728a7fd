"""Model files that every later version must load: one for each kind, never written again.

After adding an estimator or a fitted attribute, `python -m tests.io.saved_models` writes the files
that are still missing.
"""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

import steinhaus

FOLDER = Path(__file__).with_name("models")
EXPECTED = FOLDER / "expected.json"

ESTIMATORS = {
    name: kind
    for name in steinhaus.__all__
    if isinstance(kind := getattr(steinhaus, name), type) and issubclass(kind, BaseEstimator)
}


def shops(rows: int, start: int = 0) -> pd.DataFrame:
    """Three groups, without random numbers, which NumPy may change."""
    place = np.arange(start, start + rows)
    group = place % 3
    return pd.DataFrame(
        {
            "x": np.array([10, 1, -8])[group] + np.sin(place),
            "y": np.array([1, 12, -6])[group] + np.cos(place * 1.7),
            "spend": np.where(place % 11, np.exp(group + np.sin(place * 2.3) ** 8 * 4), np.nan),
            "plan": np.array(["basic", "plus", "max"])[group],
            "joined": [
                f"{2020 + own}-03-{1 + at % 28:02}" for own, at in zip(group, place, strict=True)
            ],
        }
    )


def fit_estimator(name: str, **parameters):
    model = ESTIMATORS[name](random_state=0, **parameters)
    count = next(
        n for n in ("n_clusters", "n_components", "max_clusters") if n in model.get_params()
    )
    model.set_params(**{count: 6 if count == "max_clusters" else 3})
    return model.fit(rows_for(model, shops(30)))


def rows_for(model, frame: pd.DataFrame) -> pd.DataFrame:
    if not isinstance(model, BaseEstimator):
        return remarks(frame)
    if getattr(model, "nan_policy", "") == "omit":
        return frame[["x", "spend"]]
    is_mixed = getattr(model, "metric", "") == "gower" or hasattr(model, "categorical")
    return frame[["x", "plan" if is_mixed else "y"]]


def fit_table(**options):
    return steinhaus.cluster_table(shops(45), 3, **options).model


def fit_edited():
    model = fit_table(target="spend")
    return steinhaus.edit_model(model, merge=[0, 1], rename={2: "Named"})


def fit_places():
    return steinhaus.cluster_places(shops(45), "x,y", 3, target="spend").model


def fit_texts(logs: bool):
    return steinhaus.cluster_texts(remarks(shops(45)), 3, logs=logs, target="x").model


def remarks(frame: pd.DataFrame) -> pd.DataFrame:
    texts = "The " + frame["plan"] + " plan of 10.0.0.1, in /srv/plans since " + frame["joined"]
    return frame.assign(remark=texts)


CASES = {
    **{name: partial(fit_estimator, name) for name in ESTIMATORS},
    "KMeans-omit": partial(fit_estimator, "KMeans", nan_policy="omit"),
    "KMedoids-gower": partial(fit_estimator, "KMedoids", metric="gower"),
    "KMedoids-mahalanobis": partial(fit_estimator, "KMedoids", metric="mahalanobis"),
    "outliers": lambda: steinhaus.find_outliers(shops(90)).model,
    "table-kmeans": partial(fit_table, encode="plan", missing="-999"),
    "table-edited": fit_edited,
    "places": fit_places,
    "texts": partial(fit_texts, logs=False),
    "texts-logs": partial(fit_texts, logs=True),
    **{f"table-{m}": partial(fit_table, method=m) for m in ("kprototypes", "kernel")},
    "table-gower": partial(fit_table, method="kmedoids", metric="gower"),
    **{f"table-{m}": partial(fit_table, method=m) for m in ("dbscan", "optics", "hierarchical")},
}


def answers(model) -> dict[str, list]:
    """What the model says about rows that it has not seen."""
    rows = rows_for(model, shops(6, start=99))
    if isinstance(model, BaseEstimator):
        calls = [name for name in ("predict", "transform", "predict_proba") if hasattr(model, name)]
        return {call: np.ravel(getattr(model, call)(rows)).tolist() for call in calls}
    result = steinhaus.predict_table(model, rows)
    if hasattr(result, "scores"):
        return {"scores": result.scores.tolist()}
    return {"labels": result.labels.tolist(), "distances": result.distances.tolist()}


if __name__ == "__main__":
    expected = json.loads(EXPECTED.read_text()) if EXPECTED.exists() else {}
    for name in CASES.keys() - expected.keys():
        model = CASES[name]()
        steinhaus.save(model, FOLDER / f"{name}.npz")
        expected[name] = {
            call: [round(value, 8) for value in values] for call, values in answers(model).items()
        }
    lines = (f" {json.dumps(name)}: {json.dumps(expected[name])}" for name in sorted(expected))
    EXPECTED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
