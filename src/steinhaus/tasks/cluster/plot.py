"""How the hierarchical and density methods came to their clusters."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.ticker import LogLocator, MaxNLocator

from steinhaus.methods.density.estimator import Dbscan, Optics
from steinhaus.methods.hierarchical.estimator import Hierarchical
from steinhaus.plot.style import INK, MUTED, axes, cluster_colors

_BRANCHES = 40


def dendrogram(model: Hierarchical, ax: Axes) -> None:
    """Draw the top of the tree, with the cut and each cluster's number under its branches."""
    from scipy.cluster import hierarchy

    tree = model.tree_
    k = model.n_clusters_
    label_of_node = model.leaf_labels_.tolist()
    for left, right in tree[:, :2].astype(int).tolist():
        label = label_of_node[left]
        label_of_node.append(label if label == label_of_node[right] else -1)
    drawn = hierarchy.dendrogram(
        tree,
        p=max(2, min(_BRANCHES, 1 + int(np.count_nonzero(tree[:, 2])))),
        truncate_mode="lastp",
        no_labels=True,
        link_color_func=lambda node: to_hex(cluster_colors([label_of_node[node]])[0]),
        ax=axes(ax),
    )
    if 1 < k <= min(len(tree), _BRANCHES):
        ax.axhline(tree[-k:][:2, 2].mean(), color=INK, linestyle="--", linewidth=1)
    if k <= _BRANCHES // 2:
        owners = np.array([label_of_node[node] for node in drawn["leaves"]])
        numbers = np.unique(owners[owners >= 0])
        # SciPy puts the branches at 5, 15, 25 and so on.
        middles = [5 + 10 * np.flatnonzero(owners == number).mean() for number in numbers]
        ax.set_xticks(middles, list(map(str, numbers)))
        ax.tick_params(axis="x", labelbottom=True)
    ax.set(xlabel="cluster", ylabel="distance at which they merge")


def reachability(model: Optics, ax: Axes) -> None:
    """Draw the rows' reachability in the order of OPTICS. Clusters are valleys."""
    heights, labels = model.reachability_, model.voter_labels_
    finite = heights[np.isfinite(heights)]
    top = 1.5 * max(float(np.quantile(finite, 0.99)), model.reach_) or 1.0
    ax = axes(ax)
    starts = np.flatnonzero(np.diff(labels, prepend=-2))
    for start, stop in zip(starts, [*starts[1:], len(labels)], strict=True):
        color = cluster_colors(labels[start : start + 1])[0]
        edges = np.arange(start, stop + 1)
        ax.stairs(heights[start:stop].clip(max=top), edges, fill=True, color=color, rasterized=True)
    if model.eps_ is not None:
        ax.axhline(model.eps_, color=INK, linestyle="--", linewidth=1)
    ax.set(xlabel="rows, in the order visited", ylabel="reachability")
    ax.set(xlim=(0, len(labels)), ylim=(0, top))


def counts_by_radius(model: Dbscan, ax: Axes) -> None:
    """Draw the number of clusters as DBSCAN's radius grows, and mark the chosen radius."""
    low, high, counts = model.counts_by_radius_.T
    start = int((counts > 0).argmax())
    ax = axes(ax)
    ax.stairs(counts[start:], np.r_[low[start:], high[-1]], color=INK, baseline=None)
    ax.axvline(model.eps_, color=MUTED, linestyle="--", label=f"chosen eps={model.eps_:.3g}")
    ax.set(xscale="log", xlabel="radius, eps", ylabel="number of clusters", ylim=(0, None))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    ax.xaxis.set_minor_formatter("")
    ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend(frameon=False)
