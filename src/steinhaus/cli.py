"""The program. Each command is the `command.py` of its task, which parses, calls and prints.

Those modules import the numeric libraries only inside a command, so that `--help` is instant.
"""

import os
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from steinhaus import __version__
from steinhaus.base.errors import InputError, command_line, quoted
from steinhaus.console import start_up
from steinhaus.console.declare import add_commands
from steinhaus.console.output import fail
from steinhaus.io.database_url import without_urls
from steinhaus.tasks.anchors.command import anchors
from steinhaus.tasks.animate.command import animate
from steinhaus.tasks.cluster.command import cluster
from steinhaus.tasks.codebooks.command import decode, encode, train, words
from steinhaus.tasks.compare.command import compare
from steinhaus.tasks.compile.command import compile
from steinhaus.tasks.edit.command import edit
from steinhaus.tasks.export.command import export
from steinhaus.tasks.images.quantize.command import quantize
from steinhaus.tasks.images.segment.command import segment
from steinhaus.tasks.outliers.command import outliers
from steinhaus.tasks.palettize.command import palettize
from steinhaus.tasks.predict.command import predict
from steinhaus.tasks.reduce.command import reduce
from steinhaus.tasks.rollup.command import rollup
from steinhaus.tasks.text.command import text

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
add_commands(app, cluster, text, predict, edit, export, rollup, outliers, reduce, compare, animate)
add_commands(app, palettize, quantize, segment, anchors, compile)
_codebook = typer.Typer(
    rich_markup_mode=None, help="Store vectors as indices of centres, or find similar images."
)
add_commands(_codebook, train, encode, decode, words)
app.add_typer(_codebook, name="codebook")


@app.callback(invoke_without_command=True)
def _overview(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Exact, repeatable and fast k-means."""
    if version or context.invoked_subcommand is None:
        print(f"steinhaus {__version__}" if version else context.get_help())
        raise typer.Exit


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit: with 0, or with 2 and one line for bad input."""
    if arguments is None:  # run as a program, so the process ends with the command
        start_up.shorten()
        # On Windows, Typer would expand wildcards and %names% as well, even inside a query.
        arguments = [os.path.expanduser(a) if os.name == "nt" else a for a in sys.argv[1:]]  # noqa: PTH111
    try:
        with command_line():
            status = app(arguments, prog_name="steinhaus", standalone_mode=False)
    except InputError as error:
        fail(str(error))
    except typer.TyperException as error:
        message = without_urls(error.format_message(), arguments)
        fail(f"{message.rstrip('.')} (see --help)")
    except OSError as error:  # a name that is too long, say, or a folder that may not be entered
        place = f"{quoted(error.filename)}: " if error.filename else ""
        fail(f"{place}{error.strerror or error}; check the path, its permissions and the disk")
    except MemoryError:
        fail("the job does not fit into memory; give it a smaller input")
    sys.exit(status or 0)
