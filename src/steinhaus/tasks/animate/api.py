"""An animation of k-means on a table in one call."""

import base64
import os
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Unpack

from steinhaus.base.errors import InputError
from steinhaus.io.outputs import check_output_file, staged_file
from steinhaus.tables import options as shared
from steinhaus.tables.read.reader import TableSource
from steinhaus.tasks.animate.plot import steps_gif
from steinhaus.tasks.animate.steps import MOST_CLUSTERS, Recording, record_steps


@dataclass(frozen=True, repr=False, eq=False)
class Animation(Recording):
    """The steps of one run of Lloyd's algorithm. A notebook plays it.

    Attributes
    ----------
    gif : bytes
    points : ndarray of shape (rows, 2)
        What was clustered and drawn.
    steps : list
        One for each frame, with its `kind` ("start", "assign", "update" or "end"), `iteration`,
        `centers`, `labels` and `inertia`.
    notes : list of str
    """

    gif: bytes

    def _repr_html_(self) -> str:
        content = base64.b64encode(self.gif).decode()
        return f'<img alt="The steps of k-means" src="data:image/gif;base64,{content}">'


def animate_table(
    table: TableSource,
    k: int = 3,
    *,
    init: str = "random",
    seed: int = 0,
    out: str | os.PathLike[str] | None = None,
    progress: Callable[[str], object] = lambda step: None,
    **options: Unpack[shared.TableOptions],
) -> Animation:
    """Show k-means' assignments and updates, as `steinhaus animate` does.

    Parameters
    ----------
    k : int
    init : str
        A start that `KMeans` knows by name. From "random" there is most to see.
    out : path, optional
        The GIF file.
    table, seed, progress, **options
        As in `cluster_table`.

    Examples
    --------
    >>> import pandas as pd
    >>> frame = pd.DataFrame({"x": [0.0, 0.5, 9, 8], "y": [1.5, 0, 9, 7]})
    >>> [step.kind for step in animate_table(frame, k=2, init="farthest").steps]
    ['start', 'assign', 'update', 'end']
    """
    shared.check_options(options, shared.TableOptions, seed)
    if not isinstance(k, Integral) or not 1 <= int(k) <= MOST_CLUSTERS:
        raise InputError(f"-k takes a number from 1 to {MOST_CLUSTERS} here, not {k!r}")
    if out is not None and Path(out).suffix.lower() != ".gif":
        raise InputError(f"the animation is a GIF, so give --out a name in .gif, not {str(out)!r}")
    progress("Reading")
    data = shared.read(table, options)
    if out is not None:
        check_output_file(Path(out), shared.input_paths(data))
    recording = record_steps(shared.prepare(data, options), int(k), init, int(seed))
    progress("Drawing")
    result = Animation(**vars(recording), gif=steps_gif(recording))
    if out is not None:
        with staged_file(Path(out), shared.input_paths(data)) as scratch:
            scratch.write_bytes(result.gif)
    return result
