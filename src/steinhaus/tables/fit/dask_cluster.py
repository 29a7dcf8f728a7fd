"""Connecting to a Dask cluster and sending it a table's rows. Its workers need not see our disk."""

from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import TYPE_CHECKING

from sklearn.base import BaseEstimator

from steinhaus.base.errors import InputError, option, quoted
from steinhaus.tables.prepare.rows import Rows
from steinhaus.tables.store.spans import Source

if TYPE_CHECKING:
    from dask.array import Array
    from distributed import Client

_WAITED_SECONDS = 10
_ATTEMPTS = 3
_BLOCK_BYTES = 2**25
_MIN_BLOCKS = 16
_MIN_BLOCK_ROWS = 10_000


@contextmanager
def connected(address: str | None) -> Iterator["Client | None"]:
    """Yield a client for that scheduler, or None without an address."""
    if address is None:
        yield None
        return
    try:
        import distributed
    except ImportError:
        fix = 'in a clone of steinhaus, run pip install ".[dask]"'
        raise InputError(f"{option('scheduler')} needs Dask; {fix}") from None
    try:
        if not address.strip():  # Dask would start a cluster of its own
            raise ValueError("it is empty")
        client = distributed.Client(address, timeout=_WAITED_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(
            f"no Dask scheduler answers at {quoted(address)} ({error}); check {option('scheduler')}"
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_WAITED_SECONDS)
        except TimeoutError:
            raise InputError(f"the scheduler {quoted(address)} has no worker; start one") from None
        yield client


def fit_on(client: "Client", estimator: BaseEstimator, rows: Rows) -> None:
    """Fit on the cluster. If a worker is lost, send all rows again; the result is the same."""
    import distributed

    for _ in range(_ATTEMPTS):
        try:
            client.wait_for_workers(1, timeout=_WAITED_SECONDS)
            estimator.fit(**_send_rows(client, rows))
            return
        except (CancelledError, OSError, distributed.KilledWorker) as error:
            failure = error
            if client.status != "running":
                break
    raise InputError(
        "the Dask cluster keeps losing workers, or has gone; check that they have the memory for "
        f"the rows, and add {option('checkpoint')} to keep the progress"
    ) from failure


def _send_rows(client: "Client", rows: Rows) -> dict[str, "Array | None"]:
    """Return the arguments of `fit` as Dask arrays, whose blocks go to the workers in turn."""
    import dask.array

    most = max(1, _BLOCK_BYTES // (8 * rows.matrix.shape[1]))
    step = min(most, max(_MIN_BLOCK_ROWS, -(-len(rows) // _MIN_BLOCKS)))
    workers = sorted(client.nthreads())

    def sent(source: Source) -> "Array":
        blocks = []
        for turn, start in enumerate(range(0, len(rows), step)):
            block = source[start : start + step]
            (future,) = client.scatter([block], [workers[turn % len(workers)]], hash=False)
            blocks.append(dask.array.from_delayed(future, block.shape, block.dtype))
        return dask.array.concatenate(blocks)

    weights = None if rows.weights is None else sent(rows.weights)
    return {"X": sent(rows.matrix), "sample_weight": weights}
