"""The file in which a fit keeps its runs. It is replaced in one step, so a kill leaves it whole."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from steinhaus.base.errors import InputError
from steinhaus.io.archive import Archive, write_archive

T = TypeVar("T")

_FORMAT = "steinhaus checkpoint"

#: The centres, the history, and further figures as JSON.
SavedRun = tuple[np.ndarray, np.ndarray, dict[str, Any]]


def read_checkpoint(path: Path, identity: str, check: Callable[..., T]) -> list[T]:
    """Return the saved runs, if any. A file from another fit is refused and left alone.

    `check` turns the parts of a `SavedRun` into a run, and may raise anything.
    """
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        return []
    try:
        if not path.is_file():
            raise ValueError("reading a pipe would wait for ever")
        with path.open("rb") as file:
            archive = Archive(file, max_bytes=path.stat().st_size)
            header = archive.header()
            is_ours = (header["format"], header["identity"]) == (_FORMAT, identity)
            runs = [
                check(archive.array(f"centers.{at}"), archive.array(f"history.{at}"), figures)
                for at, figures in enumerate(header["runs"] if is_ours else [])
            ]
    except Exception as error:
        raise InputError(
            f"{str(path)!r} is not a valid checkpoint; remove it, or name another file"
        ) from error
    if not is_ours:
        raise InputError(
            f"the checkpoint {str(path)!r} was written for different data or parameters; "
            "remove it to start afresh, or name another file"
        )
    return runs


def write_checkpoint(path: Path, identity: str, runs: Sequence[SavedRun]) -> None:
    header = {"format": _FORMAT, "identity": identity, "runs": [run[2] for run in runs]}
    arrays: dict[str, np.ndarray] = {}
    for index, (centers, history, _) in enumerate(runs):
        arrays |= {f"centers.{index}": centers, f"history.{index}": history}
    # Under a fixed name, what a kill leaves behind is replaced by the next run.
    draft = path.with_name(f".{path.name}.steinhaus-draft")
    try:
        write_archive(draft, header, arrays)
        draft.replace(path)
    except OSError as error:
        raise InputError(
            f"cannot write the checkpoint {str(path)!r}: {error.strerror}; name another file"
        ) from error
    finally:
        if draft.exists():
            draft.unlink()


def remove_checkpoint(path: Path) -> None:
    path.unlink(missing_ok=True)
