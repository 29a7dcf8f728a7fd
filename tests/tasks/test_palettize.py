import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
import safetensors
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import load_file, save_file

import steinhaus as sh
from steinhaus.kmeans.one_column.optimum import optimal_centers
from steinhaus.tasks.palettize.palettes import (
    PaletteLayout,
    as_numbers,
    as_stored,
    palettize_values,
    restore_values,
)
from tests.commands import refusal, run
from tests.memory import peak_bytes

R = np.random.default_rng
N = 30_000
SHAPES = {
    "normal": R(0).normal(size=N),
    "heavy tails": R(1).standard_cauchy(N),
    "pruned": R(2).normal(size=N) * (R(3).random(N) < 0.1),
    "outliers": np.append(R(4).normal(size=N) * 1e-3, [1e30, -3e38, 3e38, 1e5]),
    "many scales": np.exp(R(5).uniform(-60, 60, N)),
    "tight groups": R(6).integers(20, size=N) + R(7).normal(size=N) * 1e-4,
    "tiny": R(8).normal(size=N) * 1e-35,
}

pytestmark = pytest.mark.usefixtures("in_scratch_folder")


def round_trip(values, kind, bits):
    layout = PaletteLayout(values.shape, bits, len(values))
    palette, packed, error = palettize_values(values, kind, layout)
    restored = as_numbers(restore_values(palette, packed, layout), kind).astype(float)
    assert error == pytest.approx(((restored - values) ** 2).sum(), rel=1e-9, abs=0)
    return restored, as_numbers(palette[0], kind).astype(float), error


@pytest.mark.parametrize("bits", [1, 3, 6])
@pytest.mark.parametrize("shape", SHAPES)
def test_error_is_within_a_thousandth_of_the_optimum(shape, bits):
    values = SHAPES[shape].astype(np.float32)
    restored, table, error = round_trip(values, "F32", bits)
    distinct, counts = np.unique(values.astype(float), return_counts=True)
    weights = np.where(distinct == 0, 1e15, counts)  # which pins a level to zero
    best = optimal_centers(distinct, weights, 1.0, 2**bits, error)
    assert error <= 1.001 * ((values - best) ** 2).min(axis=0).sum()
    assert np.array_equal(abs(restored - values), abs(values - table[:, None]).min(axis=0))


@given(st.integers(0, 999), st.sampled_from(["F16", "BF16"]), st.sampled_from([1.0, 1e-6]))
def test_short_floats_get_the_best_table_that_their_type_holds(seed, kind, scale):
    noise = R(seed).normal(size=300) * (0.01 if kind == "F16" and scale == 1 else 0.2)
    values = as_numbers(as_stored((1 + noise) * scale, kind), kind)
    codes = as_stored(values, kind).view(np.uint16)
    candidates = np.arange(codes.min(), codes.max() + 1, dtype=np.uint16)
    candidates = as_numbers(candidates.view(as_stored(values, kind).dtype), kind).astype(float)
    sums = np.pad(((np.sort(values) - candidates[:, None]) ** 2).cumsum(axis=1), ((0, 0), (1, 0)))
    best = np.append(0, np.full(len(values), np.inf))
    for _ in range(8):
        best = (np.minimum.accumulate(best - sums, axis=1) + sums).min(axis=0)
    assert round_trip(values, kind, 3)[2] <= 1.001 * best[-1] + 1e-12 * scale**2


@pytest.mark.parametrize("bits", range(1, 9))
def test_few_values_are_lossless_and_packed_without_padding(bits):
    indices = np.append(np.arange(2**bits), R(0).integers(2**bits, size=20_003))
    values = (indices / 7 - 3).astype(np.float32)
    packed = palettize_values(values, "F32", PaletteLayout(values.shape, bits, len(values)))[1]
    stream = (indices[:, None] >> np.arange(bits) & 1).ravel()
    assert np.array_equal(packed, np.packbits(stream, bitorder="little"))
    for few in values, values[:1], np.zeros(999, np.float32):
        assert np.array_equal(round_trip(few, "F32", bits)[0], few)


def write_model(path="model.safetensors"):
    weight = R(0).normal(size=(50, 41)) * np.geomspace(0.01, 1, 50)[:, None]
    tensors = {
        "f32": weight.astype("f4"),
        "f16": weight.astype("f2"),
        "f64": weight,
        "bf16": as_stored(weight, "BF16"),
        "mask": np.where(weight > 1, -np.inf, weight).astype("f4"),
        "bias": weight.ravel()[:512].astype("f4"),
        "ids": np.arange(999),
        "flags": np.arange(7) > 2,
        "empty": np.zeros((0, 3), "f4"),
        "scalar": np.array(2.5, "f4"),
    }
    save_file(tensors, path, {"format": "pt", "Grüße": "ü"})
    raw = Path(path).read_bytes().replace(b'"U16"', b'"BF16"', 1)  # which NumPy lacks
    Path(path).write_bytes((int.from_bytes(raw[:8], "little") + 1).to_bytes(8, "little") + raw[8:])


