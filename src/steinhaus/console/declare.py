"""Turns a function into a command, with the options and the ending that all commands share."""

import functools
from collections.abc import Callable
from inspect import Parameter, Signature, signature
from typing import Annotated, Any, get_type_hints, is_typeddict

import typer
from typer.core import TyperCommand

from steinhaus.base.errors import InputError
from steinhaus.console.options import DEFAULTS, flag
from steinhaus.console.output import Printout
from steinhaus.io.database_url import has_password

_EVERY_COLUMN = "*"
_TABLES = "TABLE", "EVENTS", "INPUT", "VECTORS"  # the values that may be a database
_Json = Annotated[bool, flag("--json", "Print a JSON summary, alone, on stdout.")]
#: Every command takes --seed, so that a script can pass it to all, even where nothing is random.
_UnusedSeed = Annotated[int, typer.Option(metavar="N", hidden=True)]


class Command(TyperCommand):
    """Lets `--encode` stand with or without a value, which Typer cannot declare."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        args = [
            f"--encode={_EVERY_COLUMN}" if word == "--encode" and following[:1] == "-" else word
            for word, following in zip(args, [*args[1:], "-"], strict=False)
        ]
        rest = super().parse_args(ctx, args)
        # Any other parameter's value may be repeated in a message or in a file's name.
        for parameter in self.params:
            given = ctx.params.get(parameter.name)
            texts = map(str, given if isinstance(given, list | tuple) else [given])
            if parameter.metavar not in _TABLES and any(map(has_password, texts)):
                name = parameter.opts[0] if parameter.opts[0][0] == "-" else parameter.metavar
                raise InputError(f"{name} cannot be a URL with a password (see --help)")
        return rest


def add_commands(app: typer.Typer, *functions: Callable[..., Printout]) -> None:
    for function in functions:
        app.command(cls=Command)(_declare(function))


def _declare(function: Callable[..., Printout]) -> Callable[..., None]:
    """Return a command that also has `--seed` and `--json`, and prints what the function returns.

    A parameter whose type is a `TypedDict` stands for that group of options, and receives their
    values as keywords for the Python call.
    """
    parameters = signature(function).parameters
    groups: dict[str, dict[str, object]] = {}
    declared: dict[str, tuple[object, object]] = {}  # each option's type and default
    for name, parameter in parameters.items():
        if is_typeddict(parameter.annotation):
            groups[name] = get_type_hints(parameter.annotation, include_extras=True)
            declared |= {key: (hint, DEFAULTS.get(key)) for key, hint in groups[name].items()}
        else:
            declared[name] = parameter.annotation, parameter.default
    declared.setdefault("seed", (_UnusedSeed, 0))
    declared["json"] = _Json, False

    @functools.wraps(function)
    def run(json: bool, **values: object) -> None:
        if values.get("encode") == [_EVERY_COLUMN]:
            values["encode"] = True
        keywords = {name: values[name] for name in parameters if name not in groups}
        for name, group in groups.items():
            keywords[name] = {key: values[key] for key in group if values[key] is not None}
        function(**keywords).print(json)

    # Typer finds the options in the signature and the annotations.
    run.__annotations__ = {name: hint for name, (hint, _) in declared.items()}
    options = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=default)
        for name, (_, default) in declared.items()
    ]
    vars(run)["__signature__"] = Signature(options)
    return run
