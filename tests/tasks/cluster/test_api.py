from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import steinhaus

WINE = Path(__file__).parents[3] / "examples" / "wine.csv"


def test_the_result_agrees_with_the_table():
    frame = pd.read_csv(WINE)
    result = steinhaus.cluster_table(frame, k=3, scale="standard")
    assert adjusted_rand_score(frame.pop("cultivar"), result.labels) > 0.85
    assert result.columns == list(frame)
    np.testing.assert_allclose(result.centers, frame.groupby(result.labels).mean())

    scaled = (frame - frame.mean()) / frame.std(ddof=0)
    offsets = scaled - result.estimator.cluster_centers_[result.labels]
    np.testing.assert_allclose(result.distances, np.linalg.norm(offsets, axis=1))
    assert result.inertia == pytest.approx((result.distances**2).sum())


def test_a_path_a_frame_and_an_array_agree_and_write_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pd.read_csv(WINE)
    sources = (WINE, frame, frame.iloc[:, 1:].to_numpy())
    first, *others = (steinhaus.cluster_table(source, 3).labels.tolist() for source in sources)
    assert others == [first, first]
    assert not list(tmp_path.iterdir())


def test_weights_and_category_shares():
    frame = pd.DataFrame({"x": [0, 4, 90, 95.0], "n": [3, 1, 1, 0], "kind": list("abbb")})
    result = steinhaus.cluster_table(frame, 2, weights="n", encode="kind", scale="none")
    assert result.centers.sort_values("x").to_dict("list") == {
        "x": [1, 90],
        "kind=b": [0.25, 1],
        "kind=a": [0.75, 0],
    }
    frame.loc[1, "n"] = -1
    with pytest.raises(ValueError, match="row 2 of 'n'"):
        steinhaus.cluster_table(frame, 2, weights="n")


def test_totals_are_labelled_but_move_no_centre(tmp_path):
    (path := tmp_path / "a.csv").write_text(
        "shop,x\na,1\nb,2\nc,30\nEast total,33\nd,3\ne,31\nf,32\nWest total,66\n"
    )
    result = steinhaus.cluster_table(path, 2)
    assert sorted(result.centers["x"]) == [2, 31]
    assert sum(result.sizes) == 8


@pytest.mark.parametrize("seed", range(8))
def test_penguins_match_their_species(data_dir, seed):
    path = data_dir / "tables" / "penguins_raw.csv"
    result = steinhaus.cluster_table(path, k=3, seed=seed)
    assert adjusted_rand_score(pd.read_csv(path)["Species"], result.labels) >= 0.9


def test_wholesale_segments_are_of_useful_size(data_dir):
    result = steinhaus.cluster_table(data_dir / "tables" / "wholesale_customers.csv", k=3)
    assert min(result.sizes) > 60


@pytest.mark.parametrize(
    "name",
    ["btw17_strukturdaten_cp1252.csv", "online_retail_slice.csv.gz", "vehicle_claims_fraud.csv.gz"],
)
def test_untidy_public_tables_need_no_option(data_dir, name):
    result = steinhaus.cluster_table(data_dir / "tables" / name, k=3)
    assert sum(result.sizes) == len(result.table)
