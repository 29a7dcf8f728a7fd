import itertools
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import steinhaus as sh
from tests.commands import refusal, run

R = np.random.default_rng
IMAGES = [(500, 375), (333, 500), (640, 480)] * 10

pytestmark = pytest.mark.usefixtures("in_scratch_folder")


def overlaps(boxes, anchors):
    shared = np.minimum(boxes[:, None], anchors).prod(axis=-1)
    return shared / (boxes.prod(axis=1)[:, None] + anchors.prod(axis=1) - shared)


def write(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content if isinstance(content, bytes) else content.encode())


def voc(size, boxes, difficult=0):
    things = "".join(
        f"<object><difficult>{difficult}</difficult><part><bndbox/></part><bndbox><xmin>7</xmin>"
        f"<ymin>9.0</ymin><xmax>{7 + w}</xmax><ymax>{9 + h}</ymax></bndbox></object>"
        for w, h in boxes
    )
    sides = f"<width>{size[0]}</width><height>{size[1]}</height>"
    return f"<annotation><size>{sides}</size>{things}</annotation>"


def write_all_formats():
    """The same boxes, of which one has no area. The first image is stored on its side."""
    images, annotations = [], []
    for at, size in enumerate(IMAGES):
        boxes = [*R(at).integers(5, 300, (4, 2)).tolist(), *[[0, 20]] * (at == 3)]
        write(f"set/xml/{at}.xml", voc(size, boxes))
        lines = (f"0 0.5 0.5 {w / size[0]:.6f} {h / size[1]:.6f}\n" for w, h in boxes)
        write(f"set/labels/train/{at}.txt", "".join(lines))
        exif = Image.Exif()
        exif[0x0112] = 1 if at else 6
        Path("set/images/train").mkdir(parents=True, exist_ok=True)
        Image.new("L", size if at else size[::-1]).save(f"set/images/train/{at}.JPG", exif=exif)
        images.append({"id": at, "width": size[0], "height": size[1]})
        annotations += [{"image_id": at, "bbox": [7, 9, *box]} for box in boxes]
    annotations.append({"image_id": 0, "bbox": [0, 0, 300, 300], "iscrowd": 1})
    write("set/coco.json", json.dumps({"images": images, "annotations": annotations[::-1]}))
    write("set/labels/classes.txt", "traffic light\nroute 66\n")
    write("set/labels/train/background.txt", "")


@pytest.mark.parametrize("letterbox", [False, True])
def test_three_formats_give_the_same_anchors(letterbox):
    write_all_formats()
    results = [
        sh.design_anchors("set", 6, format=format, letterbox=letterbox, image_size=(512, 256))
        for format in ("yolo", "coco", "voc")
    ]
    for result in results:
        assert np.array_equal(result.anchors, results[0].anchors)
        assert (len(result.boxes), result.skipped["without area"]) == (120, 1)
    assert results[1].skipped["marked as crowds"] == 1
    factors = 256 / 375 if letterbox else (512 / 500, 256 / 375)
    assert results[0].boxes[:4] == pytest.approx(R(0).integers(5, 300, (4, 2)) * factors, abs=1e-3)


@settings(max_examples=15)
@given(st.integers(0, 999), st.integers(1, 3))
def test_no_choice_among_the_boxes_sides_is_better(seed, k):
    boxes = np.exp(R(seed).uniform(-4, 0, (7, 2))).round(6)
    result = sh.design_anchors(boxes, k, image_size=1)
    assert result.mean_iou == pytest.approx(overlaps(boxes, result.anchors).max(axis=1).mean())
    assert result.mean_iou >= result.kmeans_iou - 1e-6
    table = overlaps(boxes, np.array(list(itertools.product(*boxes.T))))
    choices = np.array(list(itertools.combinations(range(49), k)))
    assert result.mean_iou >= table[:, choices].max(axis=2).mean(axis=0).max() - 1e-3


