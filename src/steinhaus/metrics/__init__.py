"""Measures of a clustering's quality."""

from steinhaus.metrics.silhouette import SampledSilhouette as SampledSilhouette
from steinhaus.metrics.silhouette import sampled_silhouette as sampled_silhouette
from steinhaus.metrics.silhouette import silhouette_samples as silhouette_samples
from steinhaus.metrics.silhouette import silhouette_score as silhouette_score
