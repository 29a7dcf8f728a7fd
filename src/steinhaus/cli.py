"""The program. Each command is the `command.py` of its task, which parses, calls and prints.

Those modules import the numeric libraries only inside a command, so that `--help` is instant.
"""

import atexit
import gc
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from steinhaus import __version__
from steinhaus.base.errors import InputError, command_line, quoted
from steinhaus.console.output import Command, fail
from steinhaus.tasks.anchors import command as anchors
from steinhaus.tasks.animate import command as animate
from steinhaus.tasks.cluster import command as cluster
from steinhaus.tasks.codebooks import command as codebook
from steinhaus.tasks.compare import command as compare
from steinhaus.tasks.images.quantize import command as quantize
from steinhaus.tasks.images.segment import command as segment
from steinhaus.tasks.outliers import command as outliers
from steinhaus.tasks.palettize import command as palettize
from steinhaus.tasks.predict import command as predict
from steinhaus.tasks.reduce import command as reduce
from steinhaus.tasks.rollup import command as rollup
from steinhaus.tasks.text import command as text

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command(cls=Command)(cluster.cluster)
app.command()(text.text)
app.command()(predict.predict)
app.command()(rollup.rollup)
app.command(cls=Command)(outliers.outliers)
app.command(cls=Command)(reduce.reduce)
app.command(cls=Command)(compare.compare)
app.command(cls=Command)(animate.animate)
app.command()(palettize.palettize)
app.command()(quantize.quantize)
app.command()(segment.segment)
app.command()(anchors.anchors)
app.add_typer(codebook.app, name="codebook")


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
    if arguments is None:  # the process is ours
        # Python's last search for garbage among the libraries' objects takes over half a second.
        atexit.register(gc.freeze)
    try:
        with command_line():
            status = app(arguments, prog_name="steinhaus", standalone_mode=False)
    except InputError as error:
        fail(str(error))
    except typer.TyperException as error:
        fail(f"{error.format_message().rstrip('.')} (see --help)")
    except OSError as error:  # a name that is too long, say, or a folder that may not be entered
        place = f"{quoted(error.filename)}: " if error.filename else ""
        fail(f"{place}{error.strerror or error}; check the path, its permissions and the disk")
    except MemoryError:
        fail("the job does not fit into memory; give it a smaller input")
    sys.exit(status or 0)
