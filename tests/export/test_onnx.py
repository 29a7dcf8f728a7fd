"""skl2onnx converts our estimators, and onnxruntime gives their results."""

import subprocess
import sys

import numpy as np
import onnxruntime
import pytest
from skl2onnx import to_onnx
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import steinhaus as sh

RNG = np.random.default_rng(0)
X = (RNG.normal(size=(150, 4)) + 4 * RNG.normal(size=(3, 4)).repeat(50, axis=0)).astype("f4")


def outputs(model, rows=X, **options):
    graph = to_onnx(model, rows[:1], **options).SerializeToString()
    session = onnxruntime.InferenceSession(graph, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, {"X": rows}), strict=True))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("estimator", [sh.KMeans, sh.MiniBatchKMeans])
def test_centres(estimator, dtype):
    pipeline = make_pipeline(StandardScaler(), estimator(3, random_state=0)).fit(X)
    found = outputs(pipeline, X.astype(dtype))
    np.testing.assert_array_equal(found["label"], pipeline.predict(X))
    np.testing.assert_allclose(found["scores"], pipeline.transform(X), atol=1e-4)


@pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])
def test_mixtures(kind):
    mixture = sh.GaussianMixture(3, covariance_type=kind, random_state=0)
    pipeline = make_pipeline(StandardScaler(), mixture).fit(X)
    assert list(outputs(pipeline)) == ["label", "probabilities"]
    found = outputs(pipeline, options={id(mixture): {"score_samples": True}})
    np.testing.assert_array_equal(found["label"].ravel(), pipeline.predict(X))
    np.testing.assert_allclose(found["probabilities"], pipeline.predict_proba(X), atol=1e-4)
    np.testing.assert_allclose(found["score_samples"].ravel(), pipeline.score_samples(X), atol=1e-3)


@pytest.mark.parametrize(
    "imports",
    [
        "import skl2onnx, steinhaus",
        "import steinhaus; assert not {'numpy', 'skl2onnx'} & sys.modules.keys(); import skl2onnx",
    ],
)
def test_either_package_may_be_imported_first(imports):
    code = f"import sys; {imports}; print(skl2onnx.get_model_alias(steinhaus.KMeans))"
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=sh.__path__[0] + "/..")
    assert printed.strip() == b"SteinhausKMeans"
