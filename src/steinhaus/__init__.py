"""Exact, repeatable and fast k-means."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from steinhaus import metrics as metrics
    from steinhaus import plot as plot
    from steinhaus.api.anchors import Anchors as Anchors
    from steinhaus.api.anchors import design_anchors as design_anchors
    from steinhaus.api.animation import animate_table as animate_table
    from steinhaus.api.codebook_file import load_codebook as load_codebook
    from steinhaus.api.codebooks import decode_vectors as decode_vectors
    from steinhaus.api.codebooks import encode_vectors as encode_vectors
    from steinhaus.api.codebooks import train_codebook as train_codebook
    from steinhaus.api.comparison import compare_table as compare_table
    from steinhaus.api.model_file import load as load
    from steinhaus.api.model_file import save as save
    from steinhaus.api.outliers import TableOutliers as TableOutliers
    from steinhaus.api.outliers import find_outliers as find_outliers
    from steinhaus.api.places import PlaceClusters as PlaceClusters
    from steinhaus.api.places import cluster_places as cluster_places
    from steinhaus.api.quantization import QuantizedImage as QuantizedImage
    from steinhaus.api.quantization import quantize_image as quantize_image
    from steinhaus.api.reduction import Reduction as Reduction
    from steinhaus.api.reduction import reduce_table as reduce_table
    from steinhaus.api.rollup import Profiles as Profiles
    from steinhaus.api.rollup import rollup_events as rollup_events
    from steinhaus.api.segmentation import Segmentation as Segmentation
    from steinhaus.api.segmentation import segment_image as segment_image
    from steinhaus.api.tables import TableClusters as TableClusters
    from steinhaus.api.tables import cluster_table as cluster_table
    from steinhaus.api.tables import predict_table as predict_table
    from steinhaus.api.texts import TextClusters as TextClusters
    from steinhaus.api.texts import cluster_texts as cluster_texts
    from steinhaus.api.texts import predict_texts as predict_texts
    from steinhaus.api.visual_words import VisualWords as VisualWords
    from steinhaus.api.visual_words import load_visual_words as load_visual_words
    from steinhaus.api.visual_words import visual_words as visual_words
    from steinhaus.api.weights import WeightsReport as WeightsReport
    from steinhaus.api.weights import palettize as palettize
    from steinhaus.api.weights import restore_weights as restore_weights
    from steinhaus.apps.codebooks.codebook import Codebook as Codebook
    from steinhaus.apps.places.model import PlaceModel as PlaceModel
    from steinhaus.apps.tables.model import TableModel as TableModel
    from steinhaus.apps.text.model import TextModel as TextModel
    from steinhaus.estimators.balanced import BalancedKMeans as BalancedKMeans
    from steinhaus.estimators.bisecting import BisectingKMeans as BisectingKMeans
    from steinhaus.estimators.fuzzy import FuzzyCMeans as FuzzyCMeans
    from steinhaus.estimators.kmeans import KMeans as KMeans
    from steinhaus.estimators.kmedians import KMedians as KMedians
    from steinhaus.estimators.kmedoids import KMedoids as KMedoids
    from steinhaus.estimators.minibatch import MiniBatchKMeans as MiniBatchKMeans
    from steinhaus.estimators.mixture import GaussianMixture as GaussianMixture
    from steinhaus.estimators.seeding import kmeans_plusplus as kmeans_plusplus
    from steinhaus.estimators.spherical import SphericalKMeans as SphericalKMeans
    from steinhaus.estimators.trimmed import TrimmedKMeans as TrimmedKMeans
    from steinhaus.estimators.xmeans import XMeans as XMeans
    from steinhaus.io.errors import InputError as InputError
    from steinhaus.selection.choose import KChoice as KChoice
    from steinhaus.selection.choose import choose_k as choose_k

__version__ = "0.2.0"

# Each name is imported on first use, so that the command line starts at once.
_HOMES: dict[str, str] = {
    "KMeans": "estimators.kmeans",
    "MiniBatchKMeans": "estimators.minibatch",
    "BalancedKMeans": "estimators.balanced",
    "FuzzyCMeans": "estimators.fuzzy",
    "GaussianMixture": "estimators.mixture",
    "BisectingKMeans": "estimators.bisecting",
    "KMedians": "estimators.kmedians",
    "KMedoids": "estimators.kmedoids",
    "SphericalKMeans": "estimators.spherical",
    "TrimmedKMeans": "estimators.trimmed",
    "kmeans_plusplus": "estimators.seeding",
    "XMeans": "estimators.xmeans",
    "palettize": "api.weights",
    "restore_weights": "api.weights",
    "WeightsReport": "api.weights",
    "design_anchors": "api.anchors",
    "Anchors": "api.anchors",
    "train_codebook": "api.codebooks",
    "encode_vectors": "api.codebooks",
    "decode_vectors": "api.codebooks",
    "load_codebook": "api.codebook_file",
    "Codebook": "apps.codebooks.codebook",
    "visual_words": "api.visual_words",
    "load_visual_words": "api.visual_words",
    "VisualWords": "api.visual_words",
    "choose_k": "selection.choose",
    "KChoice": "selection.choose",
    "InputError": "io.errors",
    "quantize_image": "api.quantization",
    "QuantizedImage": "api.quantization",
    "segment_image": "api.segmentation",
    "Segmentation": "api.segmentation",
    "TableClusters": "api.tables",
    "TableModel": "apps.tables.model",
    "predict_table": "api.tables",
    "compare_table": "api.comparison",
    "animate_table": "api.animation",
    "rollup_events": "api.rollup",
    "Profiles": "api.rollup",
    "find_outliers": "api.outliers",
    "TableOutliers": "api.outliers",
    "reduce_table": "api.reduction",
    "Reduction": "api.reduction",
    "cluster_texts": "api.texts",
    "predict_texts": "api.texts",
    "TextClusters": "api.texts",
    "TextModel": "apps.text.model",
    "cluster_places": "api.places",
    "PlaceClusters": "api.places",
    "PlaceModel": "apps.places.model",
    "load": "api.model_file",
    "save": "api.model_file",
    "cluster_table": "api.tables",
}
_SUBPACKAGES = ("metrics", "plot")

__all__ = [*_HOMES, *_SUBPACKAGES]


def _import_on_first_use(name: str) -> Any:
    if name in _SUBPACKAGES:
        return import_module(f"steinhaus.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'steinhaus' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"steinhaus.{_HOMES[name]}"), name)
    return value


if not TYPE_CHECKING:  # or a misspelt name would pass a user's type checker
    __getattr__ = _import_on_first_use


def __dir__() -> list[str]:
    return sorted(__all__)
