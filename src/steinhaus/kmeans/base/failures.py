"""Warnings at the caller's line, and undoing a fit that fails."""

import functools
import inspect
import warnings
from collections.abc import Callable
from typing import TypeVar, cast

from sklearn.exceptions import ConvergenceWarning

Method = TypeVar("Method", bound=Callable[..., object])


def all_or_nothing(fit: Method) -> Method:
    """Let a fit that is refused or interrupted leave the estimator as it was.

    Otherwise the centres of an earlier fit would stay, with the column names and count of this one.
    """

    @functools.wraps(fit)
    def guarded(self: object, *arguments: object, **keywords: object) -> object:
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
