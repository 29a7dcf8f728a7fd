"""A damaged file of rows or checkpoint is refused, or gives a fit."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import steinhaus as sh
from steinhaus.io import parquet_rows
from tests.fuzz.damage import (
    cases,
    damaged_array,
    damaged_bytes,
    damaged_json,
    damaged_member,
    pick,
    result_or,
)

X = np.random.default_rng(0).normal(size=(60, 3)).astype(np.float32)
COLUMNS = pa.table({"a": X[:, 0], "b": X[:, 1], "n": np.arange(60) % 3})


def write_vecs(path, values):
    np.c_[np.full((60, 1), 3, "<i4").view(values.dtype), values].tofile(path)


WRITERS = {
    "rows.npy": lambda path: np.save(path, X),
    "rows.fvecs": lambda path: write_vecs(path, X),
    "rows.bvecs": lambda path: write_vecs(path, np.abs(40 * X).astype(np.uint8)),
    "columns.parquet": lambda path: pq.write_table(COLUMNS, path, 25),
    "bands.parquet": lambda path: pq.write_table(COLUMNS, path, 25, compression="none"),
    "lists.parquet": lambda path: pq.write_table(pa.table({"v": list(X)}), path, 25),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_damaged_file_of_rows(name, tmp_path, monkeypatch):
    if name == "bands.parquet":
        monkeypatch.setattr(parquet_rows, "_COLUMNS_AT_ONCE", 2)
        monkeypatch.setattr(parquet_rows, "_SMALL_GROUP_BYTES", 0)
    WRITERS[name](path := tmp_path / name)
    model, raw = sh.KMeans(2, effort="quick", random_state=0).fit(path), path.read_bytes()
    for rng in cases(30):
        # Parquet describes itself at its end.
        order = pick(rng, [1, -1]) if path.suffix == ".parquet" else 1
        path.unlink()
        path.write_bytes(damaged_bytes(rng, raw[::order])[::order])
        with result_or(ValueError):
            assert np.isfinite(model.fit(path).cluster_centers_).all()
            assert np.array_equal(model.predict(path), model.labels_)


def test_a_damaged_checkpoint(tmp_path):
    def stop(state):
        if state.iteration == 2:
            raise KeyboardInterrupt

    path = tmp_path / "state.npz"
    model = sh.KMeans(4, init="random", n_init=2, random_state=0, checkpoint=path)
    model.fit(X)
    with pytest.raises(KeyboardInterrupt):
        model.set_params(callback=stop).fit(X)
    raw, saved = path.read_bytes(), dict(np.load(path))
    for rng in cases(100):
        arrays = dict(saved)
        header = json.loads(arrays.pop("header").item())
        if (chance := rng.random()) < 0.25:
            path.write_bytes(pick(rng, [damaged_bytes, damaged_member])(rng, raw))
        elif chance < 0.65:
            np.savez(path, header=json.dumps(damaged_json(rng, header)), **arrays)
        else:
            victim = pick(rng, list(arrays))
            arrays[victim] = damaged_array(rng, arrays[victim])
            np.savez(path, header=json.dumps(header), **arrays)
        with result_or():
            model.set_params(callback=None).fit(X)
            assert model.cluster_centers_.shape == (4, 3)
            assert model.inertia_ == pytest.approx(-model.score(X))
