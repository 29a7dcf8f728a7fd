"""`steinhaus codebook train | encode | decode | words`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from steinhaus.base.errors import InputError, counted
from steinhaus.console import output
from steinhaus.console import table_options as options
from steinhaus.console.options import Device, IdleSeed, count, out_file, out_folder

if TYPE_CHECKING:
    from steinhaus.tasks.codebooks.api import Quantization

app = typer.Typer(
    rich_markup_mode=None, help="Store vectors as indices of centres, or find similar images."
)

Vectors = Annotated[
    str, typer.Argument(metavar="VECTORS", help="A .npy, .fvecs or .bvecs file, or a table.")
]
Book = Annotated[Path, typer.Argument(metavar="CODEBOOK", help="The .npz file that train wrote.")]


@app.command()
def train(
    context: typer.Context,
    vectors: Vectors,
    k: Annotated[int, count("Centres in each subspace.")] = 256,
    subspaces: Annotated[
        int, typer.Option(metavar="N", help="Cut vectors into N parts: product quantisation.")
    ] = 1,
    effort: Annotated[str, typer.Option(metavar="HOW", help="quick, normal or best.")] = "quick",
    sample: Annotated[
        int | None, typer.Option(metavar="N", help="Train on N random vectors.  [default: all]")
    ] = None,
    out: Annotated[Path | None, out_file("codebook", "codebook.npz")] = None,
    columns: options.Columns = None,
    ignore: options.Ignore = None,
    sep: options.Sep = None,
    decimal: options.Decimal = None,
    header_row: options.HeaderRow = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    missing: options.Missing = None,
    device: Device = "auto",
    seed: output.Seed = 0,
    json: output.Json = False,
) -> None:
    """Learn a codebook from vectors."""
    out = out or Path(f"{output.default_folder(vectors, 'codebook')}.npz")
    with output.working("vectors") as progress:
        from steinhaus.tasks.codebooks.api import train_codebook

        result = train_codebook(
            vectors,
            k,
            subspaces=subspaces,
            effort=effort,
            sample=sample,
            device=device,
            seed=seed,
            out=out,
            progress=progress,
            **options.given(context),
        )
    _report(result, out, json)


@app.command()
def encode(
    context: typer.Context,
    codebook: Book,
    vectors: Vectors,
    out: Annotated[Path | None, out_file("codes", "codes.npy")] = None,
    columns: options.Columns = None,
    ignore: options.Ignore = None,
    sep: options.Sep = None,
    decimal: options.Decimal = None,
    header_row: options.HeaderRow = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    missing: options.Missing = None,
    device: Device = "auto",
    seed: IdleSeed = 0,
    json: output.Json = False,
) -> None:
    """Replace vectors by the indices of their nearest centres."""
    out = out or Path(f"{output.default_folder(vectors, 'codes')}.npy")
    with output.working() as progress:
        progress("Encoding")
        from steinhaus.tasks.codebooks.api import encode_vectors

        result = encode_vectors(codebook, vectors, device=device, out=out, **options.given(context))
    _report(result, out, json)


@app.command()
def decode(
    codebook: Book,
    codes: Annotated[Path, typer.Argument(metavar="CODES", help="The .npy that encode wrote.")],
    out: Annotated[Path | None, out_file(".npy or .fvecs file", "decoded.npy")] = None,
    seed: IdleSeed = 0,
    json: output.Json = False,
) -> None:
    """Turn codes back into vectors."""
    out = out or Path(f"{codes.stem.removesuffix('-codes')}-decoded.npy")
    with output.working() as progress:
        progress("Decoding")
        from steinhaus.tasks.codebooks.api import decode_vectors

        n_vectors, dimensions = decode_vectors(codebook, codes, out=out).shape
    if json:
        output.print_json({"vectors": n_vectors, "dimensions": dimensions, "notes": []})
    output.note(f"Wrote {counted(n_vectors, 'vector')} to {out}")


@app.command()
def words(
    folder: Annotated[
        Path,
        typer.Argument(metavar="FOLDER", help="Images; or an earlier run's output, to query it."),
    ],
    k: Annotated[int | None, count("Words.  [default: up to 4096]")] = None,
    query: Annotated[
        Path | None, typer.Option(metavar="IMAGE", help="List the images most like this one.")
    ] = None,
    top: Annotated[int, typer.Option(metavar="N", min=1, help="How many to list.")] = 10,
    out: Annotated[Path | None, out_folder("words")] = None,
    seed: output.Seed = 0,
    json: output.Json = False,
) -> None:
    """Count visual words in images, and find similar ones."""
    with output.working() as progress:
        from steinhaus.io.images import read_image
        from steinhaus.tasks.codebooks import visual_words as api

        if query is not None:
            read_image(query)  # refuse a bad one before the long work
        if is_saved := api.is_saved_index(folder):
            if query is None or k is not None or out is not None:
                raise InputError("these words are counted already; give only --query and --top")
            result = api.load_visual_words(folder)
        else:
            out = out or output.default_folder(str(folder.resolve()), "words")
            result = api.visual_words(folder, k, seed=seed, out=out, progress=progress)
        matches = [] if query is None else result.query(query, top)
    for note in result.notes:
        output.note(note)
    if json:
        output.print_json(result.summary() | {"matches": [match._asdict() for match in matches]})
    elif query is not None:
        rows = [[f"{similarity:.3f}", image] for image, similarity in matches]
        output.print_table(["similarity", "image"], rows, text_column=1)
    if not is_saved:
        sizes = f"{counted(result.codebook.k, 'word')} in {counted(len(result.images), 'image')}"
        output.note(f"Counted {sizes}. Wrote {api.HISTOGRAMS} and {api.INDEX} to {out}")


def _report(result: "Quantization", out: Path, json: bool) -> None:
    summary = result.summary()
    for note in result.notes:
        output.note(note)
    if json:
        output.print_json(summary)
    else:
        share = result.relative_error
        print(
            f"Vectors             {result.n_vectors:,} of {summary['dimensions']:,} dimensions\n"
            f"Code                {counted(summary['bytes_per_vector'], 'byte')} each: "
            f"{counted(summary['subspaces'], 'subspace')} of {counted(summary['k'], 'centre')}\n"
            f"Mean squared error  {result.mean_squared_error:.6g} per vector\n"
            f"Relative error      {'undefined' if share is None else format(share, '.2%')}",
            flush=True,
        )
    output.note(f"Wrote {out}")
