"""Which assigner runs: the one asked for as far as memory allows, or the one that pays."""

from steinhaus.core.assign.base import Assigner
from steinhaus.core.assign.filtering import Filtering
from steinhaus.core.assign.hamerly import Hamerly
from steinhaus.core.assign.yinyang import Elkan, Yinyang
from steinhaus.core.centers import CenterSet
from steinhaus.jit.cpu import LANES

#: Each method, then the coarser ones that stand in when its bounds do not fit.
METHODS: dict[str, tuple[type[Hamerly | Yinyang | Filtering], ...]] = {
    "lloyd": (),
    "hamerly": (Hamerly,),
    "yinyang": (Yinyang, Hamerly),
    "elkan": (Elkan, Yinyang, Hamerly),
    "filtering": (Filtering, Hamerly),
}
# Only this one has a path for sparse rows.
_FOR_SPARSE = (Hamerly,)
# Below this many multiply-adds in a full pass, bounds cost more than they save.
_SMALL_PASS = 3e6
# What bounds per group cost a row, however well they prune.
_GROUPS_WORK = 1000
# The first pass with new bounds is always a full one.
_PATIENCE = 4


def _best_guess(centers: CenterSet) -> str:
    data, n_centers = centers.data, len(centers)
    if data.n_rows * n_centers * data.row_work < _SMALL_PASS or n_centers == 1:
        return "lloyd"
    if data.n_columns == 1 and n_centers > LANES:
        return "filtering"
    if data.n_columns >= 48 and n_centers > LANES:
        return "yinyang"
    return "hamerly"


def _fits(method: type[Hamerly | Yinyang | Filtering], centers: CenterSet, in_blocks: bool) -> bool:
    data = centers.data
    if in_blocks and method in (Hamerly, Filtering):
        # Margins are kept for the blocks that have room; a tree needs all the rows at once.
        return method is Hamerly
    return (method in _FOR_SPARSE or not data.is_sparse) and method.memory(centers) <= data.memory


class Choice:
    """The assigner for each pass of one run. Only "auto" changes it on the way."""

    def __init__(self, centers: CenterSet, algorithm: str, in_blocks: bool = False) -> None:
        methods = METHODS[_best_guess(centers) if algorithm == "auto" else algorithm]
        self.method = next((each for each in methods if _fits(each, centers, in_blocks)), Assigner)
        self._is_free = algorithm == "auto" and self.method is not Assigner
        self._may_group = len(centers) > 3 * LANES and _fits(Yinyang, centers, in_blocks)
        self._shelved, self._retry_below, self._poor_passes = self.method, 0.0, 0
        self._passes = {self.method.name: 0}

    @property
    def main_name(self) -> str:
        """The method that made the most passes."""
        return max(self._passes, key=self._passes.__getitem__)

    def review(self, assigner: Assigner, n_moved: int) -> None:
        """Learn from a pass. Bounds that do not pay yet are tried again once fewer rows move."""
        if not self._is_free:
            return
        self._passes[assigner.name] = self._passes.get(assigner.name, 0) + 1
        if self.method is Assigner:
            if n_moved < self._retry_below:
                self.method = self._shelved
            return
        to_groups = self.method is Hamerly and self._may_group
        limit = _GROUPS_WORK + 0.4 * assigner.full_work if to_groups else 1.1 * assigner.full_work
        is_poor = assigner.row_work > min(limit, 1.1 * assigner.full_work)
        self._poor_passes = self._poor_passes + 1 if is_poor else 0
        if self._poor_passes == _PATIENCE:
            self._poor_passes, self._shelved, self._retry_below = 0, self.method, n_moved / 3
            self.method = Yinyang if to_groups and assigner.row_work > limit else Assigner