def test_scores_and_threads(monkeypatch):
    boxes = np.exp(R(0).normal(-3, 1, (500, 2))).clip(1e-3, 1).round(6)
    result = sh.design_anchors(boxes, 2, image_size=1)
    ratios = boxes[:, None] / result.anchors
    is_matched = np.maximum(ratios, 1 / ratios).max(axis=2).min(axis=1) < 4
    assert result.best_possible_recall == is_matched.mean() < 1
    assert result.recall_at_50 == (overlaps(boxes, result.anchors).max(axis=1) > 0.5).mean()
    assert np.array_equal(result.labels, overlaps(boxes, result.anchors).argmax(axis=1))
    monkeypatch.setattr("steinhaus.tasks.anchors.search.default_thread_count", lambda: 1)
    assert np.array_equal(sh.design_anchors(boxes[::-1], 2, image_size=1).anchors, result.anchors)


def test_the_command_prints_both_forms_and_a_rerun_ignores_its_outputs():
    sides = [(10, 13), (16, 30), (33, 23), (30, 61), (62, 45), (59, 119)]
    write("a.txt", "".join(f"1 .5 .5 {w / 416} {h / 416}\n" for w, h in sides))
    status, out, _ = run("anchors", ".", "-k", 6, "--image-size", 416, "--out", "out")
    assert status == 0
    assert "anchors = 10,13,  16,30,  33,23,  30,61,  62,45,  59,119\nnum = 6" in out
    yaml = "anchors:\n  - [10,13, 16,30, 33,23]\n  - [30,61, 62,45, 59,119]\n"
    assert yaml in out
    assert Path("out/anchors.yaml").read_text() == yaml
    assert Image.open("out/anchors.png").size == (900, 450)
    summary = json.loads(run("anchors", ".", "-k", 6, "--json", "--out", "out")[1])
    assert (summary["mean_iou"], summary["boxes"]) == (pytest.approx(1), 6)


@pytest.mark.parametrize(
    ("content", "task"),
    [
        ("\ufeff# boxes\r\n\r\n0\t0.5\t0.5\t0.2\t1e-1 \r\n", "detect"),
        ("0 0.5 0.5 0.2 0.1".encode("utf-16"), "detect"),
        ("car 0.5 0.5 0.2 0.1 0.93", "detect"),
        ("0 0.1 0.3 0.3 0.35 0.2 0.4", "segment"),
        ("0 0.5 0.5 0.2 0.1 0.4 0.4 0.6 0.6", "pose"),
    ],
)
def test_forms_of_yolo_text(content, task):
    write("a.txt", content)
    assert sh.design_anchors("a.txt", 1, image_size=100, task=task).pixels == [[20, 10]]


def test_linked_folders_count_once_and_prose_is_skipped():
    write("elsewhere/a.txt", "0 .5 .5 .2 .1")
    write("set/README.txt", "It has 120 images in 3 classes, exported on January 5, 2023")
    Path("set/train").symlink_to(Path("elsewhere").resolve())
    Path("set/loop").symlink_to(Path("set").resolve())
    result = sh.design_anchors("set", 1)
    assert len(result.boxes) == 1
    assert "'README.txt'" in result.notes[0]


def test_a_box_that_several_coco_files_hold_counts_once():
    def coco(name, image, *annotations):
        images = [{"id": 7, "file_name": image, "width": 200, "height": 100}]
        annotations = [{"image_id": 7, **annotation} for annotation in annotations]
        write(f"set/{name}.json", json.dumps({"images": images, "annotations": annotations}))

    person, dog = {"bbox": [5, 5, 20, 60]}, {"bbox": [90, 50, 40, 30]}
    coco("captions", "a.jpg", {"caption": "Somebody walks a dog."})
    coco("instances", "a.jpg", person, dog, dog)
    coco("panoptic", "a.jpg", {"segments_info": []})
    coco("pose/keypoints", "a.jpg", {"bbox": [5.0, 5.0, 20.0, 60.0], "id": 99, "keypoints": []})
    coco("valid", "b.jpg", person)
    result = sh.design_anchors("set", 2)
    assert len(result.boxes) == 4
    assert result.notes[:2] == [
        "Skipped 2 files without labels, such as 'captions.json'.",
        "Skipped 1 box that an earlier file holds too.",
    ]


