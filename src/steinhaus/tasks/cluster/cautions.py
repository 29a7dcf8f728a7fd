"""What a reader should know before acting on the clusters."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from steinhaus.base.errors import counted, option
from steinhaus.kmeans.base.voting import are_tiny
from steinhaus.tables.explain.naming import standard_scores
from steinhaus.tables.explain.profiles import without_repeats
from steinhaus.tables.fit.choose_k import KScores
from steinhaus.tables.fit.quality import STABLE, WEAK_SILHOUETTE
from steinhaus.tables.formatting import listed, percent, shortened
from steinhaus.tables.prepare.distribution import Distribution
from steinhaus.tables.prepare.rows import LoadedRows
from steinhaus.tables.prepare.sampling import lowest_rows
from steinhaus.tables.store import spans
from steinhaus.tasks.cluster.clustering import TableClusters

_BORDER = 0.1  # of the way between two centres: a row this near to the middle is a close call
_HIGH_CORRELATION = 0.98


class Caution(NamedTuple):
    title: str
    text: str


class Finding(NamedTuple):
    title: str
    text: str  # for the client
    advice: str = ""  # for whoever runs the command

    @property
    def caution(self) -> Caution:
        return Caution(self.title, f"{self.text} {self.advice}".strip())


def find_weaknesses(
    result: TableClusters, k_scores: KScores | None, stability: np.ndarray, sample: LoadedRows
) -> list[Finding]:
    return [
        *_no_grouping(result, k_scores),
        *_overlap(result, sample),
        *_instability(stability),
        *_tiny_clusters(result),
        *_outliers(result),
        *_deciding_flags(result),
        *_correlated_columns(result, sample),
        *_missing_values(result),
        *_chosen_by_outcome(result),
    ]


def _segments(numbers: list[int]) -> str:
    if len(numbers) == 1:
        return f"Segment {numbers[0]}"
    if len(numbers) > 8:
        return f"{len(numbers)} segments"
    return f"Segments {', '.join(map(str, numbers[:-1]))} and {numbers[-1]}"


def _no_grouping(result: TableClusters, k_scores: KScores | None) -> Iterator[Finding]:
    if k_scores and not k_scores.has_clusters and result.k > 1:
        yield Finding(
            "No natural grouping",
            "No clear gaps divide the rows. The segments are a practical way to split them, but "
            "they shade into each other and are not distinct kinds.",
        )
    if (share := result.noise / len(result.prepared.rows)) > 0.2:
        yield Finding("Much noise", f"{percent(share)} of the rows belong to no segment.")


def _overlap(result: TableClusters, sample: LoadedRows) -> Iterator[Finding]:
    if result.method.by_density or result.silhouette is None:
        return
    if getattr(result.estimator, "linkage", "") == "single":
        return
    sentences = []
    if round(result.silhouette, 2) <= WEAK_SILHOUETTE:
        sentences.append(f"The separation is weak (silhouette {result.silhouette:.2f}).")
    sample = sample.take(result.labels[sample.places] >= 0)
    labels = result.labels[sample.places]
    centers, owners = result.model.centers, result.model.center_segments
    is_euclidean = result.method.metric == "euclidean"
    near = result.distances[sample.places]
    other = np.empty(len(labels))  # the distance to the nearest centre of another segment
    own, rival = np.empty((2, len(labels)), int)
    for span in spans.spans(len(labels), 32 * len(centers)):
        if is_euclidean:
            distances = cdist(sample.matrix[span], centers)
        else:
            distances = np.array(result.estimator.transform(sample.take(span).input))
        is_own = owners == labels[span, None]
        own[span] = np.where(is_own, distances, np.inf).argmin(axis=1)
        distances[is_own] = np.inf
        other[span], rival[span] = distances.min(axis=1), distances.argmin(axis=1)
    if is_euclidean:  # with many columns, all distances are similar, and their ratio says little
        apart = np.square(centers[own] - centers[rival]).sum(axis=1)
        is_close = other**2 - near**2 < 2 * _BORDER * apart
    else:
        is_close = other < (1 + _BORDER) * near
    if is_close.mean() > 0.1:
        pairs = np.sort(np.c_[labels, owners[rival]][is_close], axis=1)
        distinct, counts = np.unique(pairs, axis=0, return_counts=True)
        first, second = distinct[counts.argmax()]
        where = f", most of all between segments {first} and {second}" * (result.k > 2)
        sentences.append(
            f"{percent(is_close.mean())} of the rows lie close to a border"
            f"{where}. Their labels are close calls."
        )
    if sentences:
        yield Finding("Segments overlap", " ".join(sentences))


def _instability(stability: np.ndarray) -> Iterator[Finding]:
    if unstable := np.flatnonzero(stability < STABLE).tolist():
        yield Finding(
            "Not stable",
            f"{_segments(unstable)} came out differently when the rows were drawn again. "
            "Another sample of the same kind may not give the same.",
        )


def _tiny_clusters(result: TableClusters) -> Iterator[Finding]:
    sizes, numbers = np.array(result.sizes), np.array(result.numbers)
    used = sizes[numbers]
    if tiny := numbers[are_tiny(used) | ((used < 3) & (used.mean() > 10))].tolist():
        yield Finding(
            "Very small segments",
            f"{_segments(tiny)}, with {counted(int(sizes[tiny].sum()), 'row')}, may be outliers "
            "or errors more than a group.",
            f"{option('method', 'trimmed')} sets such rows aside.",
        )


def _outliers(result: TableClusters) -> Iterator[Finding]:
    if result.method.votes or result.method.name in ("kmedians", "kmedoids", "spherical"):
        return
    distances = spans.derived(
        lambda part, labels: np.where(labels >= 0, part, np.nan),
        result.groups.counted(result.distances),
        result.labels,
    )
    unweighted, weighted = Distribution(distances), Distribution(distances, result.groups.weights)
    far = 3 * unweighted.quantile(0.75)
    count = int(unweighted.sum(lambda part: part > far))
    # Where most rows sit on their centres, as rows of categories do, all the others seem far.
    if not 0 < count <= max(3, 0.05 * unweighted.count):
        return
    if (share := weighted.sum(lambda part: part**2 * (part > far)) / weighted.sum(np.square)) > 0.1:
        one_label = spans.derived(np.zeros_like, result.labels)
        rows = lowest_rows(spans.derived(np.negative, distances), one_label, min(3, count))[0]
        farthest = result.table.row_numbers[rows]
        yield Finding(
            "Outliers pull",
            f"{percent(share)} of the spread comes from {counted(count, 'far row')}, "
            f"the farthest in row{'s' * (len(farthest) > 1)} {listed(farthest)}. Far rows drag "
            "the centres toward them.",
            f"Check those rows, or use {option('method')} trimmed or kmedoids.",
        )


def _deciding_flags(result: TableClusters) -> Iterator[Finding]:
    profiles = without_repeats(result.profiles)
    flags = [p for p in profiles if p.statistic == "share" and 0 < p.values[-1] < 1]
    deciding = [
        shortened(profile.column)
        for profile in flags
        if result.k > 1
        and (np.abs(profile.values[result.numbers] - 0.5) > 0.48).all()
        and np.ptp(profile.values[result.numbers]) > 0.9
    ]
    if deciding and len(result.columns) > 1 and "unrelated" not in result.left_out.values():
        is_category = sum(shortened(p.column) == deciding[0] for p in flags) > 2
        yield Finding(
            "A category decides" if is_category else "A yes-or-no column decides",
            f"The segments follow {listed(dict.fromkeys(deciding))} almost exactly.",
            f"If that is an outcome or known already, use {option('ignore')}: "
            "it then describes the segments.",
        )


def _correlated_columns(result: TableClusters, sample: LoadedRows) -> Iterator[Finding]:
    numeric = [profile for profile in result.profiles if profile.category is None][:500]
    if len(sample) < 30 or len(numeric) < 3:
        return
    scores = standard_scores(sample.matrix[:, np.array([profile.position for profile in numeric])])
    correlated = np.argwhere(np.triu(np.abs(scores.T @ scores) > _HIGH_CORRELATION, 1))
    if len(correlated):
        pairs = (" and ".join(shortened(numeric[at].column) for at in pair) for pair in correlated)
        yield Finding(
            "Columns count twice",
            f"These say nearly the same, which doubles their weight: {listed(pairs, 180)}.",
            f"Leave one of each pair out with {option('ignore')}.",
        )


def _chosen_by_outcome(result: TableClusters) -> Iterator[Finding]:
    if "unrelated" in result.left_out.values():
        yield Finding(
            "The outcome chose the columns",
            "New rows may differ a little less between the segments than these do.",
            "A column that is filled in after the outcome predicts nothing: "
            f"use {option('ignore')} on it.",
        )


def _missing_values(result: TableClusters) -> Iterator[Finding]:
    rows = len(result.prepared.rows)
    incomplete = [
        f"{shortened(name)} ({percent(count / rows)})"
        for name, count in result.missing.items()
        if count > 0.1 * rows and name not in result.prepared.choice.encoded
    ]
    if incomplete:
        yield Finding(
            "Many cells are filled in",
            f"Missing values are estimated, which makes rows more alike: {listed(incomplete)}.",
        )
