import io
import json
import zipfile

import numpy as np
import pytest
import scipy.sparse
from sklearn.exceptions import NotFittedError

import steinhaus as sh
from tests.io.saved_models import CASES, EXPECTED, FOLDER, answers, shops

X = shops(30)[["x", "y"]].to_numpy()
STORED = json.loads(EXPECTED.read_text())


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.npz"


def rewritten(name, path, change):
    """A stored model, after `change(header, arrays)`."""
    arrays = dict(np.load(FOLDER / f"{name}.npz", allow_pickle=False))
    header = json.loads(arrays.pop("header").item())
    change(header, arrays)
    np.savez_compressed(path, header=json.dumps(header), **arrays)
    return path


def test_every_kind_has_a_stored_file():
    assert set(CASES) <= set(STORED), "run python -m tests.io.saved_models"


@pytest.mark.parametrize("name", STORED)
def test_stored_files_give_their_old_answers(name):
    found = answers(sh.load(FOLDER / f"{name}.npz"))
    for call, expected in STORED[name].items():
        np.testing.assert_allclose(found[call], expected, atol=1e-7)


@pytest.mark.parametrize("name", CASES)
def test_a_model_comes_back_as_it_was(name, path):
    model = CASES[name]()
    sh.save(model, path)
    loaded, content = sh.load(path), path.read_bytes()
    assert type(loaded) is type(model)
    assert answers(loaded) == answers(model)
    part = "peers" if name == "outliers" else "estimator"
    original, copy = (vars(getattr(each, part, each)) for each in (model, loaded))
    np.testing.assert_equal(copy, original)
    sh.save(loaded, path)
    assert path.read_bytes() == content


def test_fitting_aids_are_left_out_and_a_metric_function_is_refused(path):
    aids = {"callback": print, "random_state": np.random.default_rng(0)}
    model = sh.KMeans(3, init=sh.kmeans_plusplus, **aids).set_params(callback=lambda state: None)
    sh.save(model.fit(scipy.sparse.csr_array(X.astype(np.float32))), path)
    loaded = sh.load(path)
    assert loaded.get_params() == sh.KMeans(3).get_params()
    assert loaded.cluster_centers_.dtype == np.float32
    assert loaded.history_.inertia[-1] == model.history_.inertia[-1]

    content = path.read_bytes()
    with pytest.raises(TypeError, match="metric is a function"):
        sh.save(sh.KMedoids(2, metric=lambda a, b: abs(a - b).sum()).fit(X), path)
    with pytest.raises(NotFittedError):
        sh.save(sh.KMeans(), path)
    with pytest.raises(TypeError, match="then a path"):
        sh.save(path, model)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (content, [path])


def test_given_centres_and_sparse_starts_are_kept(path):
    sh.save(sh.KMeans(3, init=scipy.sparse.csr_array(X[:3])).fit(X), path)
    np.testing.assert_array_equal(sh.load(path).init.toarray(), X[:3])


def test_a_parameter_that_an_old_file_lacks_takes_its_default(path):
    rewritten("KMeans", path, lambda header, _: header["model"]["parameters"].pop("max_iter"))
    assert sh.load(path).max_iter == sh.KMeans().max_iter


def estimator_state(header):
    return header["model"]["state"]


def first_feature(header):
    return header["model"]["parameters"]["preparation"]["parameters"]["features"][0]["parameters"]


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("KMeans", lambda h, a: h.update(version=2), "newer steinhaus"),
        ("KMeans", lambda h, a: h["model"].update(kind="KModes"), "newer steinhaus"),
        ("KMeans", lambda h, a: h["model"].update(kind="load"), "the kind 'load'"),
        ("KMeans", lambda h, a: h["model"]["parameters"].update(x=1), "the parameter 'x'"),
        ("KMeans", lambda h, a: h.update(format="other"), "another format"),
        ("KMeans", lambda h, a: h.update(model=[]), "names no kind"),
        ("KMeans", lambda h, a: a.pop("labels_"), "has no labels_"),
        ("KMeans", lambda h, a: a.update(labels_=np.array([{}])), "pickled"),
        (
            "KMeans",
            lambda h, a: a.update(cluster_centers_=np.ones((3, 1))),
            r"\(3, 1\), expected \(3, 2\)",
        ),
        ("KMeans", lambda h, a: a["cluster_centers_"].fill(np.nan), "cluster_centers_"),
        ("KMeans", lambda h, a: estimator_state(h).pop("cluster_centers_"), "cluster_centers_"),
        ("KMeans", lambda h, a: estimator_state(h).update(predict=1), "not a fitted"),
        ("KMeans", lambda h, a: a.update(labels_=np.zeros(10**8, bool)), "too large"),
        ("GaussianMixture", lambda h, a: a.update(precisions_cholesky_=np.ones(3)), "cholesky"),
        ("BisectingKMeans", lambda h, a: a["tree_"]["left"].fill(0), "tree_"),
        ("BisectingKMeans", lambda h, a: a["tree_"]["label"].fill(3), "tree_.label"),
        ("BalancedKMeans", lambda h, a: a.update(_penalty_roots=np.ones(2)), "_penalty_roots"),
        ("MiniBatchKMeans", lambda h, a: a.update(_counts=np.ones(2)), "_counts"),
        ("TrimmedKMeans", lambda h, a: estimator_state(h).update(threshold_="far"), "threshold_"),
        ("KMedoids-mahalanobis", lambda h, a: a.update(_statistics=np.ones(2)), "_statistics"),
        ("KMedoids-gower", lambda h, a: a.update(_levels=np.ones((2, 3))), "_levels"),
        ("table-kmeans", lambda h, a: first_feature(h).update(spread=0), "scaling"),
        ("table-kmeans", lambda h, a: h["model"]["parameters"]["names"].pop(), "names"),
        ("table-dbscan", lambda h, a: a["estimator.voter_labels_"].fill(9), "voter_labels_"),
    ],
)
def test_an_unusable_file_gets_a_clear_error(path, name, change, message):
    with pytest.raises(sh.InputError, match=message):
        sh.load(rewritten(name, path, change))


def test_sizes_are_checked_before_memory_is_taken(path):
    with pytest.raises(sh.InputError, match="max_bytes"):
        sh.load(FOLDER / "KMeans.npz", max_bytes=100)
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**15,)}
    np.lib.format.write_array_header_1_0(member := io.BytesIO(), header)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("header.npy", member.getvalue())
    with pytest.raises(sh.InputError, match="size that it declares"):
        sh.load(path)


def test_damage_anywhere_is_noticed_or_harmless(path):
    content = (FOLDER / "table-kmeans.npz").read_bytes()
    expected = answers(sh.load(FOLDER / "table-kmeans.npz"))
    for place in range(0, len(content), 23):
        path.write_bytes(content[:place])
        with pytest.raises(sh.InputError):
            sh.load(path)
        path.write_bytes(content[:place] + bytes([content[place] ^ 4]) + content[place + 1 :])
        try:
            model = sh.load(path)
        except sh.InputError:
            continue
        assert answers(model) == expected
