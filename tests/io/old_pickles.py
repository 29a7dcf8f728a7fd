"""Pickles of estimators that version 0.2.0 fitted, with the answers that they gave.

The file is never written again. It came from `python -m tests.io.old_pickles`, run with 0.2.0.
"""

import pickle
import tempfile
from pathlib import Path

import numpy as np

import steinhaus as sh
from tests.io.saved_models import CASES, ESTIMATORS, answers, shops

PICKLES = Path(__file__).with_name("models") / "0.2.0.pickle"
ROWS = shops(30)[["x", "y"]]


def fit_all(folder: Path) -> dict:
    ROWS.to_parquet(folder / "rows.parquet")
    names = *ESTIMATORS, "KMedoids-gower", "KMedoids-mahalanobis"
    options = {"n_clusters": 3, "random_state": 0}
    return {name: CASES[name]() for name in names} | {
        "file": sh.KMeans(**options).fit(folder / "rows.parquet"),
        "file-mixture": sh.GaussianMixture(3, random_state=0).fit(folder / "rows.parquet"),
        "stream-macqueen": sh.KMeans(algorithm="macqueen", **options).partial_fit(ROWS),
        "stream-minibatch": sh.MiniBatchKMeans(**options).partial_fit(ROWS),
        "function-init": sh.KMeans(init=sh.kmeans_plusplus, **options).fit(ROWS),
        "kept-iterations": sh.KMeans(callback=[].append, **options).fit(ROWS),
    }


def centers_after_a_chunk(model) -> list:
    return np.ravel(model.partial_fit(shops(9, start=50)[["x", "y"]]).cluster_centers_).tolist()


if __name__ == "__main__":
    assert not PICKLES.exists()
    with tempfile.TemporaryDirectory() as folder:
        models = fit_all(Path(folder))
    stored = {name: (pickle.dumps(model), answers(model)) for name, model in models.items()}
    for name in "stream-macqueen", "stream-minibatch":
        stored[name][1]["centers"] = centers_after_a_chunk(models[name])
    PICKLES.write_bytes(pickle.dumps(stored))
