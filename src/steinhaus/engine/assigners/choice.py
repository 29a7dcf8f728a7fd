"""Which assigner runs: the one asked for as far as memory allows, or the one that pays."""

from steinhaus.engine.assigners.base import Assigner
from steinhaus.engine.assigners.filtering import Filtering
from steinhaus.engine.assigners.groups import Elkan, Yinyang
from steinhaus.engine.assigners.hamerly import Hamerly
from steinhaus.engine.centers import CenterSet
from steinhaus.kernels.cpu import LANES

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


def _best_guess(centers: CenterSet) -> str:
    data, n_centers = centers.data, len(centers)
    if data.n_rows * n_centers * data.row_work < _SMALL_PASS or n_centers == 1:
        return "lloyd"
    if data.n_columns == 1 and n_centers > LANES:
        return "filtering"
    if data.n_columns >= 48 and n_centers > LANES:
        return "yinyang"
    return "hamerly"


def choose_assigner(centers: CenterSet, algorithm: str) -> type[Assigner]:
    data = centers.data
    for method in METHODS[_best_guess(centers) if algorithm == "auto" else algorithm]:
        if (method in _FOR_SPARSE or not data.is_sparse) and method.memory(centers) <= data.memory:
            return method
    return Assigner