def contents(path):
    return dict(safetensors.deserialize(Path(path).read_bytes()))


def test_a_model_comes_back_with_its_names_types_and_metadata():
    write_model()
    status, out, err = run("palettize", "model.safetensors", "--bits", 5, "--json")
    assert status == 0
    assert "Kept 'mask' as it is: it holds infinity" in err
    reports = {tensor["name"]: tensor for tensor in json.loads(out)["tensors"]}
    assert {name for name in reports if not reports[name]["kept"]} == {"f32", "f16", "f64", "bf16"}
    small = contents("model-palettized.safetensors")
    assert len(small["f32::indices"]["data"]) == -(-50 * 41 * 5 // 8)
    assert run("palettize", "model-palettized.safetensors", "--restore", "--out", "back")[0] == 0
    before, after = contents("model.safetensors"), contents("back")
    assert safetensors.safe_open("back", "np").metadata() == {"format": "pt", "Grüße": "ü"}
    assert before.keys() == after.keys()
    for name, old in before.items():
        new, kind = after[name], old["dtype"]
        if reports[name]["kept"]:
            assert old == new
            continue
        assert (new["dtype"], new["shape"]) == (kind, old["shape"])
        dtype = as_stored(np.zeros(1), kind).dtype
        a, b = (as_numbers(np.frombuffer(t["data"], dtype), kind).astype(float) for t in (old, new))
        assert len(np.unique(b)) == 32
        assert ((a - b) ** 2).sum() == pytest.approx(reports[name]["squared_error"])
        relative = np.linalg.norm(a - b) / np.linalg.norm(a)
        assert relative == pytest.approx(reports[name]["relative_error"])


def test_groups_of_channels_get_tables_of_their_own():
    weight = (R(0).normal(size=(50, 41)) * np.geomspace(0.01, 1, 50)[:, None]).astype("f4")
    save_file({"w": weight, "line": weight.ravel(), "norm.w": weight}, "model")
    whole = sh.palettize("model", "small", 3, keep="norm*", include="l*").tensors
    grouped = sh.palettize("model", "small", 3, group_size=8, keep="norm*", include="l*").tensors
    assert grouped[-1].squared_error < 0.7 * whole[-1].squared_error
    assert {name: len(t) for name, t in load_file("small").items() if "::p" in name} == {
        "w::palette": 7,
        "line::palette": 1,
    }
    sh.restore_weights("small", "back")
    back = load_file("back")
    assert [len(np.unique(back["w"][row : row + 8])) for row in range(0, 50, 8)] == [8] * 7
    assert np.array_equal(back["norm.w"], weight)
    assert "raise group_size" in sh.palettize("model", "small", 8, group_size=1).notes[0]


def through_a_file(tensors, bits, **options):
    save_file(tensors, "model")
    report = sh.palettize("model", "small", bits, **options)
    sh.restore_weights("small", "back")
    return report, load_file("back")


def test_groups_add_no_noise_to_a_nearly_constant_column():
    plain = (R(0).normal(size=(2048, 48)) * 0.1).astype("f4")
    embedding = plain.copy()
    embedding[:, 5] = 0.2 + plain[:, 5] / 100
    report, back = through_a_file({"embedding": embedding, "plain": plain}, 4, group_size=16)
    assert {t.name: t.n_tables for t in report.tensors} == {"embedding": 1, "plain": 128}
    assert (back["embedding"] - embedding)[:, 5].std() < 0.002


@pytest.mark.parametrize("group_size", [None, 16])
@pytest.mark.parametrize("bits", [1, 2, 4, 8])
def test_zeros_stay_zeros(bits, group_size):
    weight = R(0).normal(0.3, 1, (64, 600))
    tensors = {"pruned": (weight * (abs(weight) > 0.8)).astype("f2"), "padded": weight.astype("f4")}
    tensors["padded"][3] = 0
    report, back = through_a_file(tensors, bits, group_size=group_size)
    assert not any(tensor.kept for tensor in report.tensors)
    for name, values in tensors.items():
        assert not back[name][values == 0].any()


def test_vectors_are_kept_unless_they_are_asked_for():
    variances = R(0).lognormal(0, 3, 1024).astype("f4")
    tensors = {"variance": variances, "gain": variances.reshape(1, -1, 1, 1)}
    report, back = through_a_file(tensors, 4)
    assert all(np.array_equal(back[name], values) for name, values in tensors.items())
    assert "include='*'" in report.notes[0]
    back = through_a_file(tensors, 4, include="gain")[1]
    assert [len(np.unique(back[name])) for name in tensors] == [1024, 16]


def test_the_thread_count_changes_no_byte(monkeypatch):
    save_file({"w": R(0).normal(size=(400, 400)).astype("f4")}, "model")
    results = []
    for count in 1, 7:
        monkeypatch.setattr(
            "steinhaus.tasks.palettize.palettes.default_thread_count", lambda count=count: count
        )
        results.append((sh.palettize("model", "small", 4), Path("small").read_bytes()))
    assert results[0] == results[1]


def test_npz_in_any_order_and_without_running_pickles():
    weight = R(0).normal(size=(30, 40))
    odd = {"turned": weight.astype(">f4").T, "half": weight.astype("f2"), "huge": weight * 1e200}
    np.savez_compressed("model.npz", **odd, config=np.array({"a": 1}, object), names=["x", "y"])
    assert "'huge'" in sh.palettize("model.npz", "small.npz").notes[0]
    sh.restore_weights("small.npz", "back.npz")
    with np.load("back.npz") as back:
        assert back.files == [*odd, "config", "names"]
        for name, values in odd.items():
            np.testing.assert_allclose(back[name], values, atol=0.02)
    with zipfile.ZipFile("model.npz") as old, zipfile.ZipFile("back.npz") as new:
        assert old.read("config.npy") == new.read("config.npy")


def test_memory_holds_one_tensor():
    save_file({str(i): R(i).random((256, 512), np.float32) for i in range(64)}, "model")

    def round_trip():
        sh.palettize("model", "small", 2)
        sh.restore_weights("small", "back")

    round_trip()
    assert peak_bytes(round_trip) < Path("model").stat().st_size / 4


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda raw: raw[:-1], "its header says"),
        (lambda raw: b"\xff" * 8 + raw[8:], "its header claims"),
        (lambda raw: raw.replace(b"[50,41]", b"[99,99]"), "size that it declares"),
        (lambda raw: raw.replace(b"[50,41]", b"[-5,-4]"), "invalid type"),
        (lambda raw: raw.replace(b'"shape"', b"'shape'"), "not valid .safetensors"),
        (lambda raw: b"", "neither"),
        (lambda raw: b"PK\x03\x04" + raw, "not valid .npz"),
        (lambda raw: b"version https://git-lfs", "git lfs pull"),
    ],
)
def test_damaged_files_are_refused(damage, words):
    write_model("model")
    Path("model").write_bytes(damage(Path("model").read_bytes()))
    assert words in refusal("palettize", "model", "--out", "small")
    assert [path.name for path in Path().iterdir()] == ["model"]


