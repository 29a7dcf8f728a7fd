"""Running the command line inside a test."""

import contextlib
import io

import pytest

from steinhaus.cli import main


def run(*arguments):
    """The exit status, the standard output and the standard error."""
    with (
        contextlib.redirect_stdout(io.StringIO()) as out,
        contextlib.redirect_stderr(io.StringIO()) as err,
        pytest.raises(SystemExit) as stop,
    ):
        main(list(map(str, arguments)))
    return stop.value.code, out.getvalue(), err.getvalue()


def refusal(*arguments):
    """The one line with which a command must refuse."""
    status, out, err = run(*arguments)
    assert (status, out, err.count("\n")) == (2, "", 1), err
    return err
