"""Scales per block, sharded checkpoints and dicts of tensors."""

import json
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

import steinhaus as sh
from steinhaus.base.errors import InputError
from tests.commands import refusal, run

pytestmark = pytest.mark.usefixtures("in_scratch_folder")
INDEX = "model.safetensors.index.json"


def weights(shape, dtype="f4", seed=0):
    rng = np.random.default_rng(seed)
    return (
        rng.standard_t(5, shape) * rng.lognormal(size=(shape[0], *[1] * (len(shape) - 1)))
    ).astype(dtype)


def round_trip(tensor, bits=4, block_size=64):
    [report] = sh.palettize({"w": tensor}, "small", bits, block_size=block_size).tensors
    sh.restore_weights("small", "back")
    return report, load_file("back")["w"]


def description(path):
    with safe_open(path, "numpy") as file:
        return json.loads(file.metadata()["steinhaus.palettized"])


@pytest.mark.parametrize(
    ("shape", "dtype", "bits", "block_size"),
    [
        ((301, 259), "f4", 4, 64),
        ((20, 7, 9), "f2", 3, 50),
        ((256, 5), "f8", 8, 8),
        ((9, 99), "f4", 1, 4096),
    ],
)
def test_restoring_follows_the_documented_format(shape, dtype, bits, block_size):
    tensor = weights(shape, dtype)
    report, back = round_trip(tensor, bits, block_size)
    parts, described = load_file("small"), description("small")
    assert described["version"] == 2
    layout = described["tensors"]["w"]
    stream = np.unpackbits(parts["w::indices"], bitorder="little")[: tensor.size * bits]
    levels = parts["w::palette"][0, stream.reshape(-1, bits) @ 2 ** np.arange(bits)]
    codes = parts["w::scales"].astype(int).repeat(block_size)[: tensor.size]
    scales = layout["top"] / layout["ratio"] ** (127 - codes % 128) * (-1) ** (codes // 128)
    offsets, spreads = parts.get("w::columns", (0, 1))
    expected = (offsets + spreads * (scales * levels).reshape(shape[0], -1)).clip(-1, 1)
    assert (back.dtype, back.shape) == (tensor.dtype, shape)
    np.testing.assert_allclose(back.ravel() / layout["unit"], expected.ravel(), 1e-3, 1e-6)
    assert report.squared_error == pytest.approx(np.sum((back.astype("f8") - tensor) ** 2))
    assert report.bytes_after == sum(part.nbytes for part in parts.values())


@pytest.mark.parametrize("size", [1e-30, 1, 1e30])
def test_scales_beat_plain_rounding_in_fewer_bits(size):
    tensor = weights((512, 128)) * np.float32(size)
    blocks = tensor.reshape(-1, 64).astype("f8")
    lows, steps = blocks.min(1, keepdims=True), np.ptp(blocks, 1, keepdims=True) / 15
    plain = np.sum((lows + steps * np.rint((blocks - lows) / steps) - blocks) ** 2)
    report, _ = round_trip(tensor)
    assert report.squared_error < plain
    assert 8 * report.bytes_after / tensor.size < 4.25


def test_zeros_and_a_nearly_constant_column_survive():
    tensor = np.random.default_rng(0).normal(size=(400, 128)).astype("f4")
    tensor[:, 5] = 3 + tensor[:, 5] / 1000
    assert np.std((round_trip(tensor)[1] - tensor)[:, 5]) < 2e-4
    tensor[7] = tensor[::3, 20:40] = 0
    assert not round_trip(tensor)[1][tensor == 0].any()


def test_few_values_get_no_scales():
    for tensor in np.sign(weights((300, 9))), np.zeros((300, 9), "f4"):
        np.testing.assert_array_equal(round_trip(tensor)[1], tensor)
        assert description("small")["version"] == 1


def test_the_thread_count_changes_no_byte(monkeypatch):
    files = set()
    for count in 1, 3:
        monkeypatch.setattr(
            "steinhaus.tasks.palettize.scaled.default_thread_count", lambda n=count: n
        )
        round_trip(weights((700, 400)))
        files.add(Path("small").read_bytes())
    assert len(files) == 1


def test_a_dict_gives_the_result_of_its_file():
    tensors = {"w": weights((40, 50)).T, "step": np.array(3), "none": np.ones((0, 2), bool)}
    np.savez("model.npz", **tensors)
    for source, name in (tensors, "a.npz"), ("model.npz", "b.npz"):
        sh.palettize(source, name, 4, block_size=32)
    with np.load("a.npz") as first, np.load("b.npz") as second:
        assert first.files == second.files
        for name in first.files:
            np.testing.assert_array_equal(first[name], second[name], strict=True)
    sh.palettize(tensors, "c.safetensors")
    assert load_file("c.safetensors")["step"] == 3
    with pytest.raises(InputError, match="flat dict"):
        sh.palettize({"model": tensors}, "d.safetensors")


def test_a_state_dict_keeps_bfloat16():
    torch = pytest.importorskip("torch")
    import safetensors.torch

    weight = torch.tensor(weights((300, 40)), requires_grad=True).bfloat16()
    tensors = {"w": weight, "b": weight[:, 0], "count": torch.tensor(7)}
    sh.palettize(tensors, "small", 6, block_size=64)
    sh.restore_weights("small", "back")
    back = safetensors.torch.load_file("back")
    assert back["w"].dtype == torch.bfloat16
    assert (back["w"] - weight).float().norm() < 0.03 * weight.float().norm()
    assert torch.equal(back["b"], tensors["b"]) and back["count"] == 7


def write_checkpoint(**places):
    Path("model").mkdir(exist_ok=True)
    tensors = {name: weights((40, 50), seed=seed) for seed, name in enumerate("ab")}
    for name, tensor in tensors.items():
        save_file({name: tensor}, f"model/{name}.safetensors")
    places = {name: f"{name}.safetensors" for name in tensors} | places
    index = {"metadata": {"total_size": 16000}, "weight_map": places}
    Path("model", INDEX).write_text(json.dumps(index))
    return tensors, index


@pytest.mark.parametrize("source", ["model", f"model/{INDEX}"])
def test_shards_come_back_with_their_index(source):
    tensors, index = write_checkpoint()
    run("palettize", source, "--bits", 4, "--block-size", 64, "--keep", "b")
    run("palettize", "model-palettized", "--restore", "--out", "restored")
    assert json.loads(Path("restored", INDEX).read_text()) == index
    assert "a::scales" in json.loads(Path("model-palettized", INDEX).read_text())["weight_map"]
    np.testing.assert_array_equal(
        load_file("restored/a.safetensors")["a"], round_trip(tensors["a"])[1]
    )
    np.testing.assert_array_equal(load_file("restored/b.safetensors")["b"], tensors["b"])


@pytest.mark.parametrize(
    ("places", "options", "words"),
    [
        ({"b": "../b.safetensors"}, [], "not a shard beside it"),
        ({"b": "absent.safetensors"}, [], "cannot read"),
        ({"c": "a.safetensors"}, [], "lacks 'c'"),
        ({}, ["--out", "model"], "replace the input"),
        ({}, ["--out", "small.safetensors"], "written to a folder"),
        ({}, ["--block-size", 64, "--group-size", 8], "not both"),
    ],
)
def test_mistakes_with_shards_are_refused(places, options, words):
    write_checkpoint(**places)
    assert words in refusal("palettize", "model", *options)
    assert not list(Path().glob("model-palettized/*"))
