"""A model file with sound checksums and any content is refused, or predicts."""

import json

import numpy as np
import pytest

import steinhaus as sh
from tests.fuzz.damage import cases, damaged_array, damaged_json, pick, result_or
from tests.io.saved_models import EXPECTED, FOLDER, remarks, shops

ROWS = remarks(shops(6, start=99))
OTHER_VALUES = [
    *("gower", "cosine", "precomputed", "mahalanobis", "diag", "tied"),
    *({"float": "nan"}, {"dict": {}}, {"tuple": [1]}, {"array": "spare"}),
]


def write_damaged(rng, name, path):
    arrays = dict(np.load(FOLDER / f"{name}.npz"))
    header = json.loads(arrays.pop("header").item())
    if rng.random() < 0.6:
        header["model"] = damaged_json(rng, header["model"], OTHER_VALUES)
    else:
        victim = pick(rng, list(arrays))
        arrays[victim] = damaged_array(rng, arrays[victim])
    np.savez(path, header=json.dumps(header), spare=np.ones(3), **arrays)


def use(path):
    model = sh.load(path)
    if getattr(model, "metric", None) == "gower" and hasattr(model, "fit"):
        with result_or(ValueError):
            model.predict(ROWS[["x", "plan"]])
    result = sh.predict_table(model, ROWS, out=path.with_name("predicted.csv"))
    json.dumps(result.summary(), allow_nan=False)


@pytest.mark.parametrize("name", json.loads(EXPECTED.read_text()))
def test_a_damaged_model_is_refused_or_predicts(name, tmp_path):
    for rng in cases(15):
        write_damaged(rng, name, tmp_path / "model.npz")
        with result_or():
            use(tmp_path / "model.npz")
