"""A table that is streamed gives what it gives in memory."""

import dataclasses
import errno
import json
import os
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import steinhaus
from steinhaus.io import scratch
from steinhaus.tables.explain import profiles
from steinhaus.tables.fit import backend as backend
from steinhaus.tables.fit import dask_cluster
from steinhaus.tables.prepare import distribution
from steinhaus.tables.store import spans
from tests.commands import refusal, run

pytestmark = pytest.mark.usefixtures("in_scratch_folder")

SMALL = "100kB"


def customers(n_rows=3000):
    rng = np.random.default_rng(0)
    group = rng.choice(3, n_rows, p=[0.5, 0.3, 0.2])
    frame = pd.DataFrame(
        {
            "name": [f"c{at}" for at in range(n_rows)],
            "line": rng.permutation(n_rows),
            "x": rng.normal(9 * group).round(2),
            "y": rng.normal(9 * (group == 1)).round(2),
            "spend": rng.lognormal(3 * group, 0.9).round(2),
            "plan": np.array(["basic", "Plus", "pro"])[group],
            "joined": pd.Timestamp("2024-01-01")
            + pd.to_timedelta(rng.integers(99, size=n_rows), "D"),
            "count": rng.integers(4, size=n_rows),
            "churn": np.where(rng.random(n_rows) < 0.1 + group / 4, "yes", "no"),
            "rare": 0.0,
        }
    )
    frame.loc[rng.random(n_rows) < 0.02, "spend"] = np.nan
    frame.loc[n_rows - 90, ["x", "y", "spend", "plan", "rare"]] = None
    frame.loc[n_rows - 80, ["plan", "rare"]] = "late", 0.5
    return frame


@pytest.fixture
def path(monkeypatch):
    monkeypatch.setattr(spans, "SPAN_ROWS", 700)
    monkeypatch.setattr(distribution, "_SORTED_AT_ONCE", 1000)
    monkeypatch.setattr(backend, "_MIN_WORKING_BYTES", 0)
    text = customers().to_csv(index=False, sep=";", decimal=",", date_format="%d.%m.%Y")
    Path("a.csv").write_text(f"Customers\n\n{text}\nSource: CRM\n")
    return Path("a.csv")


def files(folder):
    return [Path(folder, name).read_bytes() for name in ("clustered.csv", "centers.csv")]


def test_the_streamed_run_gives_the_same(path):
    options = {"encode": "plan", "weights": "count", "target": "churn", "ignore": "rare"}
    whole = steinhaus.cluster_table(path, 3, out="whole", **options)
    start = whole.estimator.cluster_centers_
    streamed = steinhaus.cluster_table(
        path, 3, out="streamed", memory=SMALL, params={"init": start, "n_init": 1}, **options
    )
    assert (whole.summary()["streamed"], streamed.summary()["streamed"]) == (False, True)
    assert streamed.preparation == whole.preparation
    assert streamed.left_out == whole.left_out
    assert whole.left_out["line"] == "running number"
    assert files("streamed") == files("whole")
    np.testing.assert_array_equal(streamed.labels, whole.labels)
    assert isinstance(streamed.labels, np.ndarray)
    assert streamed.summary()["outcomes"] == whole.summary()["outcomes"]
    assert streamed.explanation.cautions == whole.explanation.cautions
    for one, other in zip(streamed.segments, whole.segments, strict=True):
        assert (one.name, one.size) == (other.name, other.size)
        assert one.typical_rows.tolist() == other.typical_rows.tolist()
        assert dataclasses.astuple(one.rule)[1:] == dataclasses.astuple(other.rule)[1:]
        assert [own.texts for own in one.traits] == [own.texts for own in other.traits]

    assert run("predict", "streamed", path, "--out", "one.csv")[0] == 0
    assert run("predict", "streamed", path, "--out", "other.csv", "--memory", SMALL)[0] == 0
    assert Path("one.csv").read_bytes() == Path("other.csv").read_bytes()
    assert {own.name for own in Path().iterdir()} - {".steinhaus-outputs"} == {
        "a.csv",
        "whole",
        "streamed",
        "one.csv",
        "other.csv",
    }


