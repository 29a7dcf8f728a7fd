"""The sizes of labelled boxes, from YOLO text, COCO JSON and Pascal VOC XML."""

import functools
import json
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from steinhaus.base.errors import InputError, counted, option, quoted, reading_as
from steinhaus.io.folders import files_below
from steinhaus.io.images import ENDINGS, shown_size
from steinhaus.io.plain_text import decode_text
from steinhaus.tasks.anchors.dataset import find_description, read_training_split

FORMATS = {"yolo": ".txt", "coco": ".json", "voc": ".xml"}
TASKS = "detect", "segment", "obb", "pose"
NO_AREA, CROWD, DIFFICULT = "without area", "marked as crowds", "marked as difficult"
REPEATED = "that an earlier file holds too"
_MOST_BYTES = {"yolo": 2**24, "voc": 2**24, "coco": 2**31}
_DECIMALS = 6  # as YOLO text has them, so that all formats give the same numbers
_LONGEST_SIDE = 2**31
_UNKNOWN = math.nan, math.nan
_LARGEST_SHARE = 2  # of its image; a box may reach over the edge, but not that far

#: A box's width and height as shares of its image's, then the image's own in pixels.
Box = tuple[float, float, float, float]


@dataclass
class Boxes:
    """`sizes` are shares of the image's sides. `image_sizes` are in pixels, or NaN if unknown."""

    sizes: np.ndarray
    image_sizes: np.ndarray
    format: str
    skipped: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    paths: list[Path] = field(default_factory=list)


def read_boxes(
    path: Path, format: str | None = None, task: str = "detect", skip_difficult: bool = False
) -> Boxes:
    """Read one file, the training split of a data.yaml, or all label files below a folder."""
    found, notes = {}, []
    if format in (None, "yolo") and (description := find_description(path)):
        split = read_training_split(description)
        label_files = {"yolo": split.labels}
        task = "pose" if split.has_keypoints and task == "detect" else task
        notes = [f"Read only the training split of {quoted(description.name)}."]
    else:
        label_files = _label_files(path, format)
    for name, files in label_files.items():
        reader = _BoxReader(task, skip_difficult)
        rows = reader.read(name, files)
        if len(rows) or reader.skipped:
            found[name] = Boxes(rows[:, :2], rows[:, 2:], name, reader.skipped, [*notes], files)
            if others := reader.other_files:
                found[name].notes.append(
                    f"Skipped {counted(len(others), 'file')} without labels, "
                    f"such as {quoted(others[0].name)}."
                )
    if len(found) > 1:
        raise InputError(f"found {' and '.join(found)} labels; choose one with {option('format')}")
    if not found:
        raise InputError(
            f"found no boxes in {str(path)!r}; give YOLO .txt, COCO .json or Pascal VOC .xml "
            "files, or their folder, unpacked"
        )
    return found.popitem()[1]


def _label_files(path: Path, format: str | None) -> dict[str, list[Path]]:
    if not path.exists():
        raise InputError(f"there is no {str(path)!r}; check the path")
    if format and path.is_file():
        return {format: [path]}
    files = files_below(path) if path.is_dir() else [path]
    return {
        name: [file for file in files if file.suffix.lower() == ending and file.is_file()]
        for name, ending in FORMATS.items()
        if format in (None, name)
    }


