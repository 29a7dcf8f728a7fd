"""What a reader should know before acting on the clusters."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from steinhaus.base.errors import counted
from steinhaus.kmeans.base.voting import are_tiny
from steinhaus.tables.explain.naming import standard_scores
from steinhaus.tables.fit.choose_k import KScores
from steinhaus.tables.fit.clustering import Clustering
from steinhaus.tables.fit.quality import STABLE, WEAK_SILHOUETTE
from steinhaus.tables.prepare.distribution import Distribution
from steinhaus.tables.prepare.rows import Rows
from steinhaus.tables.prepare.sampling import lowest_rows
from steinhaus.tables.store import spans
from steinhaus.tables.wording import listed, percent, shortened

_BORDER = 0.1  # of the way between two centres: a row this near to the middle is a close call
_TWIN = 0.98


class Caution(NamedTuple):
    title: str
    text: str


def find_cautions(
    result: Clustering, survey: KScores | None, stability: np.ndarray, sample: Rows
) -> list[Caution]:
    return [
        *_no_grouping(result, survey),
        *_overlap(result, sample),
        *_instability(stability),
        *_tiny_clusters(result),
        *_outliers(result),
        *_deciding_flags(result),
        *_twin_columns(result, sample),
        *_gaps(result),
        *_chosen_by_outcome(result),
    ]


def _segments(numbers: list[int]) -> str:
    if len(numbers) == 1:
        return f"Segment {numbers[0]}"
    if len(numbers) > 8:
        return f"{len(numbers)} segments"
    return f"Segments {', '.join(map(str, numbers[:-1]))} and {numbers[-1]}"


def _no_grouping(result: Clustering, survey: KScores | None) -> Iterator[Caution]:
    if survey and not survey.has_clusters and result.k > 1:
        yield Caution(
            "No natural grouping",
            "No clear gaps divide the rows. The segments are a practical way to split them, but "
            "they shade into each other and are not distinct kinds.",
        )
    if (share := result.noise / len(result.prepared.rows)) > 0.2:
        yield Caution("Much noise", f"{percent(share)} of the rows belong to no segment.")


def _overlap(result: Clustering, sample: Rows) -> Iterator[Caution]:
    if result.method.by_density or result.silhouette is None:
        return
    if getattr(result.estimator, "linkage", "") == "single":
        return
    sentences = []
    if round(result.silhouette, 2) <= WEAK_SILHOUETTE:
        sentences.append(
            f"The silhouette is {result.silhouette:.2f}; up to {WEAK_SILHOUETTE} counts as weak."
        )
    sample = sample.take(result.labels[sample.places] >= 0)
    own = result.labels[sample.places]
    centers, is_euclidean = result.model.centers, result.method.metric == "euclidean"
    near, other, rival = result.distances[sample.places], np.empty(len(own)), np.empty_like(own)
    for span in spans.spans(len(own), 8 * result.k):
        if is_euclidean:
            distances = cdist(sample.matrix[span], centers)
        else:
            distances = np.array(result.estimator.transform(sample.take(span).input))
        distances[np.arange(len(distances)), own[span]] = np.inf
        other[span], rival[span] = distances.min(axis=1), distances.argmin(axis=1)
    if is_euclidean:  # with many columns, all distances are of a size, and their ratio says little
        is_close = other**2 - near**2 < 2 * _BORDER * np.square(centers[own] - centers[rival]).sum(
            axis=1
        )
    else:
        is_close = other < (1 + _BORDER) * near
    if is_close.mean() > 0.1:
        pairs = np.sort(np.c_[own, rival][is_close], axis=1)
        distinct, counts = np.unique(pairs, axis=0, return_counts=True)
        first, second = distinct[counts.argmax()]
        where = f", most of all between segments {first} and {second}" * (result.k > 2)
        sentences.append(
            f"{percent(is_close.mean())} of the rows lie close to a border"
            f"{where}. Their labels are close calls."
        )
    if sentences:
        yield Caution("Segments overlap", " ".join(sentences))


def _instability(stability: np.ndarray) -> Iterator[Caution]:
    if shaky := np.flatnonzero(stability < STABLE).tolist():
        yield Caution(
            "Not stable",
            f"{_segments(shaky)} came out differently when the rows were drawn again. "
            "Another sample of the same kind may not give the same.",
        )


def _tiny_clusters(result: Clustering) -> Iterator[Caution]:
    sizes = np.array(result.sizes)
    is_tiny = are_tiny(sizes) | ((sizes < 3) & (sizes.mean() > 10))
    if tiny := np.flatnonzero(is_tiny).tolist():
        yield Caution(
            "Very small segments",
            f"{_segments(tiny)}, with {counted(int(sizes[tiny].sum()), 'row')}, may be outliers "
            "or errors in the data more than a group. --method trimmed sets such rows aside.",
        )


def _outliers(result: Clustering) -> Iterator[Caution]:
    if result.method.votes or result.method.name in ("kmedians", "kmedoids", "spherical"):
        return
    weights = result.groups.weights
    distances = spans.derived(
        lambda own, labels, weights: np.where((labels >= 0) & (weights > 0), own, np.nan),
        result.distances,
        result.labels,
        weights,
    )
    unweighted, weighted = Distribution(distances), Distribution(distances, weights)
    far = 3 * unweighted.quantile(0.75)
    count = int(unweighted.sum(lambda own: own > far))
    # Where most rows sit on their centres, as rows of categories do, all the others seem far.
    if not 0 < count <= max(3, 0.05 * unweighted.count):
        return
    if (share := weighted.sum(lambda own: own**2 * (own > far)) / weighted.sum(np.square)) > 0.1:
        one_label = spans.derived(np.zeros_like, result.labels)
        rows = lowest_rows(spans.derived(np.negative, distances), one_label, min(3, count))[0]
        farthest = result.table.row_numbers[rows]
        yield Caution(
            "Outliers pull",
            f"{percent(share)} of the spread comes from {counted(count, 'far row')}, "
            f"the farthest in row{'s' * (len(farthest) > 1)} {listed(farthest)}. Far rows drag "
            "the centres toward them: check them, or use --method trimmed or kmedoids.",
        )


def _deciding_flags(result: Clustering) -> Iterator[Caution]:
    flags = [p for p in result.profiles if p.statistic == "share" and 0 < p.values[-1] < 1]
    deciding = [
        shortened(profile.column)
        for profile in flags
        if result.k > 1
        and (np.abs(profile.values[:-1] - 0.5) > 0.48).all()
        and np.ptp(profile.values) > 0.9
    ]
    if deciding and len(result.columns) > 1 and "unrelated" not in result.left_out.values():
        yield Caution(
            "A yes-or-no column decides",
            f"The segments follow {listed(dict.fromkeys(deciding))} almost exactly. If that is an "
            "outcome or known already, leave it out with --ignore: it then describes the segments.",
        )


def _twin_columns(result: Clustering, sample: Rows) -> Iterator[Caution]:
    numeric = [profile for profile in result.profiles if profile.category is None][:500]
    if len(sample) < 30 or len(numeric) < 3:
        return
    scores = standard_scores(sample.matrix[:, np.array([profile.position for profile in numeric])])
    twins = np.argwhere(np.triu(np.abs(scores.T @ scores) > _TWIN, 1))
    if len(twins):
        pairs = (" and ".join(shortened(numeric[at].column) for at in pair) for pair in twins)
        yield Caution(
            "Columns count twice",
            f"These say nearly the same, which doubles their weight: {listed(pairs, 180)}. "
            "Leave one of each pair out with --ignore.",
        )


def _chosen_by_outcome(result: Clustering) -> Iterator[Caution]:
    if "unrelated" in result.left_out.values():
        yield Caution(
            "The outcome chose the columns",
            "New rows may differ a little less between the segments than these do. A column that "
            "is filled in only once the outcome is known foretells nothing: use --ignore on it.",
        )


def _gaps(result: Clustering) -> Iterator[Caution]:
    rows = len(result.prepared.rows)
    holed = [
        f"{shortened(name)} ({percent(count / rows)})"
        for name, count in result.missing.items()
        if count > 0.1 * rows and name not in result.prepared.choice.encoded
    ]
    if holed:
        yield Caution(
            "Many cells are filled in",
            f"Missing cells got the median, which makes rows look more alike: {listed(holed)}.",
        )