def test_difficult_boxes_can_be_left_out():
    write("a.xml", voc((100, 100), [(20, 10)]))
    write("b.xml", voc((100, 100), [(50, 50)] * 2, difficult=1))
    assert sh.design_anchors(".", 1, image_size=100).pixels == [[50, 50]]
    assert sh.design_anchors(".", 1, image_size=100, skip_difficult=True).pixels == [[20, 10]]


LAUGHS = "".join(f'<!ENTITY e{i + 1} "{f"&e{i};" * 10}">' for i in range(10))


@pytest.mark.parametrize(
    ("name", "content", "options", "words"),
    [
        ("a.txt", "0 .5 .5 .2 .1\n0 120 80 40 30", [], "line 2 is 40 by 30"),
        ("a.txt", "0 0,5 0,5 0,2 0,1", [], "line 1 is '0 0,5"),
        ("a.txt", "0 .5 .5 .2 .1\n0 .5", [], "line 2"),
        ("a.txt", "0 .5 .5 nan .1", [], "nan by"),
        ("a.txt", "0 .1 .3 .3 .35 .2 .4", [], "--task"),
        ("a.txt", "0 .5 .5 0 .1", [], "no box with an area"),
        ("a.txt", "0 .5 .5 .2 .1", [], "use -k 1"),
        ("a.txt", "0 .5 .5 .2 .1", ["--letterbox"], "images' sizes"),
        ("a.txt", "0 .5 .5 .2 .1", ["--image-size", "big"], "640x384"),
        ("a.txt", "0 .5 .5 .2 .1", ["-k", 0], "from 1 to 100"),
        ("a.txt", "person\n", [], "found no boxes"),
        ("a.json", '{"annotations": [', [], "not valid as COCO"),
        ("a.json", '{"annotations": [{"image_id": 1, "bbox": [0,0,1,1]}]}', [], "no width"),
        ("a.xml", voc((0, 0), [(1, 1)]), [], "no width"),
        ("a.xml", f'<!DOCTYPE a [<!ENTITY e0 "ha">{LAUGHS}]><a>&e10;</a>', [], "not valid as VOC"),
    ],
)
def test_bad_input_is_refused(name, content, options, words):
    write(name, content)
    assert words in refusal("anchors", name, *options)
    assert list(Path().iterdir()) == [Path(name)]


@pytest.mark.parametrize(("name", "limit"), [("a.txt", 2**24), ("a.xml", 2**24), ("a.json", 2**31)])
def test_a_file_past_the_limit_is_refused(name, limit):
    with Path(name).open("wb") as file:
        file.truncate(limit + 1)
    assert f"over {limit:,} bytes" in refusal("anchors", name)
    Path(name).unlink()


def test_python_callers_see_keywords():
    with pytest.raises(sh.InputError, match="letterbox=True needs"):
        sh.design_anchors([[0.1, 0.2]], 1, letterbox=True)


def test_a_folder_of_two_formats_needs_a_choice():
    write("a.txt", "0 .5 .5 .2 .1")
    write("a.xml", voc((100, 100), [(20, 10)]))
    assert "--format" in refusal("anchors", ".")


@pytest.mark.parametrize(("k", "goal"), [(5, 0.624), (9, 0.692)])
def test_mean_iou_on_voc_2007(data_dir, k, goal):
    rows = pd.read_csv(data_dir / "boxes" / "voc2007_trainval_boxes.csv.gz").query("difficult == 0")
    boxes = np.c_[
        (rows.xmax - rows.xmin) / rows.image_width, (rows.ymax - rows.ymin) / rows.image_height
    ]
    assert sh.design_anchors(boxes, k).mean_iou >= goal


def test_real_labels_in_three_formats(data_dir):
    first, *others = (
        sh.design_anchors(data_dir / "boxes" / "voc100" / name).anchors
        for name in ("xml", "yolo", "coco.json")
    )
    assert all(anchors == pytest.approx(first, rel=1e-4) for anchors in others)