class _BoxReader:
    def __init__(self, task: str, skip_difficult: bool) -> None:
        self.task = task
        self.skip_difficult = skip_difficult
        self.skipped: Counter[str] = Counter()
        self.other_files: list[Path] = []
        self._coco_boxes: set[tuple[object, ...]] = set()
        self._images_in = functools.cache(_images_in)

    def read(self, format: str, files: list[Path]) -> np.ndarray:
        parse = {"yolo": self._yolo, "coco": self._coco, "voc": self._voc}[format]
        rows: list[Box] = []
        for file in files:
            try:
                if file.stat().st_size > _MOST_BYTES[format]:
                    raise InputError(f"it has over {_MOST_BYTES[format]:,} bytes; split it")
                with reading_as(f"as {format.upper()} labels"):
                    rows += parse(file, file.read_bytes())
            except InputError as error:
                raise InputError(f"{str(file)!r}: {error}") from error
        return np.array(rows).reshape(-1, 4)

    def _yolo(self, file: Path, raw: bytes) -> Iterator[Box]:
        lines = [
            (number, words)
            for number, line in enumerate(decode_text(raw).splitlines(), 1)
            if (words := line.partition("#")[0].split())
        ]
        if lines and not any(_looks_like_a_box(words) for _, words in lines):
            self.other_files.append(file)  # such as the names of the classes
            return
        image_size = self._image_size(file) if lines else _UNKNOWN
        for number, words in lines:
            yield _checked(*self._yolo_sides(words, f"line {number}"), image_size, f"line {number}")

    def _yolo_sides(self, words: list[str], where: str) -> tuple[float, float]:
        try:
            numbers = [float(word) for word in words[1:]]
        except ValueError:
            numbers = []
        if len(numbers) in (4, 5) or (len(numbers) > 5 and self.task == "pose"):
            return numbers[2], numbers[3]
        if len(numbers) > 5 and self.task == "detect":
            raise InputError(
                f"{where} holds more than a box; set {option('task')} to segment, obb or pose"
            )
        if len(numbers) < 6 or len(numbers) % 2:
            raise InputError(
                f"{where} is {quoted(' '.join(words))}, not a class and numbers such as "
                "'0 0.5 0.5 0.2 0.1'; fix it"
            )
        width, height = np.ptp(np.reshape(numbers, (-1, 2)), axis=0)
        return width, height

    def _coco(self, file: Path, raw: bytes) -> Iterator[Box]:
        content = json.loads(raw, object_hook=_without_outlines)
        annotations = content.get("annotations") if isinstance(content, dict) else None
        if not annotations or not any("bbox" in annotation for annotation in annotations):
            self.other_files.append(file)  # captions, say
            return
        images = {str(image["id"]): image for image in content.get("images", ())}
        keys = set()
        for number, annotation in enumerate(annotations, 1):
            if "bbox" not in annotation:
                self.skipped["without coordinates"] += 1
            elif annotation.get("iscrowd") in (1, "1"):
                self.skipped[CROWD] += 1
            else:
                image = images.get(str(annotation["image_id"]), {})
                size = _size_of(image.get("width"), image.get("height"))
                left, top, width, height = map(float, (annotation["bbox"] or [0] * 4)[:4])
                # Exports number each split's images anew, so a name says more than an ID.
                name = image.get("file_name") or annotation["image_id"]
                keys.add(key := (str(name), *size, left, top, width, height))
                if key in self._coco_boxes:  # as keypoints repeat the boxes of people
                    self.skipped[REPEATED] += 1
                else:
                    yield _from_pixels(width, height, size, f"annotation {number}")
        self._coco_boxes |= keys

    def _voc(self, file: Path, raw: bytes) -> Iterator[Box]:
        root = ElementTree.fromstring(raw.lstrip(b" \t\r\n"))
        if root.tag != "annotation":
            self.other_files.append(file)
            return
        size = _size_of(root.findtext("size/width"), root.findtext("size/height"))
        size = self._image_size(file) if size is _UNKNOWN else size
        for number, element in enumerate(root.findall("object"), 1):
            difficult = element.findtext("difficult", "").strip().lower() in ("1", "true")
            if difficult and self.skip_difficult:
                self.skipped[DIFFICULT] += 1
            elif (box := element.find("bndbox")) is None:
                self.skipped["without coordinates"] += 1
            else:
                left, top, right, bottom = (
                    float(box.findtext(name, name)) for name in ("xmin", "ymin", "xmax", "ymax")
                )
                yield _from_pixels(right - left, bottom - top, size, f"object {number}")

    def _image_size(self, labels: Path) -> tuple[float, float]:
        """Return the upright size of the image of the same name, or NaN if there is none."""
        path = self._images_in(labels.parent).get(labels.stem)
        return (path and shown_size(path)) or _UNKNOWN


def _images_in(labels: Path) -> dict[str, Path]:
    parts = labels.absolute().parts
    folders = [labels]
    for at, part in enumerate(parts):
        if part.lower() in ("labels", "annotations"):
            folders += [Path(*parts[:at], n, *parts[at + 1 :]) for n in ("images", "JPEGImages")]
    return {
        path.stem: path
        for folder in folders
        for path in sorted(folder.glob("*"))
        if path.suffix.lower() in ENDINGS and path.is_file()
    }


def _without_outlines(entry: dict[str, object]) -> dict[str, object]:
    """Drop the outlines, which as Python objects would take five times the COCO file's size."""
    return {key: value for key, value in entry.items() if key not in ("segmentation", "keypoints")}


def _looks_like_a_box(words: list[str]) -> bool:
    """Return whether a line is a box, even a damaged one, which must be reported."""
    pieces = " ".join(words).replace(",", " ").replace(";", " ").split()
    n_numbers = sum(piece.replace(".", "").lstrip("-").isdigit() for piece in pieces)
    return n_numbers >= 3 and 2 * n_numbers > len(pieces)


def _size_of(width: str | float | None, height: str | float | None) -> tuple[float, float]:
    size = float(width or 0), float(height or 0)
    return size if all(1 <= side < _LONGEST_SIDE for side in size) else _UNKNOWN


def _from_pixels(width: float, height: float, image_size: tuple[float, float], where: str) -> Box:
    if image_size is _UNKNOWN:
        raise InputError(f"the image of {where} has no width and height; add them")
    return _checked(width / image_size[0], height / image_size[1], image_size, where)


def _checked(width: float, height: float, image_size: tuple[float, float], where: str) -> Box:
    if not (abs(width) <= _LARGEST_SHARE and abs(height) <= _LARGEST_SHARE):
        raise InputError(
            f"{where} is {width:.4g} by {height:.4g} times the size of its image; check the units "
            "(YOLO text has shares of the image, not pixels)"
        )
    return round(width, _DECIMALS), round(height, _DECIMALS), *image_size