def test_a_tensor_past_the_limit_is_refused_by_its_header():
    n_values = 2**31 + 1
    tensor = {"dtype": "F16", "shape": [3, n_values // 3], "data_offsets": [0, 2 * n_values]}
    header = json.dumps({"w": tensor}).encode()
    with Path("model").open("wb") as file:
        file.write(len(header).to_bytes(8, "little") + header)
        file.truncate(file.tell() + 2 * n_values)
    assert "limit of 2,147,483,648" in refusal("palettize", "model", "--out", "small")
    Path("model").unlink()


def test_mistakes_are_refused():
    write_model("model")
    assert "kept: small" in run("palettize", "model", "--out", "small", "--bits", 2)[1]
    Path("forged").write_bytes(Path("small").read_bytes().replace(b"[50, 41]", b"[99, 99]"))
    for arguments, words in [
        (["model", "--bits", 9], "from 1 to 8"),
        (["model", "--bits", 0], "from 1 to 8"),
        (["model", "--group-size", 0], "at least 1"),
        (["model", "--keep", "nothing"], "matches no tensor"),
        (["model", "--include", "nothing"], "--include nothing matches no tensor"),
        (["model", "--out", "model"], "replace the input"),
        (["model", "--out", "small.npz"], "--out must end in .safetensors"),
        (["model", "--restore"], "not palettized"),
        (["small"], "palettized already"),
        (["small", "--restore", "--bits", 4], "only --out"),
        (["forged", "--restore"], "do not match"),
        (["absent"], "check the path"),
    ]:
        assert words in refusal("palettize", *arguments)
