"""A command that is killed while it writes leaves its earlier outputs, and a rerun keeps edits."""

import itertools
import os
import re
import shutil
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from steinhaus.cli import main
from steinhaus.io.outputs import plan_folder
from tests.commands import refusal, run
from tests.io.saved_models import remarks, shops

pytestmark = [
    pytest.mark.usefixtures("in_scratch_folder"),
    pytest.mark.skipif(not hasattr(os, "fork"), reason="the commands run in forks"),
    pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning"),
]

LAST_MOVE = "that of the manifest, or of the only file"
#: Each ends in an option that changes the outputs.
COMMANDS = [
    "quantize photo.png --out out/small.png -k",
    "segment photo.png --foreground --out out -k",
    "codebook train vectors.npy --out out/book.npz -k",
    "codebook encode book.npz vectors.npy --out out/codes.npy --seed",
    "codebook decode book.npz codes.npy --out out/vectors.npy --seed",
    "anchors boxes.txt --out out -k",
    "palettize model.npz --out out/small.npz --bits",
    "animate table.csv --columns x,y --out out/steps.gif -k",
    "text table.csv --out out -k",
    "rollup table.csv --by plan --count joined --out out/profiles.csv --top",
    "outliers table.csv --out out -k",
    "reduce table.csv --out out/reduced.csv -k",
    "cluster table.csv --geo x,y --out out -k",
    "cluster --memory 1kB table.csv --out out -k",
    "compare table.csv --methods kmeans --out out -k",
]


def write_inputs():
    rng = np.random.default_rng(0)
    Image.fromarray(rng.integers(256, size=(20, 30, 3), dtype="u1")).save("photo.png")
    np.save("vectors.npy", rng.random((50, 4), "f4"))
    np.savez("model.npz", w=rng.random((25, 40), "f4"))
    np.savetxt("boxes.txt", rng.random((20, 4)), "0 %f %f %f %f")
    remarks(shops(60)).to_csv("table.csv", index=False)
    run("codebook", "train", "vectors.npy", "-k", 3, "--out", "book.npz")
    run("codebook", "encode", "book.npz", "vectors.npy", "--out", "codes.npy")


def outputs():
    return {path.name: path.read_bytes() for path in Path("out").glob("[!.]*")}


def killed(arguments, sign, moment):
    """The exit status. A moment is the first write to a file, or a file's move into place."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    moments, status = itertools.count(), 1
    last = min(path for path in Path("out").iterdir() if path.is_file())

    def strike():
        if next(moments) == moment:
            signal.raise_signal(sign)

    def at_write(_, event, function):
        if event == "c_call" and function.__name__ == "write":
            sys.setprofile(None)
            strike()

    def audit(event, details):
        if event == "open" and "w" in (details[1] or ""):
            sys.setprofile(at_write)
        elif event == "os.rename":
            if moment == LAST_MOVE and Path(details[1]) == last:
                signal.raise_signal(sign)
            strike()

    try:
        signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it
        sys.addaudithook(audit)
        main(arguments)
    except SystemExit as stop:
        status = stop.code
    finally:
        os._exit(status)


@pytest.mark.parametrize("command", COMMANDS, ids=lambda line: line.partition(".")[0])
def test_earlier_outputs_stay_whole(command):
    write_inputs()
    assert run(*command.split(), 3)[0] == 0
    earlier, arguments = outputs(), [*command.split(), "2"]
    last_write = len(earlier) - 1
    for sign, moment in (
        (signal.SIGKILL, 0),
        (signal.SIGINT, last_write),
        (signal.SIGTERM, last_write),
    ):
        assert killed(arguments, sign, moment) in (128 + sign, -sign)
        assert outputs() == earlier
        assert sign == signal.SIGKILL or not any(map(Path.is_dir, Path("out").iterdir()))
    for sign in signal.SIGTERM, signal.SIGKILL:
        assert killed(arguments, sign, LAST_MOVE) in (128 + sign, -sign)
        assert sign == signal.SIGKILL or outputs() == earlier

    plan_folder("out", "any", [], [], force=False)  # as the next run begins
    assert outputs() == earlier
    assert not any(map(Path.is_dir, Path("out").iterdir()))


@pytest.mark.parametrize("command", COMMANDS, ids=lambda line: line.partition(".")[0])
def test_a_default_name_keeps_edits_and_the_results_for_another_input(command):
    write_inputs()
    before = set(Path().rglob("*"))
    arguments = [*re.sub(r"--out \S+", "", command).split(), "3"]
    assert run(*arguments)[0] == run(*arguments)[0] == 0
    output = min(path for path in set(Path().rglob("[!.]*")) - before if path.is_file())

    Path("other").mkdir()
    copies = [shutil.copy(word, "other") if Path(word).is_file() else word for word in arguments]
    assert "another input" in refusal(*copies)
    output.write_bytes(b"my notes")
    assert "--force" in refusal(*arguments)
    assert output.read_bytes() == b"my notes"
    assert run(*arguments, "--force")[0] == 0
    assert output.read_bytes() != b"my notes"