@pytest.mark.parametrize("method", ["kmeans", "minibatch", "spherical", "fuzzy", "gmm"])
def test_methods_that_stream(path, method):
    result = steinhaus.cluster_table(path, 3, method=method, memory=SMALL, columns="x,y,spend")
    assert adjusted_rand_score(customers()["plan"].fillna(""), result.labels) > 0.95
    np.testing.assert_array_equal(result.predict(path), result.labels)


def test_the_outputs_say_what_comes_from_a_sample(path, monkeypatch):
    monkeypatch.setattr(profiles, "_MEDIAN_ROWS", 600)
    status, out, _ = run(
        "cluster", path, "--memory", SMALL, "--target", "churn", "--focus", "--json"
    )
    summary = json.loads(out)
    assert (status, summary["streamed"], summary["sampled"]["medians"]) == (0, True, 600)
    assert "medians in the profiles: 600 rows" in Path("a-clusters/report.html").read_text("utf-8")


def test_a_method_that_cannot_stream_is_refused_only_under_a_stated_limit(path, monkeypatch):
    assert "use --method kmeans" in refusal(
        "cluster", path, "--method", "kmedians", "--memory", SMALL
    )
    assert "lloyd" in refusal("cluster", path, "--param", "algorithm=macqueen", "--memory", SMALL)
    assert "kmeans" in refusal("cluster", path, "--method", "dbscan", "--checkpoint", "state")
    assert "kmeans" in refusal("cluster", path, "--method", "dbscan", "--scheduler", "")
    assert "1GB" in refusal("cluster", path, "--memory", "plenty")
    for options in {"method": "dbscan"}, {"method": "kmedoids", "metric": "gower", "k": 3}:
        whole = steinhaus.cluster_table(path, **options)
        with monkeypatch.context() as patch:
            patch.setattr("steinhaus.tables.options._AUTO_MEMORY", 100_000)
            stored = steinhaus.cluster_table(path, **options)
        assert stored.table.is_stored
        np.testing.assert_array_equal(stored.labels, whole.labels)
        pd.testing.assert_frame_equal(stored.centers, whole.centers)


def test_a_frame_whose_prepared_rows_are_too_large(path):
    result = steinhaus.cluster_table(customers(), 3, encode="plan", columns="x,y", memory=SMALL)
    assert result.summary()["streamed"]
    assert result.sizes == steinhaus.cluster_table(path, 3, encode="plan", columns="x,y").sizes
    assert "Rule of thumb" in result.report()


def test_a_full_disk_leaves_the_earlier_outputs(path, monkeypatch):
    class FullDisk:
        def seek(self, offset):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    run("cluster", path, "-k", 2)
    before = files("a-clusters")
    monkeypatch.setattr(scratch.MemoryBudget, "_file", FullDisk())
    assert "No space left" in refusal("cluster", path, "-k", 3, "--memory", SMALL)
    assert files("a-clusters") == before


def test_an_interrupted_run_goes_on_from_its_checkpoint(path, monkeypatch):
    from steinhaus.kmeans import checkpoint

    command = "cluster", path, "--memory", SMALL, "--columns", "y,x,spend"
    run(*command, "--out", "plain")
    write = checkpoint.write_checkpoint

    def write_and_stop(*arguments):
        write(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(checkpoint, "write_checkpoint", write_and_stop)
        assert run(*command, "--checkpoint", "state")[0] == 130
    assert {own.name for own in Path().iterdir()} - {".steinhaus-outputs"} == {
        "a.csv",
        "plain",
        "state",
    }
    assert run(*command, "--checkpoint", "state")[0] == 0
    assert files("a-clusters") == files("plain")
    assert not Path("state").exists()
    assert "not a valid checkpoint" in refusal(*command, "-k", 2, "--checkpoint", path)


def test_a_scheduler_gives_the_same_clusters_even_if_a_worker_dies(path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    command = "cluster", path, "-k", 3, "--weights", "count", "--ignore", "rare"
    run(*command, "--out", "here")
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        victims, send = [cluster.workers[0].pid], dask_cluster._send_rows

        def send_and_kill(*arguments):
            sent = send(*arguments)
            if victims:
                os.kill(victims.pop(), signal.SIGTERM)
            return sent

        monkeypatch.setattr(dask_cluster, "_send_rows", send_and_kill)
        assert run(*command, "--scheduler", cluster.scheduler_address, "--memory", SMALL)[0] == 0
    assert files("a-clusters") == files("here")
    assert steinhaus.load("a-clusters/model.npz").predict(path).max() == 2
