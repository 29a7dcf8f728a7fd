"""`steinhaus codebook train | encode | decode | words`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from steinhaus.base.errors import InputError, counted
from steinhaus.console import options
from steinhaus.console.options import (
    argument,
    count,
    default_out,
    flag,
    out_file,
    out_folder,
    value,
)
from steinhaus.console.output import Printout, table_lines, working
from steinhaus.io.outputs import DefaultName

if TYPE_CHECKING:
    from steinhaus.tasks.codebooks.api import Quantization

VectorsPath = Annotated[str, argument("VECTORS", "A file or folder of vectors, or a table.")]
CodebookPath = Annotated[Path, argument("CODEBOOK", "The .npz file that train wrote.")]


def train(
    vectors: VectorsPath,
    k: Annotated[int, count("Centres in each subspace.")] = 256,
    subspaces: Annotated[int, value("N", "Cut vectors into N parts: product quantisation.")] = 1,
    levels: Annotated[int, value("N", "Quantise N times, each what the last one left.")] = 1,
    balanced: Annotated[bool, flag("--balanced", "Use all codes about equally often.")] = False,
    effort: Annotated[str, value("HOW", "draft, quick, normal or best.")] = "quick",
    sample: Annotated[int | None, value("N", "Train on N random vectors.  [default: all]")] = None,
    out: Annotated[Path | None, out_file("codebook", "codebook.npz")] = None,
    *,
    columns: options.ColumnFlags,
    reading: options.ReadingFlags,
    device: options.Device = "auto",
    common: options.SeededFlags,
) -> Printout:
    """Learn a codebook from vectors."""
    out = out or default_out(vectors, "codebook.npz")
    with working("vectors") as progress:
        from steinhaus.tasks.codebooks.api import train_codebook

        result = train_codebook(
            vectors,
            k,
            subspaces=subspaces,
            levels=levels,
            balanced=balanced,
            effort=effort,
            sample=sample,
            device=device,
            out=out,
            progress=progress,
            **columns,
            **reading,
            **common,
        )
    return _printout(result, out)


def encode(
    codebook: CodebookPath,
    vectors: VectorsPath,
    beam: Annotated[int | None, value("N", "Codes to keep at each level.  [default: 5]")] = None,
    unique: Annotated[bool, flag("--unique", "Add a column that tells equal codes apart.")] = False,
    packed: Annotated[bool, flag("--packed", "Pack the codes' bits, as faiss does.")] = False,
    out: Annotated[Path | None, out_file("codes", "codes.npy")] = None,
    *,
    columns: options.ColumnFlags,
    reading: options.ReadingFlags,
    device: options.Device = "auto",
    common: options.CommonFlags,
) -> Printout:
    """Replace vectors by the indices of their nearest centres."""
    out = out or default_out(vectors, "codes.npy")
    with working() as progress:
        progress("Encoding")
        from steinhaus.tasks.codebooks.api import encode_vectors

        result = encode_vectors(
            codebook,
            vectors,
            beam=beam,
            unique=unique,
            packed=packed,
            device=device,
            out=out,
            **columns,
            **reading,
            **common,
        )
    return _printout(result, out)


def decode(
    codebook: CodebookPath,
    codes: Annotated[Path, argument("CODES", "The .npy that encode wrote.")],
    packed: Annotated[bool, flag("--packed", "The codes' bits are packed.")] = False,
    out: Annotated[Path | None, out_file(".npy or .fvecs file", "decoded.npy")] = None,
    *,
    common: options.CommonFlags,
) -> Printout:
    """Turn codes back into vectors."""
    out = out or DefaultName(f"{codes.stem.removesuffix('-codes')}-decoded.npy")
    with working() as progress:
        progress("Decoding")
        from steinhaus.tasks.codebooks.api import decode_vectors

        n_vectors, dimensions = decode_vectors(
            codebook, codes, packed=packed, out=out, **common
        ).shape
    summary = {"vectors": n_vectors, "dimensions": dimensions, "notes": []}
    return Printout([], summary, [], [f"Wrote {counted(n_vectors, 'vector')} to {out}"])


def words(
    folder: Annotated[Path, argument("FOLDER", "Images; or an earlier run's output, to query it.")],
    k: Annotated[int | None, count("Words.  [default: up to 4096]")] = None,
    query: Annotated[Path | None, value("IMAGE", "List the images most like this one.")] = None,
    top: Annotated[int, typer.Option(metavar="N", min=1, help="How many to list.")] = 10,
    out: Annotated[Path | None, out_folder("words")] = None,
    *,
    common: options.SeededFlags,
) -> Printout:
    """Count visual words in images, and find similar ones."""
    with working() as progress:
        from steinhaus.io.images import read_image
        from steinhaus.tasks.codebooks import visual_words as api

        if query is not None:
            read_image(query)  # refuse a bad one before the long work
        if is_saved := api.is_saved_index(folder):
            if query is None or k is not None or out is not None:
                raise InputError("these words are counted already; give only --query and --top")
            result = api.load_visual_words(folder)
        else:
            out = out or default_out(folder.resolve(), "words")
            result = api.visual_words(folder, k, out=out, progress=progress, **common)
        matches = [] if query is None else result.query(query, top)
    summary = result.summary() | {"matches": [match._asdict() for match in matches]}
    rows = [[f"{similarity:.3f}", image] for image, similarity in matches]
    lines = [] if query is None else table_lines(["similarity", "image"], rows, text_column=1)
    sizes = f"{counted(result.codebook.k, 'word')} in {counted(len(result.images), 'image')}"
    wrote = f"Counted {sizes}. Wrote {api.HISTOGRAMS} and {api.INDEX} to {out}"
    return Printout(result.notes, summary, lines, [] if is_saved else [wrote])


def _printout(result: "Quantization", out: Path) -> Printout:
    summary = result.summary()
    share = result.relative_error
    levels = f"{summary['levels']} levels of " if summary["levels"] > 1 else ""
    lines = [
        f"Vectors             {result.n_vectors:,} of {summary['dimensions']:,} dimensions",
        f"Code                {counted(summary['bytes_per_vector'], 'byte')} each: "
        f"{counted(summary['subspaces'], 'subspace')} of {levels}{counted(summary['k'], 'centre')}",
        f"Mean squared error  {result.mean_squared_error:.6g} per vector",
        f"Relative error      {'undefined' if share is None else format(share, '.2%')}",
    ]
    return Printout(result.notes, summary, lines, [f"Wrote {out}"])
