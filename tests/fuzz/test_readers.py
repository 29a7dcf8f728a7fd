"""Whatever a file holds, its command gives a result or a clear error."""

import gzip
import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageCms

import steinhaus as sh
from steinhaus.io.images import read_image, shown_size
from steinhaus.tasks.codebooks.file import write_codebook
from steinhaus.tasks.text.reader import read_documents
from steinhaus.tasks.text.terms import count_terms
from tests.fuzz.damage import (
    cases,
    damaged_array,
    damaged_bytes,
    damaged_json,
    damaged_member,
    pick,
    result_or,
)

pytestmark = pytest.mark.usefixtures("in_scratch_folder")

COCO = {
    "images": [{"id": 1, "width": 640, "height": 480}],
    "annotations": [{"image_id": 1, "bbox": [1, 2, 30 * n, 40], "iscrowd": 0} for n in (1, 2)],
}
CORNERS = "<xmin>1</xmin><ymin>2</ymin><xmax>30</xmax><ymax>40</ymax>"
LABELS = {
    "a.txt": "0 0.5 0.5 0.2 0.1\n1 0.1 0.3 0.3 0.35 0.2 0.4\n",
    "a.json": json.dumps(COCO),
    "a.xml": "<annotation><size><width>640</width><height>480</height></size>"
    f"<object><difficult>0</difficult><bndbox>{CORNERS}</bndbox></object></annotation>",
}
WEIGHTS = np.linspace(-1, 1, 1200).reshape(40, 30)


@pytest.mark.parametrize("name", LABELS)
def test_boxes(name):
    Image.new("L", (64, 48)).save("a.png")
    for rng in cases(40):
        raw = damaged_bytes(rng, LABELS[name].encode())
        if name == "a.json" and rng.random() < 0.7:
            raw = json.dumps(damaged_json(rng, COCO)).encode()
        Path(name).write_bytes(raw)
        with result_or():
            result = sh.design_anchors(name, 1, task="segment", letterbox=rng.random() < 0.5)
            json.dumps(result.summary(), allow_nan=False)


def safetensors(header, body):
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + body


def damaged_safetensors(rng, raw):
    end = 8 + int.from_bytes(raw[:8], "little")
    header = json.loads(raw[8:end])
    metadata, key = header["__metadata__"], "steinhaus.palettized"
    if key in metadata and rng.random() < 0.5:
        metadata[key] = json.dumps(damaged_json(rng, json.loads(metadata[key])))
        return safetensors(header, raw[end:])
    return safetensors(damaged_json(rng, header, ["BF16", "F16", "I32"]), raw[end:])


@pytest.mark.parametrize("restoring", [False, True])
@pytest.mark.parametrize("damage", [damaged_member, damaged_safetensors])
def test_tensors(damage, restoring):
    weights = WEIGHTS.astype("f4")
    with Path("model").open("wb") as file:
        if damage is damaged_member:
            np.savez_compressed(file, w=weights, ids=np.arange(3))
        else:
            w = {"dtype": "F32", "shape": [40, 30], "data_offsets": [0, 4800]}
            ids = {"dtype": "I8", "shape": [3], "data_offsets": [4800, 4803]}
            header = {"__metadata__": {"format": "pt"}, "w": w, "ids": ids}
            file.write(safetensors(header, weights.tobytes() + b"abc"))
    sh.palettize("model", "small", 3, group_size=16)
    whole = Path("small" if restoring else "model").read_bytes()
    for rng in cases(80):
        Path("damaged").write_bytes(pick(rng, [damage, damage, damaged_bytes])(rng, whole))
        with result_or():
            if restoring:
                report = sh.restore_weights("damaged", "out")
            else:
                report = sh.palettize("damaged", "out", 3, group_size=16)
            json.dumps(report.summary(), allow_nan=False)


