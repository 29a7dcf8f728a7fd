import pickle
import pickletools
import subprocess
import sys

import numpy as np
import pytest
from sklearn.base import clone

import steinhaus as sh
from tests.io.old_pickles import PICKLES, ROWS, centers_after_a_chunk
from tests.io.saved_models import answers

STORED = pickle.loads(PICKLES.read_bytes())


@pytest.mark.parametrize("name", STORED)
def test_a_pickle_of_0_2_0_gives_its_old_answers(name):
    content, expected = STORED[name]
    assert b"steinhaus.estimators." in content
    model = pickle.loads(content)
    found = answers(model)
    if "centers" in expected:
        found["centers"] = centers_after_a_chunk(model)
    assert found.keys() == expected.keys()
    for call, values in expected.items():
        np.testing.assert_allclose(found[call], values, atol=1e-7)
    assert b"steinhaus.estimators" not in pickle.dumps(model)


def test_an_old_pickle_loads_before_steinhaus_is_imported():
    script = "import pickle, sys; print(pickle.load(sys.stdin.buffer).cluster_centers_.shape)"
    content = STORED["kept-iterations"][0]
    result = subprocess.run([sys.executable, "-c", script], input=content, capture_output=True)
    assert result.stdout.strip() == b"(3, 2)", result.stderr


def test_a_parameter_that_a_pickle_lacks_takes_its_default():
    model = pickle.loads(STORED["KMeans"][0])
    del model.effort
    assert clone(model).get_params() == sh.KMeans(3, random_state=0).get_params()


@pytest.mark.parametrize("name", [n for n in sh.__all__ if isinstance(getattr(sh, n), type)])
def test_a_public_class_pickles_under_its_public_name(name):
    content = pickle.dumps(getattr(sh, name))
    texts = [value for _, value, _ in pickletools.genops(content) if isinstance(value, str)]
    assert texts == ["steinhaus", name]
    assert pickle.loads(content) is getattr(sh, name)


def test_dask_tells_fits_with_the_same_parameters_apart():
    tokenize = pytest.importorskip("dask.base").tokenize
    assert tokenize(sh.KMeans(1).fit(ROWS)) != tokenize(sh.KMeans(1).fit(ROWS + 1))


@pytest.mark.parametrize("name", ["SphericalKMeans", "GaussianMixture"])
def test_a_pickle_of_0_2_0_with_lazy_labels_computes_them(name):
    """0.2.0 fitted these, with weights, on the rows below as a Dask array of two blocks."""
    pytest.importorskip("dask", minversion="2026.11")  # the pickles hold its classes too
    content, labels = pickle.loads(PICKLES.with_name("0.2.0-dask.pickle").read_bytes())[name]
    model = pickle.loads(content)
    assert model.predict(np.random.default_rng(0).normal(size=(40, 2))).tolist() == labels
    assert model.labels_.compute().tolist() == labels
