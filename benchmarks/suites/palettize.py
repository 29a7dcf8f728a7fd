"""Palettes against kmeans1d's exact optimum, and what they do to a real model's embeddings.

The model, all-MiniLM-L6-v2, is fetched from Hugging Face.
"""

import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path

import kmeans1d
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from scipy.special import erf, softmax
from tokenizers import Tokenizer

import steinhaus as sh
from benchmarks.harness import OURS, Options, Table, duration, race, times
from benchmarks.workloads import MissingDataError, data_file
from steinhaus.tasks.palettize.palettes import PaletteLayout, palettize_values

MODEL, RIVAL = "sentence-transformers/all-MiniLM-L6-v2", "kmeans1d"
N_LAYERS, N_HEADS = 6, 12
TENSORS = {
    "query": ("encoder.layer.0.attention.self.query.weight", (2, 4, 6, 8)),
    "dense": ("encoder.layer.5.output.dense.weight", (1, 4)),
}
SETTINGS = [(8, None), (6, None), (4, None), (4, 32)]


def compare(values: np.ndarray, bits: int) -> list[str]:
    layout = PaletteLayout(values.shape, bits, len(values))
    contenders = {
        OURS: lambda _: palettize_values(values, "F32", layout),
        RIVAL: lambda _: kmeans1d.cluster(values, 2**bits),
    }
    ours, theirs = race(contenders, Options(repeats=1 if bits > 6 else 3)).values()
    labels, centers = theirs.results[0]
    excess = ours.results[0].squared_error / ((values - np.take(centers, labels)) ** 2).sum() - 1
    speed = times(theirs.seconds / ours.seconds)
    return [duration(ours.seconds), duration(theirs.seconds), speed, f"{excess:+.3%}"]


def embed(weights: dict[str, np.ndarray], tokens: list[int]) -> np.ndarray:
    """BERT's forward pass with mean pooling, which spares the benchmark PyTorch."""

    def linear(x: np.ndarray, name: str) -> np.ndarray:
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def normalize(x: np.ndarray, name: str) -> np.ndarray:
        x = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-12)
        return x * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]

    places = {"word": tokens, "position": slice(len(tokens)), "token_type": 0}
    x = sum(weights[f"embeddings.{kind}_embeddings.weight"][at] for kind, at in places.items())
    x = normalize(x, "embeddings")
    for layer in (f"encoder.layer.{number}" for number in range(N_LAYERS)):
        query, key, value = (
            linear(x, f"{layer}.attention.self.{part}").reshape(len(x), N_HEADS, -1).swapaxes(0, 1)
            for part in ("query", "key", "value")
        )
        attended = softmax(query @ key.mT / key.shape[-1] ** 0.5, axis=-1) @ value
        x = x + linear(attended.swapaxes(0, 1).reshape(x.shape), f"{layer}.attention.output.dense")
        x = normalize(x, f"{layer}.attention.output")
        hidden = linear(x, f"{layer}.intermediate.dense")
        x = x + linear(hidden * (1 + erf(hidden / 2**0.5)) / 2, f"{layer}.output.dense")
        x = normalize(x, f"{layer}.output")
    return x.mean(0) / np.linalg.norm(x.mean(0))


def sentences(count: int = 100) -> list[str]:
    """The first sentences of news articles on all topics."""
    with tarfile.open(data_file("text/bbc.tar.gz")) as archive:
        files = [archive.extractfile(entry) for entry in archive if entry.name.endswith(".txt")]
        texts = [file.read().decode("latin-1") for file in files if file]
    return [text.split("\n\n")[1].split(". ")[0] for text in texts[:: len(texts) // count][:count]]


def fidelity(model: str, texts: list[str]) -> Table:
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.padding = None
    tokenizer = tokenizer.compile()

    def embed_all(path: str | Path) -> np.ndarray:
        weights = load_file(path)
        return np.array([embed(weights, tokenizer.encode(text).ids) for text in texts])

    before = embed_all(model)
    header = ["Bits", "Channels per table", "Size", "Mean cosine", "Lowest cosine"]
    table = Table("palettize-model", header)
    with tempfile.TemporaryDirectory() as folder:
        small, restored = Path(folder, "small"), Path(folder, "restored")
        for bits, group_size in SETTINGS:
            report = sh.palettize(model, small, bits, group_size=group_size)
            sh.restore_weights(small, restored)
            cosines = (before * embed_all(restored)).sum(axis=1)
            size = f"{report.bytes_after / report.bytes_before:.1%}"
            table.add(
                bits, group_size or "all", size, f"{cosines.mean():.4f}", f"{cosines.min():.4f}"
            )
    return table


def run(options: Options) -> Iterator[Table]:
    model = hf_hub_download(MODEL, "model.safetensors")
    table = Table("palettize", ["Tensor", "Values", "Bits", OURS, RIVAL, "Speed", "Error"])
    for name, (tensor, depths) in TENSORS.items():
        if options.wants(name) and options.wants_rival(RIVAL):
            values = load_file(model)[tensor].ravel()
            for bits in depths:
                table.add(name, f"{len(values):,}", bits, *compare(values, bits))
    yield table
    if options.wants("model"):
        try:
            yield fidelity(model, sentences())
        except MissingDataError as error:
            print(f"skipped model: {error}")
