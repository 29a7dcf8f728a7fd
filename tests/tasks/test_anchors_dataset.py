"""Ultralytics' data.yaml."""

import shutil
from pathlib import Path

import pytest
from PIL import Image

import steinhaus as sh
from tests.commands import refusal, run

pytestmark = pytest.mark.usefixtures("in_scratch_folder")


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def make(pattern, keypoints=""):
    for split, side in ("train", 0.2), ("val", 0.7):
        write(f"{pattern.format('labels', split)}/a.b.txt", f"0 .5 .5 {side} .1{keypoints}\n")
        (images := Path(pattern.format("images", split))).mkdir(parents=True, exist_ok=True)
        for name in "a.b.png", "background.png":
            Image.new("L", (8, 8)).save(images / name)


def anchors(source):
    return sh.design_anchors(source, 1, image_size=100).anchors.round().tolist()


@pytest.mark.parametrize(
    ("pattern", "text"),
    [
        ("set/{}/{}", "train: images/train"),
        ("set/{}/{}", "path: /moved/away\ntrain: [images/train, ./images/train]"),
        ("set/{}/{}", "train: images\\train"),
        ("set/{}/{}", "train: train.txt"),
        ("set/{1}/{0}", "train: ../train/images"),
        ("datasets/toy/{}/{}", "path: ../datasets/toy\ntrain: images/train"),
        ("datasets/toy/{}/{}", "path: toy\ntrain: images/train"),
    ],
)
def test_only_the_training_split_is_read(pattern, text):
    make(pattern)
    write(f"{pattern.format('labels', 'train')}/no-image.txt", "0 .5 .5 .9 .9")
    write("set/train.txt", "./images/train/a.b.png\n./images/train/background.png\n")
    write("set/data.yaml", f"{text}\nval: images/val\ndownload: open('ran', 'w')\n")
    assert anchors("set/data.yaml") == anchors("set") == [[20, 10]]
    assert not Path("ran").exists()


def test_keypoints_without_their_images():
    make("set/{}/{}", " .1 .1 2 .3 .3 2")
    shutil.rmtree("set/images")
    write("set/pose.yml", "train: images/train\nkpt_shape: [2, 3]")
    assert anchors("set/pose.yml") == [[20, 10]]
    assert "training split" in "".join(map(str, run("anchors", "set/pose.yml", "-k", 1)))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("train: !!python/object/apply:os.mkdir [ran]", "not valid YAML"),
        ("train: [", "not valid YAML"),
        ("val: images/val", "key 'train'"),
        ("- a list", "key 'train'"),
        ("train: absent\ndownload: mkdir ran", "no training split 'absent'"),
        ("train: .", "found no labels"),
    ],
)
def test_bad_descriptions_are_refused(text, words):
    write("data.yaml", text)
    assert words in refusal("anchors", "data.yaml")
    assert not Path("ran").exists()
