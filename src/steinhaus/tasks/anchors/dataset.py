"""The label files of the training split that an Ultralytics data.yaml names."""

import os
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from steinhaus.base.errors import InputError, quoted, reading_as
from steinhaus.io.folders import files_below
from steinhaus.io.images import ENDINGS
from steinhaus.io.plain_text import decode_text

_MOST_BYTES = 2**22
_USUAL_NAMES = "data.yaml", "data.yml", "dataset.yaml"


class TrainingSplit(NamedTuple):
    labels: list[Path]
    has_keypoints: bool


def find_description(path: Path) -> Path | None:
    """Return the YAML file that the path is, or that the folder has at its top."""
    if path.is_dir():
        return next(filter(Path.is_file, (path / name for name in _USUAL_NAMES)), None)
    return path if path.suffix.lower() in (".yaml", ".yml") and path.is_file() else None


def read_training_split(file: Path) -> TrainingSplit:
    """Use the keys `path`, `train` and `kpt_shape`. Nothing is downloaded or run."""
    try:
        content = _load(file)
        train = content.get("train")
        entries: list[Any] = train if isinstance(train, list) else [train]
        if not entries or not all(isinstance(entry, str) and entry for entry in entries):
            raise InputError("its key 'train' must name a folder or a list of images, or several")
        root = content.get("path") or ""
        if not isinstance(root, str | int):
            raise InputError("its key 'path' must name a folder")
        roots = _roots(file.absolute().parent, str(root))
        labels = {label: None for entry in entries for label in _labels_of(entry, roots)}
    except InputError as error:
        raise InputError(f"{str(file)!r}: {error}") from error
    return TrainingSplit(list(labels), "kpt_shape" in content)


def _load(file: Path) -> dict[str, Any]:
    if file.stat().st_size > _MOST_BYTES:
        raise InputError(f"it has over {_MOST_BYTES:,} bytes; give the folder of labels")
    with reading_as("YAML"):
        content = yaml.safe_load(decode_text(file.read_bytes()))
    return content if isinstance(content, dict) else {}


def _as_path(text: str) -> Path:
    return Path(os.path.expanduser(text.replace("\\", "/")))  # noqa: PTH111  (it never raises)


def _roots(folder: Path, root: str) -> list[Path]:
    """List where the data may be: the file's own folder stands in for a `path` that has moved."""
    if not root:
        return [folder]
    bases = folder, folder / "datasets", folder.parent / "datasets"
    return [*(base / _as_path(root) for base in bases), folder, _as_path(root).absolute()]


def _label_path(images: Path) -> Path:
    """Replace the last folder named `images` by `labels`, as Ultralytics does."""
    parts = list(images.parts)
    if "images" in parts:
        parts[-1 - parts[::-1].index("images")] = "labels"
    return Path(*parts)


def _label_of(image: Path) -> Path:
    return _label_path(image.parent) / f"{image.stem}.txt"


def _labels_of(entry: str, roots: list[Path]) -> list[Path]:
    # Roboflow writes ../train/images for a folder that is beside the file.
    names = _as_path(entry), _as_path(entry.removeprefix("../"))
    for root, name in ((root, name) for root in roots for name in names):
        place = Path(os.path.normpath(root / name))
        if os.path.isfile(place):  # noqa: PTH113  (Path.is_file raises if a name is too long)
            labels = _listed_labels(place, root)
        elif any(map(os.path.isdir, (place, _label_path(place)))):
            labels = _labels_in(place)
        else:
            continue
        if not labels:
            raise InputError(
                f"found no labels for {str(place)!r}; they belong in a folder `labels` beside "
                "the folder `images`"
            )
        return labels
    raise InputError(
        f"there is no training split {quoted(entry)} in {str(roots[0])!r}; fetch the data, "
        "correct 'path', or give the folder of labels"
    )


def _labels_in(images: Path) -> list[Path]:
    """Return the labels of a folder's images, or all labels if the images were left behind."""
    files = files_below(images) if images.is_dir() else []
    labels = [_label_of(file) for file in files if file.suffix.lower() in ENDINGS]
    if not labels and (folder := _label_path(images)).is_dir():
        labels = [file for file in files_below(folder) if file.suffix.lower() == ".txt"]
    return list(filter(os.path.isfile, labels))  # an image without labels is background


def _listed_labels(listing: Path, root: Path) -> list[Path]:
    with reading_as("as a list of images"):
        lines = decode_text(listing.read_bytes()).splitlines()
    images = [_as_path(line.strip()) for line in lines if line.strip()]
    for base in listing.parent, root, Path.cwd():
        if labels := list(filter(os.path.isfile, (_label_of(base / image) for image in images))):
            return labels
    return []
