"""A message on a bad argument names the keyword in Python, and the option on the command line."""

import re

import numpy as np
import pytest
from PIL import Image

import steinhaus as sh
from tests.commands import refusal

READING = {"sep": "ab", "decimal": "x", "header_row": -1, "encoding": "absent"}
TABLE = {"k": 0, "seed": -1, "scale": "absent"}
#: Each Python call, its command, the inputs of both, and a bad value for some keywords.
CALLS = [
    (
        "cluster_table",
        "cluster",
        "table.csv",
        TABLE | READING | {"method": "absent", "memory": "much", "device": "absent"},
    ),
    ("cluster_places", "cluster", "table.csv --geo x,y", {"k": 0, "method": "absent"}),
    ("cluster_texts", "text", "table.csv", {"k": 0, "seed": -1, "language": "absent"}),
    ("predict_table", "predict", "model.npz table.csv", READING | {"memory": "much"}),
    (
        "rollup_events",
        "rollup",
        "table.csv --by text",
        {"top": 1, "as_of": "2024-01-01", "join_on": "x", "date_order": "x", "out": "out.png"},
    ),
    ("find_outliers", "outliers", "table.csv", TABLE | {"rate": 5, "min_peers": 0}),
    ("reduce_table", "reduce", "table.csv", TABLE | {"device": "absent", "out": "out.png"}),
    ("compare_table", "compare", "table.csv", TABLE | {"methods": "absent"}),
    ("animate_table", "animate", "table.csv", TABLE | {"init": "absent", "out": "out.png"}),
    ("palettize", "palettize", "weights.npz --out out.npz", {"bits": 9, "group_size": 0}),
    ("quantize_image", "quantize", "photo.png", {"k": 0, "space": "absent", "out": "out.jpg"}),
    ("segment_image", "segment", "photo.png", {"k": 0, "superpixels": 0, "compactness": -1}),
    (
        "design_anchors",
        "anchors",
        "boxes.txt",
        {"k": 0, "image_size": "large", "format": "absent", "task": "absent"},
    ),
    (
        "train_codebook",
        "codebook train",
        "vectors.npy",
        {"k": 0, "subspaces": 3, "effort": "absent", "sample": 0},
    ),
    ("encode_vectors", "codebook encode", "book.npz vectors.npy", {"device": "absent"}),
    ("decode_vectors", "codebook decode", "book.npz codes.npy", {"out": "out.txt"}),
    ("visual_words", "codebook words", ".", {"k": 0, "seed": -1}),
]
each_bad_argument = pytest.mark.parametrize(
    ("call", "command", "inputs", "keyword", "value"),
    [
        pytest.param(call, command, inputs.split(), *bad, id=f"{call}-{bad[0]}")
        for call, command, inputs, values in CALLS
        for bad in values.items()
    ],
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    rng = np.random.default_rng(0)
    rows = "".join(f"{x},{y},red apple\n" for x, y in rng.random((30, 2)))
    (folder / "table.csv").write_text("x,y,text\n" + rows)
    Image.fromarray(rng.integers(256, size=(20, 30, 3), dtype="u1")).save(folder / "photo.png")
    np.save(folder / "vectors.npy", rng.random((300, 4), "f4"))
    np.savez(folder / "weights.npz", w=rng.random((25, 40), "f4"))
    np.savetxt(folder / "boxes.txt", rng.random((20, 4)), "0 %f %f %f %f")
    sh.save(sh.cluster_table(folder / "table.csv", 2), folder / "model.npz")
    sh.train_codebook(folder / "vectors.npy", 3, out=folder / "book.npz")
    sh.encode_vectors(folder / "book.npz", folder / "vectors.npy", out=folder / "codes.npy")
    return folder


@each_bad_argument
def test_python_names_the_keyword_and_the_command_the_option(
    folder, monkeypatch, call, command, inputs, keyword, value
):
    monkeypatch.chdir(folder)
    positional = [word for word in inputs if not word.startswith("--")]
    with pytest.raises(sh.InputError, match=rf"\b{keyword}\b") as caught:
        getattr(sh, call)(*positional, **{keyword: value})
    assert not re.search(r"(?<![\w-])(--[a-z]|-k\b)", str(caught.value))

    flag = "-k" if keyword == "k" else f"--{keyword.replace('_', '-')}"
    assert flag in refusal(*command.split(), *inputs, flag, value)