def test_a_zip_is_never_unpacked_without_a_bound():
    with zipfile.ZipFile("bomb.npz", "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("header.npy", bytes(10**6))
    for read in sh.load, sh.load_codebook, lambda path: sh.palettize(path, "out"):
        with pytest.raises(sh.InputError, match="not packed as NumPy packs"):
            read("bomb.npz")
    np.savez_compressed("bomb.npz", header=np.array(b"[" + b"{}," * 2**21 + b"0]"))
    with pytest.raises(sh.InputError, match="too large"):
        sh.load("bomb.npz")


@pytest.mark.parametrize("name", ["a.html", "a.log", "a.txt.gz"])
def test_texts(name):
    text = "<p>Grüße &#228; <script>1</script> 東京 from 10.0.0.7\r\n<!-- 12 --> /var/log"
    Path("texts").mkdir()
    for rng in cases(40):
        raw = text.encode(pick(rng, ["utf-8", "utf-16"]))
        raw = damaged_bytes(rng, gzip.compress(raw, mtime=0) if name.endswith("gz") else raw)
        Path("texts", name).write_bytes(raw)
        with result_or():
            documents = read_documents(pick(rng, ["texts", f"texts/{name}"]))
            count_terms(documents.texts, is_log=rng.random() < 0.5)


@pytest.mark.parametrize(
    "kind", ["PNG", "JPEG", "GIF", "TIFF", "BMP", "PPM", "WEBP", "AVIF", "JPEG2000"]
)
def test_images(kind):
    Image.init()
    if kind not in Image.SAVE:
        pytest.skip(f"this Pillow lacks {kind}")
    photo = Image.fromarray(np.random.default_rng(0).integers(256, size=(9, 12, 4), dtype="u1"))
    exif, files = Image.Exif(), []
    exif[0x0112] = 6
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    for mode in "RGBA", "RGB", "P", "L", "CMYK", "I;16", "F":
        try:
            image = photo.convert("L" if mode in ("I;16", "F") else "RGBA").convert(mode)
            image.save(file := io.BytesIO(), kind, exif=exif, icc_profile=profile, dpi=(72, 72))
        except (OSError, ValueError):
            continue  # the format lacks that mode
        files.append(file.getvalue())
    for rng in cases(40):
        Path("image").write_bytes(damaged_bytes(rng, pick(rng, files)))
        size = shown_size(Path("image"))
        if size and 10**6 < size[0] * size[1] <= 120e6:
            continue  # a large image within the limit rightly takes memory
        with result_or():
            pixels = read_image("image", stretch=True).pixels
            assert (pixels.dtype, pixels.shape[2]) == (np.uint8, 4)


def damaged_npz(rng, raw):
    arrays = dict(np.load(io.BytesIO(raw)))
    if (chance := rng.random()) < 0.2:
        return pick(rng, [damaged_bytes, damaged_member])(rng, raw)
    if chance < 0.4:
        arrays["header"] = json.dumps(damaged_json(rng, json.loads(arrays["header"].item())))
    else:
        name = pick(rng, list(arrays))
        arrays[name] = damaged_array(rng, arrays[name])
    np.savez(file := io.BytesIO(), **arrays)
    return file.getvalue()


def test_codebooks():
    vectors = WEIGHTS[:, :4].astype("f4")
    write_codebook(Path("book"), sh.Codebook(vectors[:6, :2].reshape(2, 3, 2), list("abcd")))
    whole = Path("book").read_bytes()
    for rng in cases(80):
        Path("book").write_bytes(damaged_npz(rng, whole))
        with result_or():
            encoding = sh.encode_vectors("book", vectors)
            json.dumps(encoding.summary(), allow_nan=False)
            assert sh.decode_vectors("book", encoding.codes).shape == vectors.shape


def test_visual_words(monkeypatch):
    descriptors = np.eye(128, dtype="u1")[:3]
    monkeypatch.setattr("steinhaus.tasks.codebooks.words.describe", lambda _: descriptors)
    counts = {"data": np.array([1, 2, 3]), "indices": np.arange(3), "indptr": np.array([0, 1, 3])}
    book = sh.Codebook(descriptors[None].astype("f4"), [])
    write_codebook(Path("words"), book, images=np.array(["a.png", "b.png"]), **counts)
    whole = Path("words").read_bytes()
    assert len(sh.load_visual_words("words").query("any")) == 2
    for rng in cases(80):
        Path("words").write_bytes(damaged_npz(rng, whole))
        with result_or():
            json.dumps(sh.load_visual_words("words").query("any"), allow_nan=False)
