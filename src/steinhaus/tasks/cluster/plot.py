"""The charts of how a method came to its clusters, and of how well they fit."""

import numpy as np
import pandas as pd

from steinhaus.methods.density.estimator import Dbscan, Optics
from steinhaus.methods.hierarchical.estimator import Hierarchical
from steinhaus.plot.colors import INK, color
from steinhaus.plot.silhouette_bands import silhouette_bands
from steinhaus.tables.fit.quality import Silhouettes
from steinhaus.tables.report.chart import Chart, Scale, extent, linear, logarithmic, steps

_BRANCHES = 40
_MOST_NAMES = 14
_WIDE = 640, 320


def by_count(values: pd.Series, chosen: int, title: str, from_zero: bool = False) -> Chart:
    """Draw a criterion against k, and mark the chosen k."""
    x = linear(*extent([*values.index, chosen]), "number of segments", is_whole=True)
    low, high = extent(values, 0.08)
    chart = Chart(x, linear(0 if from_zero else low, high, title))
    chart.vertical(chosen, "chosen")
    chart.line(values.index, values, color(0), 2)
    for k, value in values.dropna().items():
        chart.circle(k, value, 5 if k == chosen else 3, INK if k == chosen else color(0))
    return chart


def silhouettes(measured: Silhouettes) -> Chart:
    """Draw each cluster's sorted silhouettes, as a band as thick as the cluster is large."""
    numbers, places = np.unique(measured.labels, return_inverse=True)
    bands = silhouette_bands(measured.values, places, np.full(len(places), 1 / len(places)))
    ticks = [
        (edges[[0, -1]].mean(), str(at)) for at, (edges, _) in zip(numbers, bands, strict=True)
    ]
    y = Scale(bands[-1][0][-1], -0.02, "segment", dict(ticks[:: 1 + len(ticks) // _MOST_NAMES]))
    chart = Chart(linear(min(measured.values.min(), 0) - 0.02, 1, "silhouette"), y)
    for number, band in zip(numbers.tolist(), bands, strict=True):
        chart.area(*steps(*band)[::-1], color(number))
    chart.vertical(measured.mean, f"mean {measured.mean:.2f}")
    return chart


def dendrogram(model: Hierarchical, segments: np.ndarray) -> Chart:
    """Draw the top of the tree, with the cut and each cluster's segment under its branches."""
    from scipy.cluster import hierarchy

    tree = model.tree_
    k = model.n_clusters_
    label_of_node = np.append(segments, -1)[model.leaf_labels_].tolist()
    for left, right in tree[:, :2].astype(int).tolist():
        label = label_of_node[left]
        label_of_node.append(label if label == label_of_node[right] else -1)
    drawn = hierarchy.dendrogram(
        tree,
        p=max(2, min(_BRANCHES, 1 + int(np.count_nonzero(tree[:, 2])))),
        truncate_mode="lastp",
        no_plot=True,
        link_color_func=lambda node: color(label_of_node[node]),
    )
    owners = np.array([label_of_node[node] for node in drawn["leaves"]])
    numbers = np.unique(owners[owners >= 0]).tolist() if k <= _BRANCHES // 2 else []
    # SciPy puts the branches at 5, 15, 25 and so on.
    ticks = {5 + 10 * np.flatnonzero(owners == at).mean(): str(at) for at in numbers}
    y = linear(0, 1.05 * tree[:, 2].max(), "distance at which they merge")
    chart = Chart(Scale(0, 10 * len(owners), "segment", ticks), y, _WIDE)
    for link in zip(drawn["icoord"], drawn["dcoord"], drawn["color_list"], strict=True):
        chart.line(*link)
    if 1 < k <= min(len(tree), _BRANCHES):
        chart.horizontal(tree[-k:][:2, 2].mean())
    return chart


def reachability(model: Optics, segments: np.ndarray) -> Chart:
    """Draw the rows' reachability in the order of OPTICS. Clusters are valleys."""
    heights, labels = model.reachability_, np.append(segments, -1)[model.voter_labels_]
    finite = heights[np.isfinite(heights)]
    top = 1.5 * max(float(np.quantile(finite, 0.99)), model.reach_) or 1.0
    x = linear(0, len(labels), "rows, in the order visited")
    chart = Chart(x, linear(0, top, "reachability"), _WIDE)
    starts = np.flatnonzero(np.diff(labels, prepend=-2))
    for start, stop in zip(starts, [*starts[1:], len(labels)], strict=True):
        outline = steps(np.arange(start, stop + 1), heights[start:stop].clip(max=top))
        chart.area(*outline, color(labels[start]))
    if model.eps_ is not None:
        chart.horizontal(model.eps_)
    return chart


def counts_by_radius(model: Dbscan) -> Chart:
    """Draw the number of clusters as DBSCAN's radius grows, and mark the chosen radius."""
    low, high, counts = model.counts_by_radius_.T
    start = int((counts > 0).argmax())
    edges = np.r_[low[start:], high[-1]]
    radii = np.r_[edges, model.eps_]
    least, most = np.exp(extent(np.log(radii[radii > 0])))
    y = linear(0, 1.08 * max(counts.max(), 1), "number of clusters", is_whole=True)
    chart = Chart(logarithmic(least, most, "radius, eps"), y, _WIDE)
    across, up = steps(edges.clip(least, most), counts[start:])
    chart.line(across[1:-1], up[1:-1])
    chart.vertical(max(model.eps_, least), f"chosen eps={model.eps_:.3g}")
    return chart
