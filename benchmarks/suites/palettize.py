"""What palettes do to real models.

The models, all-MiniLM-L6-v2 and distilgpt2, are fetched from Hugging Face.
"""

import tarfile
import tempfile
from collections.abc import Iterator
from math import prod
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from scipy.special import erf, log_softmax, softmax
from tokenizers import Tokenizer

import steinhaus as sh
from benchmarks.harness import Options, Table
from benchmarks.workloads import MissingDataError, data_file

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
N_LAYERS, N_HEADS = 6, 12
GROUPS, BLOCKS = {"group_size": 32}, {"block_size": 64}
SETTINGS = [(8, {}), (6, {}), (4, {}), (4, GROUPS), (4, BLOCKS)]
LANGUAGE_MODEL = "distilbert/distilgpt2"
LANGUAGE_SETTINGS = [(8, {}), (6, {}), (4, {}), (4, GROUPS), (4, BLOCKS), (4, {"block_size": 32})]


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


def articles(count: int) -> list[str]:
    """News on all topics."""
    with tarfile.open(data_file("text/bbc.tar.gz")) as archive:
        files = [archive.extractfile(entry) for entry in archive if entry.name.endswith(".txt")]
        texts = [file.read().decode("latin-1") for file in files if file]
    return texts[:: len(texts) // count][:count]


def tokenize(model: str, texts: list[str]) -> list[list[int]]:
    tokenizer = Tokenizer.from_file(hf_hub_download(model, "tokenizer.json"))
    tokenizer.padding = None
    tokenizer = tokenizer.compile()
    return [tokenizer.encode(text).ids for text in texts]


def round_trips(model: str, settings: list[tuple]) -> Iterator[tuple[list, Path]]:
    """For each setting, the first cells of its row and the restored file."""
    with tempfile.TemporaryDirectory() as folder:
        small, restored = Path(folder, "small"), Path(folder, "restored")
        for bits, options in settings:
            report = sh.palettize(model, small, bits, **options)
            sh.restore_weights(small, restored)
            changed = [tensor for tensor in report.tensors if not tensor.kept]
            n_bits = 8 * sum(t.bytes_after for t in changed) / sum(prod(t.shape) for t in changed)
            name = ", ".join(
                f"`{key}={value}`" for key, value in ({"bits": bits} | options).items()
            )
            yield [name, f"{n_bits:.2f}"], restored


def round_in_blocks(tensor: np.ndarray, with_offset: bool) -> np.ndarray:
    """Plain rounding to 16 even levels, with a float16 scale, and perhaps offset, for 64 values."""
    if tensor.ndim != 2 or tensor.size % 64:
        return tensor
    blocks = tensor.reshape(-1, 64)
    lows, highs = blocks.min(1, keepdims=True), blocks.max(1, keepdims=True)
    if with_offset:
        offsets, steps, first = lows.astype(np.float16), (highs - lows) / 15, 0
    else:
        offsets, steps, first = 0, np.where(-lows > highs, lows, highs) / -8, -8
    steps = steps.astype(np.float16).astype(np.float32)
    levels = np.rint((blocks - offsets) / np.where(steps, steps, 1)).clip(first, first + 15)
    return (offsets + steps * levels).reshape(tensor.shape)


def surprisals(weights: dict[str, np.ndarray], tokens: list[int]) -> np.ndarray:
    """GPT-2's forward pass: minus the log probability of each token after the first."""

    def linear(x: np.ndarray, name: str) -> np.ndarray:
        return x @ weights[f"{name}.weight"] + weights[f"{name}.bias"]

    def normalize(x: np.ndarray, name: str) -> np.ndarray:
        x = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)
        return x * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    words, n = weights["transformer.wte.weight"], len(tokens) - 1
    x = words[tokens[:n]] + weights["transformer.wpe.weight"][:n]
    future = np.triu(np.full((n, n), -np.inf, np.float32), 1)
    for layer in (f"transformer.h.{number}" for number in range(N_LAYERS)):
        parts = linear(normalize(x, f"{layer}.ln_1"), f"{layer}.attn.c_attn")
        query, key, value = parts.reshape(n, 3, N_HEADS, -1).transpose(1, 2, 0, 3)
        attended = softmax(query @ key.mT / key.shape[-1] ** 0.5 + future, axis=-1) @ value
        x = x + linear(attended.swapaxes(0, 1).reshape(x.shape), f"{layer}.attn.c_proj")
        hidden = linear(normalize(x, f"{layer}.ln_2"), f"{layer}.mlp.c_fc")
        gate = np.tanh((2 / np.pi) ** 0.5 * hidden * (1 + 0.044715 * hidden**2))
        x = x + linear(hidden * (1 + gate) / 2, f"{layer}.mlp.c_proj")
    return -log_softmax(normalize(x, "transformer.ln_f") @ words.T, axis=1)[range(n), tokens[1:]]


def perplexities() -> Table:
    model = hf_hub_download(LANGUAGE_MODEL, "model.safetensors")
    texts = [tokens[:200] for tokens in tokenize(LANGUAGE_MODEL, articles(10))]

    def perplexity(weights: dict[str, np.ndarray]) -> str:
        return f"{np.exp(np.concatenate([surprisals(weights, text) for text in texts]).mean()):.1f}"

    table = Table("palettize-perplexity", ["Settings", "Bits a weight", "Perplexity"])
    table.add("Original", 32, perplexity(load_file(model)))
    for cells, restored in round_trips(model, LANGUAGE_SETTINGS):
        table.add(*cells, perplexity(load_file(restored)))
    for name, with_offset in ("a scale", False), ("a scale and an offset", True):
        rounded = {key: round_in_blocks(t, with_offset) for key, t in load_file(model).items()}
        n_bits = f"{4 + (1 + with_offset) * 16 / 64:.2f}"
        table.add(f"Plain rounding with {name} for 64 values", n_bits, perplexity(rounded))
    return table


def fidelity() -> Table:
    model = hf_hub_download(MODEL, "model.safetensors")
    texts = tokenize(MODEL, [text.split("\n\n")[1].split(". ")[0] for text in articles(100)])

    def embed_all(path: str | Path) -> np.ndarray:
        weights = load_file(path)
        return np.array([embed(weights, text) for text in texts])

    before = embed_all(model)
    header = ["Settings", "Bits a weight", "Mean cosine", "Lowest cosine"]
    table = Table("palettize-model", header)
    for cells, restored in round_trips(model, SETTINGS):
        cosines = (before * embed_all(restored)).sum(axis=1)
        table.add(*cells, f"{cosines.mean():.4f}", f"{cosines.min():.4f}")
    return table


def run(options: Options) -> Iterator[Table]:
    for name, measure in ("model", fidelity), ("perplexity", perplexities):
        try:
            if options.wants(name):
                yield measure()
        except MissingDataError as error:
            print(f"skipped {name}: {error}")
