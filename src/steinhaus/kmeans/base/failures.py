"""What a fit does when it goes wrong: whom it warns, and what it leaves behind."""

import functools
import inspect
import warnings
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from steinhaus.base.arrays import Array

Method = TypeVar("Method", bound=Callable[..., Any])


def all_or_nothing(fit: Method) -> Method:
    """Let a fit that is refused or interrupted leave the estimator as it was.

    Else the centres of an earlier fit would stay, with the column names and count of this one.
    """

    @functools.wraps(fit)
    def guarded(self: Any, *arguments: Any, **keywords: Any) -> Any:
        before = vars(self).copy()
        try:
            return fit(self, *arguments, **keywords)
        except BaseException:
            self.__dict__ = before
            raise

    return cast(Method, guarded)


def warn_caller(message: str, category: type[Warning] = ConvergenceWarning) -> None:
    """Warn at the line that called into this package, as Python shows one warning for each line."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("steinhaus."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def warn_if_unfinished(ending: str, max_iter: int) -> None:
    if ending == "max_iter":
        warn_caller(f"The fit had not converged after max_iter={max_iter} iterations.")


def warn_if_clusters_are_empty(weights: Array, name: str = "n_clusters") -> None:
    if not weights.all():
        message = (
            f"Only {np.count_nonzero(weights)} of {name}={len(weights)} clusters have rows. "
            "Most likely X has no more distinct points than that."
        )
        warn_caller(message)
