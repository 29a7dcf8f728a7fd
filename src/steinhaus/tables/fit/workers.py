"""A Dask cluster, and how a table's rows get there. Its workers need not see our disk."""

from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

from steinhaus.base.errors import InputError, quoted
from steinhaus.tables.prepare.rows import Rows

_WAITED_SECONDS, _ATTEMPTS = 10, 3
_BLOCK_BYTES = 2**25
_LEAST_BLOCKS, _LEAST_BLOCK_ROWS = 16, 10_000


@contextmanager
def connected(address: str | None) -> Iterator[Any]:
    """The current client for that scheduler; None without an address."""
    if address is None:
        yield None
        return
    try:
        import distributed
    except ImportError:
        mend = 'in a clone of steinhaus, run pip install ".[dask]"'
        raise InputError(f"--scheduler needs Dask; {mend}") from None
    try:
        if not address.strip():  # Dask would start a cluster of its own
            raise ValueError("it is empty")
        client = distributed.Client(address, timeout=_WAITED_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(
            f"no Dask scheduler answers at {quoted(address)} ({error}); check --scheduler"
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_WAITED_SECONDS)
        except TimeoutError:
            raise InputError(f"the scheduler {quoted(address)} has no worker; start one") from None
        yield client


def fit_on(client: Any, estimator: Any, rows: Rows) -> None:
    """A worker's rows are lost with it, so then all are sent again. The result is the same."""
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
        "the rows, and add --checkpoint to keep the progress"
    ) from failure


def _send_rows(client: Any, rows: Rows) -> dict[str, Any]:
    """The arguments of `fit` as Dask arrays, whose blocks are dealt to the workers in turn."""
    import dask.array

    most = max(1, _BLOCK_BYTES // (8 * rows.matrix.shape[1]))
    step = min(most, max(_LEAST_BLOCK_ROWS, -(-len(rows) // _LEAST_BLOCKS)))
    workers = sorted(client.nthreads())

    def sent(source: Any) -> Any:
        blocks = []
        for turn, start in enumerate(range(0, len(rows), step)):
            block = source[start : start + step]
            (future,) = client.scatter([block], [workers[turn % len(workers)]], hash=False)
            blocks.append(dask.array.from_delayed(future, block.shape, block.dtype))
        return dask.array.concatenate(blocks)

    weights = None if rows.weights is None else sent(rows.weights)
    return {"X": sent(rows.matrix), "sample_weight": weights}
