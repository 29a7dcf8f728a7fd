import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.pairwise import haversine_distances

import steinhaus as sh
from steinhaus.cli import main


def places(spots, spread, n=150):
    rng, truth = np.random.default_rng(0), np.arange(n) % len(spots)
    north, east = (np.array(spots)[truth] + rng.normal(0, spread, (n, 2))).T
    kind = np.where(rng.random(n) < np.where(truth == 0, 0.9, 0.2), "<i>theft", "noise")
    return pd.DataFrame({"lat": north, "lon": (east + 180) % 360 - 180, "kind": kind}), truth


@pytest.mark.parametrize(
    ("spots", "spread"),
    [
        ([(-17, 180), (-17, 170), (60, 0)], 0.5),
        ([(52.5, 13.4), (52.5003, 13.4), (52.5, 13.4005)], 0.00002),  # doors of one street
    ],
)
def test_spots_and_kilometres_agree_with_the_haversine(spots, spread):
    frame, truth = places(spots, spread)
    result = sh.cluster_places(frame, "lat,lon")
    assert adjusted_rand_score(truth, result.labels) == 1
    centers = np.radians(result.centers[["latitude", "longitude"]])
    oracle = 6371.0088 * haversine_distances(np.radians(frame[["lat", "lon"]]), centers)
    assert (oracle.argmin(axis=1) == result.labels).all()
    assert result.distances == pytest.approx(oracle.min(axis=1), abs=2e-5)
    radii = result.centers["radius_km"].to_numpy()[result.labels]
    assert np.mean(result.distances <= radii) == pytest.approx(0.9, abs=0.03)


def test_a_ring_around_the_pole_is_one_spot():
    frame = pd.DataFrame({"lat": [89] * 12 + [0], "lon": [*range(0, 360, 30), 5]})
    result = sh.cluster_places(frame, ("lat", "lon"), 2)
    spot = result.centers.loc[0, ["latitude", "rows", "radius_km"]]
    assert spot.tolist() == pytest.approx([90, 12, 111.195], abs=1e-3)
    assert "90.0°N" in result.report()


def test_weights_pull_the_centre():
    frame = pd.DataFrame({"lat": 0, "lon": [10.0, 10.4, 50], "n": [3, 1, 0]})
    center = sh.cluster_places(frame, "lat,lon", 1, weights="n").centers.loc[0]
    assert center[["longitude", "weight"]].tolist() == pytest.approx([10.1, 4], abs=1e-4)


def test_density_leaves_noise_out():
    frame, _ = places([(10, 10), (10.1, 10)], 0.001)
    frame.loc[0, "lat"] = 11
    result = sh.cluster_places(frame, "lat,lon", method="dbscan", params={"eps": 0.5})
    assert (result.k, result.noise) == (2, 1)
    assert result.distances[0] == pytest.approx(100, abs=0.2)


def test_the_command_writes_geojson_and_a_model(tmp_path, capsys):
    frame, _ = places([(-17, 180), (40, -100)], 0.1)
    frame.loc[1, "lon"], frame["cost"] = np.nan, frame["lat"] + 50
    frame.to_csv(source := tmp_path / "calls.csv", index=False)
    out = tmp_path / "out"
    for arguments in [
        ["cluster", source, "--geo", "lat,lon", "-k", 2, "--target", "cost", "--out", out],
        ["predict", out, source, "--out", tmp_path / "new.csv"],
    ]:
        with pytest.raises(SystemExit, match="0"):
            main(list(map(str, arguments)))
    assert "°W, radius" in capsys.readouterr().out
    first, second = json.loads((out / "clusters.geojson").read_text())["features"]
    assert second["geometry"]["coordinates"] == pytest.approx([-100, 40], abs=0.05)
    assert abs(first["properties"]["longitude"]) > 179.9
    assert first["properties"]["mix"]["kind"]["<i>theft"] == pytest.approx(0.9, abs=0.08)
    assert second["properties"]["cost_mean_rank"] == 1
    assert "<i>theft" not in (out / "report.html").read_text(encoding="utf-8")
    old, new = pd.read_csv(out / "clustered.csv"), pd.read_csv(tmp_path / "new.csv")
    pd.testing.assert_frame_equal(old, new.drop(columns="expected_cost"))
    assert np.isnan(old["cluster"][1])


def test_options_that_do_not_apply_are_refused(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["cluster", "calls.csv", "--geo", "lat,lon", "--encode", "kind"])
    assert "position alone" in capsys.readouterr().err


def test_warnings():
    frame = pd.DataFrame({"lat": [0, 50, 50.1], "lon": [0, 8, 8]})
    result = sh.cluster_places(frame, "lat,lon", 2)
    assert "unknown place" in result.cautions[0]
    swapped = sh.predict_table(result, frame.set_axis(["lon", "lat"], axis=1))
    assert "Check the coordinates" in swapped.notes[-1]


@pytest.mark.parametrize(
    ("geo", "options", "message"),
    [
        ("lat", {}, "two columns"),
        ("lat,lat", {}, "two columns"),
        ("lon,lat", {}, "latitude first"),
        ("far,lon", {}, "row 2 of 'far' has 999"),
        ("lat,far", {}, "longitude lies"),
        ("lat,kind", {}, "not numbers"),
        ("lat,none", {}, "has both coordinates"),
        ("lat,lon", {"k": 2}, "1 distinct"),
        ("lat,lon", {"method": "kmedians"}, "manhattan"),
    ],
)
def test_bad_input(geo, options, message):
    frame = pd.DataFrame({"lat": 5, "lon": [180, -180], "far": [1, 999], "kind": "a", "none": None})
    with pytest.raises(sh.InputError, match=message):
        sh.cluster_places(frame, geo, **options)


def test_a_word_after_a_coordinate_is_never_dropped(tmp_path):
    (path := tmp_path / "t.csv").write_text("y,x\n33 South,70 West\n33 South,70 West\n")
    center = sh.cluster_places(path, "y,x", 1).centers.iloc[0]
    assert [center["latitude"], center["longitude"]] == pytest.approx([-33, -70])
    path.write_text("y,x\n33.5,70.5 Zachód\n33.6,70.6 Zachód\n", "utf-8")
    with pytest.raises(ValueError, match="column 'x'"):
        sh.cluster_places(path, "y,x", 1)
