"""Options that several commands have, so that each means the same everywhere."""

from typing import Annotated, Any

import typer

ImagePath = Annotated[str, typer.Argument(metavar="IMAGE", help="A PNG, JPEG or other image.")]
#: Every command takes --seed, so that a script can pass it to all, even where nothing is random.
IdleSeed = Annotated[int, typer.Option(metavar="N", hidden=True)]

Device = Annotated[
    str, typer.Option(metavar="NAME", help="cuda runs k-means on an NVIDIA GPU; auto is the cpu.")
]


def count(help: str) -> Any:
    """-k: how many clusters, by whatever name the command has for them."""
    return typer.Option("-k", metavar="N", help=help)


def out_folder(kind: str) -> Any:
    return typer.Option(metavar="DIR", help=f"The output folder.  [default: <name>-{kind}]")


def out_file(what: str, ending: str) -> Any:
    return typer.Option(metavar="FILE", help=f"The {what} to write.  [default: <name>-{ending}]")
