"""Which assigner runs: the one asked for as far as memory allows, or the one that pays."""

import math

from steinhaus.base import tuning
from steinhaus.core.assign.base import Assigner
from steinhaus.core.assign.filtering import Filtering
from steinhaus.core.assign.hamerly import Hamerly
from steinhaus.core.assign.yinyang import Elkan, Yinyang
from steinhaus.core.centers import CenterSet
from steinhaus.jit.cpu import LANES

#: Each method, then the coarser ones that replace it when its bounds do not fit.
METHODS: dict[str, tuple[type[Hamerly | Yinyang | Filtering], ...]] = {
    "lloyd": (),
    "hamerly": (Hamerly,),
    "yinyang": (Yinyang, Hamerly),
    "elkan": (Elkan, Yinyang, Hamerly),
    "filtering": (Filtering, Hamerly),
}


def _best_guess(centers: CenterSet) -> str:
    data = centers.data
    n_centers = len(centers)
    if data.n_rows * n_centers * data.row_work < tuning.BOUNDS_MIN_WORK or n_centers == 1:
        return "lloyd"
    if data.n_columns == 1 and n_centers > LANES:
        return "filtering"
    if data.n_columns >= tuning.YINYANG_MIN_COLUMNS and n_centers > LANES:
        return "yinyang"
    return "hamerly"


def _fits(method: type[Hamerly | Yinyang | Filtering], centers: CenterSet, in_blocks: bool) -> bool:
    data = centers.data
    if in_blocks and method in (Hamerly, Filtering):
        # Margins are kept for the blocks that fit in memory; a tree needs all the rows at once.
        return method is Hamerly
    # Only Hamerly has a path for sparse rows.
    return (method is Hamerly or not data.is_sparse) and method.memory(centers) <= data.memory


class AssignerChoice:
    """The assigner for each pass of one run. Only "auto" changes it on the way."""

    def __init__(self, centers: CenterSet, algorithm: str, in_blocks: bool = False) -> None:
        methods = METHODS[_best_guess(centers) if algorithm == "auto" else algorithm]
        self.method = next((each for each in methods if _fits(each, centers, in_blocks)), Assigner)
        self._may_switch = algorithm == "auto" and self.method is not Assigner
        self._may_group = len(centers) > 3 * LANES and _fits(Yinyang, centers, in_blocks)
        self._paused = self.method
        self._retry_below = 0.0
        self._poor_passes = 0
        self._passes = {self.method.name: 0}

    @property
    def main_name(self) -> str:
        """Return the method that made the most passes."""
        return max(self._passes, key=self._passes.__getitem__)

    def review(self, assigner: Assigner, n_moved: int) -> None:
        """Learn from a pass. Bounds that do not pay yet are tried again once fewer rows move."""
        if not self._may_switch:
            return
        self._passes[assigner.name] = self._passes.get(assigner.name, 0) + 1
        if self.method is Assigner:
            if n_moved < self._retry_below:
                self.method = self._paused
            return
        to_groups = self.method is Hamerly and self._may_group
        limit = tuning.YINYANG_ROW_WORK + 0.4 * assigner.full_work if to_groups else math.inf
        is_poor = assigner.row_work > min(limit, 1.1 * assigner.full_work)
        self._poor_passes = self._poor_passes + 1 if is_poor else 0
        if self._poor_passes == tuning.POOR_PASSES:
            self._poor_passes = 0
            self._paused = self.method
            self._retry_below = n_moved / 3
            self.method = Yinyang if assigner.row_work > limit else Assigner
