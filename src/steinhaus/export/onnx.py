"""Importing this module tells skl2onnx to convert our estimators as it converts scikit-learn's."""

from typing import Any

import sklearn.mixture
from skl2onnx import get_model_alias, update_registered_converter
from skl2onnx.common.data_types import Int64TensorType, guess_tensor_type
from skl2onnx.operator_converters.gaussian_mixture import convert_sklearn_gaussian_mixture
from skl2onnx.operator_converters.k_means import convert_sklearn_kmeans
from skl2onnx.shape_calculators.k_means import calculate_sklearn_kmeans_output_shapes
from skl2onnx.shape_calculators.mixture import calculate_gaussian_mixture_output_shapes
from sklearn.utils.validation import check_is_fitted

from steinhaus.kmeans.estimator import KMeans
from steinhaus.methods.minibatch.estimator import MiniBatchKMeans
from steinhaus.methods.mixture.estimator import GaussianMixture


def _parse_mixture(
    scope: Any, model: GaussianMixture, inputs: list[Any], custom_parsers: object = None
) -> list[Any]:
    """Put scikit-learn's class into the graph, as the converter accepts no other."""
    check_is_fitted(model)
    twin = sklearn.mixture.GaussianMixture(len(model.means_), covariance_type=model._kind)
    for name in "weights_", "means_", "covariances_", "precisions_cholesky_":
        setattr(twin, name, getattr(model, name))
    options = scope.get_options(model, {"score_samples": False})
    scope.add_options(id(twin), options)
    operator = scope.declare_local_operator(get_model_alias(type(twin)), twin)
    operator.inputs = inputs
    operator.outputs.append(scope.declare_local_variable("label", Int64TensorType()))
    for name in ["probabilities", "score_samples"][: 1 + options["score_samples"]]:
        kind = guess_tensor_type(inputs[0].type)
        operator.outputs.append(scope.declare_local_variable(name, kind))
    return list(operator.outputs)


for _class in KMeans, MiniBatchKMeans:
    update_registered_converter(
        _class,
        f"Steinhaus{_class.__name__}",
        calculate_sklearn_kmeans_output_shapes,
        convert_sklearn_kmeans,
        options={"gemm": [True, False]},
    )
update_registered_converter(
    GaussianMixture,
    "SteinhausGaussianMixture",
    calculate_gaussian_mixture_output_shapes,
    convert_sklearn_gaussian_mixture,
    parser=_parse_mixture,
    options={"score_samples": [True, False]},
)
