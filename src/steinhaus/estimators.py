"""The module names under which pickles of version 0.2.0 look for their estimators."""

import pkgutil
import sys
from types import ModuleType

import steinhaus
from steinhaus.kmeans.base import progress

_ESTIMATORS = (
    "balanced bisecting fuzzy kmeans kmedians kmedoids minibatch mixture spherical trimmed xmeans"
)
_MODULES = dict.fromkeys(_ESTIMATORS.split(), steinhaus) | {
    "seeding": steinhaus,  # for `kmeans_plusplus` as `init`
    "progress": progress,  # for each `Iteration` that a callback has kept
}

sys.modules.update({f"{__name__}.{name}": module for name, module in _MODULES.items()})

# After a fit on Dask, `labels_` is a graph of these. They are imported only if a pickle asks.
_MOVED = {
    "_as_declared": "core.blocks.dask_rows:_as_declared",
    "_numbers_of": "core.blocks.dask_rows:_numbers_of",
    "_on_block": "core.blocks.dask_rows:_on_block",
    "_on_sphere": "core.blocks.dask_rows:_on_sphere",
    "_run_alone": "core.blocks.dask_rows:_run_alone",
    "list_labels": "core.blocks.passes:list_labels",
    "write_nearest": "core.blocks.passes:write_nearest",
    "Layout": "core.blocks.shard:DatasetInfo",
    "Survey": "core.units:DataSummary",
    "WeightSurvey": "core.units:WeightSummary",
    "Mixture": "methods.mixture.gaussians:Mixture",
    "_write_most_probable": "methods.mixture.blocks:_write_most_probable",
    "Labels": "core.blocks.cache:Labels",
}
_ENGINE = (
    "blocks.cache blocks.dask_rows blocks.passes blocks.shard blocks.soft methods.gaussians units"
)


class _OldEngine(ModuleType):
    def __getattr__(self, name: str) -> object:
        if name not in _MOVED:
            raise AttributeError(name)
        return pkgutil.resolve_name(f"steinhaus.{_MOVED[name]}")


sys.modules.update({(n := f"steinhaus.engine.{name}"): _OldEngine(n) for name in _ENGINE.split()})
