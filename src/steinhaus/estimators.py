"""The module names under which pickles of version 0.2.0 look for their estimators."""

import sys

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
