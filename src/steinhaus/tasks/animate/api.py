"""An animation of k-means on a table in one call."""

import base64
from collections.abc import Callable
from dataclasses import dataclass
from typing import Unpack

import numpy as np

from steinhaus.base.arrays import PathLike
from steinhaus.base.checks import check_choice, check_integer
from steinhaus.io.outputs import plan_file
from steinhaus.kmeans.seeding import starts
from steinhaus.tables import options as shared
from steinhaus.tables.read.reader import TableSource
from steinhaus.tasks.animate.plot import steps_gif
from steinhaus.tasks.animate.steps import AnimationStep, record_steps

_MAX_CLUSTERS = 50


@dataclass(frozen=True, repr=False, eq=False)
class Animation:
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
    points: np.ndarray
    steps: list[AnimationStep]
    notes: list[str]

    def summary(self) -> dict[str, object]:
        last = self.steps[-1]
        return {
            "k": len(last.centers),
            "rows": len(self.points),
            "iterations": last.iteration,
            "frames": len(self.steps),
            "inertia": last.inertia,
            "notes": self.notes,
        }

    def _repr_html_(self) -> str:
        content = base64.b64encode(self.gif).decode()
        return f'<img alt="The steps of k-means" src="data:image/gif;base64,{content}">'


def animate_table(
    table: TableSource,
    k: int = 3,
    *,
    init: str = "random",
    seed: int = 0,
    out: PathLike | None = None,
    force: bool = False,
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
    force : bool
        Replace outputs that were changed, or that steinhaus did not write.
    table, seed, progress, **options
        As in `cluster_table`.

    Examples
    --------
    >>> import pandas as pd
    >>> frame = pd.DataFrame({"x": [0.0, 0.5, 9, 8], "y": [1.5, 0, 9, 7]})
    >>> [step.kind for step in animate_table(frame, k=2, init="farthest").steps]
    ['start', 'assign', 'update', 'end']
    """
    seed = shared.check_options(options, shared.TableOptions, seed)
    k = check_integer("k", k, most=_MAX_CLUSTERS)
    check_choice("init", init, starts.METHODS)
    outputs = plan_file(out, "animate", [".gif"], [table], force, sheet=shared.part(options))
    progress("Reading")
    data = shared.read(table, options)
    view, steps, notes = record_steps(shared.prepare(data, options), k, init, seed)
    progress("Drawing")
    result = Animation(steps_gif(view, steps), view.points, steps, notes)
    if outputs:
        with outputs.staged() as scratch:
            scratch.write_bytes(result.gif)
    return result
