"""SphericalKMeans against faiss's spherical mode: 25 iterations from the same centres."""

from collections.abc import Iterator

import steinhaus as sh
from benchmarks import rivals
from benchmarks.harness import OURS, Options, Table, duration, percent, race, times
from benchmarks.workloads import DENSE


def run(options: Options) -> Iterator[Table]:
    if not options.wants_rival("faiss"):
        return
    table = Table("spherical", ["Data", OURS, "faiss", "Speed", "Cosine distance"])
    for name, X, k in options.load({"embeddings": DENSE["embeddings"]}):
        start = sh.kmeans_plusplus(X, k, random_state=0)[0]
        model = sh.SphericalKMeans(k, init=start, max_iter=25, tol=0)
        contenders = {
            OURS: lambda _, X=X, model=model: model.fit(X).cluster_centers_,
            "faiss": lambda _, X=X, start=start: rivals.faiss_on_all_rows(X, start, 25, True),
        }
        ours, theirs = race(contenders, options).values()
        our_cost, their_cost = (
            (1 - (X @ t.results[0].T).max(axis=1)).sum(dtype=float) for t in (ours, theirs)
        )
        cells = (
            duration(ours.seconds),
            duration(theirs.seconds),
            times(theirs.seconds / ours.seconds),
        )
        table.add(name, *cells, percent(our_cost / their_cost))
    yield table
