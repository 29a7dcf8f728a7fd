"""The mark of a public class."""

from typing import TypeVar

Class = TypeVar("Class", bound=type)


def public(class_: Class) -> Class:
    """Make a class pickle as `steinhaus.<Name>`, so that its file is free to move."""
    class_.__module__ = "steinhaus"
    return class_
