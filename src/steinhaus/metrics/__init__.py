"""Measures of a clustering's quality."""

from steinhaus.metrics.elbow import find_elbow as find_elbow
from steinhaus.metrics.gap import GapStatistic as GapStatistic
from steinhaus.metrics.gap import gap_statistic as gap_statistic
from steinhaus.metrics.information import aic_score as aic_score
from steinhaus.metrics.information import bic_score as bic_score
from steinhaus.metrics.separation import calinski_harabasz_score as calinski_harabasz_score
from steinhaus.metrics.separation import davies_bouldin_score as davies_bouldin_score
from steinhaus.metrics.silhouette import SampledSilhouette as SampledSilhouette
from steinhaus.metrics.silhouette import sampled_silhouette as sampled_silhouette
from steinhaus.metrics.silhouette import silhouette_samples as silhouette_samples
from steinhaus.metrics.silhouette import silhouette_score as silhouette_score
from steinhaus.metrics.stability import cluster_stability as cluster_stability
