"""What outputs may replace, that a set changes as one, and who may read it."""

import io
import itertools
import os
import shutil
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from steinhaus.base.errors import InputError
from steinhaus.io.outputs import (
    CSV_ENDINGS,
    DefaultName,
    drafts,
    plan_file,
    plan_folder,
    staged_file,
)

pytestmark = pytest.mark.usefixtures("sources")
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX's modes and links")
DEFAULT, MANIFEST = DefaultName("out"), ".steinhaus-outputs"
OLD, NEW = ("a.csv", "b.csv", "map.json"), ("a.csv", "b.csv", "c.csv")


@pytest.fixture
def sources(in_scratch_folder):
    mask = os.umask(0o022)
    for name in "north/data.csv", "south/data.csv":
        Path(name).parent.mkdir()
        Path(name).write_text("x\n1\n")
    yield
    os.umask(mask)


def plan(out="out", names=OLD, job="job", source="north/data.csv", force=False, **more):
    return plan_folder(out, job, names, [source], force, **more)


def write(text, out="out", names=OLD, **settings):
    with plan(out, names, **settings).staged() as folder:
        for name in names:
            (folder / name).write_text(text)


def write_one(text, out, *companions, source="north/data.csv", force=False):
    with plan_file(out, "job", CSV_ENDINGS, [source], force).staged() as path:
        for name in path.name, *companions:
            path.with_name(name).write_text(text)


def state(folder="out", pattern="*"):
    return {path.name: path.is_dir() or path.read_text() for path in Path(folder).glob(pattern)}


def visible(folder="out"):
    return state(folder, "[!.]*")


def mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


@pytest.mark.parametrize("out", [DEFAULT, "out"], ids=["default", "named"])
def test_an_edit_is_told_by_content_and_not_by_time(out):
    write("one", out)
    os.utime("out/a.csv", (1, 1))
    write("two", out)
    before = Path("out/b.csv").stat()
    Path("out/b.csv").write_text("TWO")
    os.utime("out/b.csv", ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(InputError, match=r"b\.csv' was changed.*force=True"):
        plan(out)
    write("six", out, force=True)
    assert visible() == dict.fromkeys(OLD, "six")


def test_an_edit_during_the_work_survives():
    write("one")
    outputs = plan()
    Path("out/b.csv").write_text("mine")
    before = state()
    with pytest.raises(InputError, match="was changed"), outputs.staged() as folder:
        (folder / "b.csv").write_text("two")
    assert state() == before


@pytest.mark.parametrize(
    "other", [{"source": "south/data.csv"}, {"job": "other"}, {"sheet": "2"}], ids=str
)
def test_only_a_named_folder_takes_another_input_or_job(other):
    write("one", DEFAULT)
    with pytest.raises(InputError, match=r"another (input|command).*force=True"):
        plan(DEFAULT, **other)
    write("two", "out", **other)
    write("six", DEFAULT, force=True)
    assert visible() == dict.fromkeys(OLD, "six")


def test_the_same_input_may_be_corrected_spelt_otherwise_and_moved(tmp_path, monkeypatch):
    write("one", DEFAULT)
    Path("north/data.csv").write_text("x\n2\n")
    write("two", DEFAULT, source=tmp_path / "south/../north/data.csv")
    assert not any(word in state()[MANIFEST] for word in ("north", "data", tmp_path.name))
    for name in "north", "out":
        shutil.copytree(name, f"copy/{name}", copy_function=shutil.copyfile)
    monkeypatch.chdir("copy")
    write("six", DEFAULT)
    assert visible() == dict.fromkeys(OLD, "six")


def test_standard_input_is_known_by_its_content(monkeypatch):
    def run(content):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
        outputs = plan(DEFAULT, source="-")
        assert sys.stdin.buffer.read() == content
        with outputs.staged() as folder:
            (folder / "a.csv").write_bytes(content)

    run(b"one" * 9000)
    run(b"one" * 9000)
    with pytest.raises(InputError, match="another input") as caught:
        run(b"one" * 9001)
    assert "readinto" in [entry.name for entry in caught.traceback]  # so before the work


def test_a_foreign_file_is_replaced_only_if_it_is_empty_or_forced():
    Path("out").mkdir()
    for name in "a.csv", "one.csv", "two.npz":
        Path("out", name).write_text("mine")
    for refused in (
        lambda: plan(),
        lambda: write_one("ours", DefaultName("out/one.csv")),
        lambda: write_one("ours", "out/one.csv"),
        lambda: write_one("ours", "out/two.csv", "two.npz"),
    ):
        with pytest.raises(InputError, match="not written by steinhaus"):
            refused()
    assert set(state().values()) == {"mine"}
    Path("out/one.csv").write_text("")
    write_one("ours", "out/one.csv")
    write("ours", force=True)
    assert [name for name, text in visible().items() if text == "mine"] == ["two.npz"]


@pytest.mark.parametrize("name", [str, DefaultName])
def test_a_named_file_is_replaced_until_somebody_edits_it(name):
    write_one("one", name("out/b.csv"))
    for text in "two", "six":
        write_one(text, "out/b.csv")
    Path("out/b.csv").write_text("edited")
    with pytest.raises(InputError, match="was changed"):
        write_one("ten", "out/b.csv")


@pytest.mark.parametrize(
    "inputs", [{"source": "south/data.csv"}, {"source": "south"}, {"also_read": ["south/data.csv"]}]
)
def test_not_even_force_replaces_an_input(inputs):
    with pytest.raises(InputError, match="replace the input"):
        plan("south", ["data.csv"], force=True, **inputs)


def test_earlier_outputs_in_the_input_folder_are_no_inputs():
    for text in "one", "two":
        write(text, "north/out", source="north")
        write_one(text, "north/one.csv", source="north")
    assert visible("north/out") == dict.fromkeys(OLD, "two")


def test_a_folder_of_the_earlier_version():
    Path("out").mkdir()
    lines = []
    for name in OLD:
        Path("out", name).write_text("old")
        lines.append(f"{name}\t1\t3 {Path('out', name).stat().st_mtime_ns}\n")
    Path("out", MANIFEST).write_text("".join(lines))
    shutil.copytree("out", "edited")
    os.utime("edited/a.csv", (1, 1))
    with pytest.raises(InputError, match="was changed"):
        plan("edited")
    with pytest.raises(InputError, match="earlier version"):
        plan(DEFAULT)
    write("new", names=NEW)
    assert visible() == dict.fromkeys(NEW, "new")


def test_a_rerun_removes_what_it_outdates_and_nothing_else():
    write("ours", names=["compared.csv", "report.html"])
    write("ours", names=["rows.csv", "report.html", "map.json", "edited.json", "input.csv"])
    for name in "edited.json", "mine.txt":
        Path("out", name).write_text("mine")
    write("ours", names=["rows.csv", "report.html"], source="out/input.csv")
    kept = {"compared.csv", "edited.json", "input.csv", "mine.txt"}
    assert visible().keys() == kept | {"report.html", "rows.csv"}


def test_a_companion_goes_even_if_its_table_was_deleted():
    write_one("one", DefaultName("out/p.csv"), "p.shop.npz")
    Path("out/p.csv").unlink()
    write_one("one", DefaultName("out/q.csv"))
    with pytest.raises(InputError, match="another input"):
        write_one("two", DefaultName("out/p.csv"), source="south/data.csv")
    write_one("two", DefaultName("out/p.csv"))
    assert visible() == {"p.csv": "two", "q.csv": "one"}


def test_a_damaged_manifest_or_journal_reaches_no_other_file():
    write("one")
    line = state()[MANIFEST].splitlines()[0]
    Path("victim").write_text("one")
    with Path("out", MANIFEST).open("ab") as file:
        file.write(b"\xff\0\n\t\t\nx\t-\t1\n" + line.replace("a.csv", "../victim").encode())
    stamp = f"3 {Path('victim').stat().st_mtime_ns}"
    for number, journal in enumerate(["", "[1]", f'{{"../victim": "{stamp}"}}']):
        Path(f"out/.steinhaus-draft-{number}/new").mkdir(parents=True)
        Path(f"out/.steinhaus-draft-{number}/journal").write_text(journal)
    write("two")
    assert Path("victim").exists()
    assert state().keys() == {*OLD, MANIFEST}


def test_a_failure_while_writing_leaves_nothing():
    with pytest.raises(InputError, match="No space"), plan("new/out").staged():
        raise OSError(28, "No space left on device")
    assert not Path("new").exists()


def test_a_folder_that_cannot_be_made_is_refused_at_once():
    with pytest.raises(InputError, match="cannot write"):
        plan("north/data.csv/out")


@pytest.fixture(params=[False, True], ids=["linking", "moving as on Windows"])
def is_windows(request, monkeypatch):
    monkeypatch.setattr(drafts, "_IS_WINDOWS", request.param)
    return request.param


@pytest.mark.usefixtures("is_windows")
@pytest.mark.parametrize("is_done", [False, True], ids=["before", "after"])
def test_ctrl_c_at_any_move(is_done, monkeypatch):
    write("one")
    before, move = state(), os.replace
    for moment in itertools.count():
        moves = itertools.count()

        def interrupted(*paths, moment=moment, moves=moves):
            is_due = next(moves) == moment
            if is_done or not is_due:
                move(*paths)
            if is_due:
                raise KeyboardInterrupt

        monkeypatch.setattr(os, "replace", interrupted)
        try:
            write("two", names=NEW)
            break
        except KeyboardInterrupt:
            assert state() == before
    assert moment > len(NEW)
    assert visible() == dict.fromkeys(NEW, "two")


@pytest.mark.usefixtures("is_windows")
@pytest.mark.parametrize("name", OLD)
def test_a_file_that_is_open_elsewhere_is_named(name, monkeypatch):
    write("one")
    before, move = state(), os.replace

    def refusing(*paths):
        if Path("out", name) in map(Path, paths):
            raise PermissionError(13, "The process cannot access the file")
        move(*paths)

    monkeypatch.setattr(os, "replace", refusing)
    with pytest.raises(InputError, match=f"{name}', which is open in another program"):
        write("two", names=NEW)
    assert state() == before


def test_windows_names_an_open_file_before_the_work(monkeypatch):
    write("one")
    opening = Path.open

    def refusing(path, mode="r", *rest, **more):
        if path.name == "b.csv" and "+" in mode:
            raise PermissionError(13, "Permission denied")
        return opening(path, mode, *rest, **more)

    monkeypatch.setattr(drafts, "_IS_WINDOWS", True)
    monkeypatch.setattr(Path, "open", refusing)
    with pytest.raises(InputError, match=r"b\.csv', which is open"):
        plan(force=True)


KILLED = """
import itertools, os, signal, sys
from steinhaus.io.outputs import drafts, plan_folder
moment, is_windows, *names = sys.argv[1:]
drafts._IS_WINDOWS = is_windows == "True"
moves = itertools.count()
def audit(event, _):
    if event == "os.rename" and next(moves) == int(moment):
        os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
sys.addaudithook(audit)
with plan_folder("out", "job", names, ["north/data.csv"], False).staged() as folder:
    for name in names:
        (folder / name).write_text("two")
"""


def is_killed(moment, is_windows=False):
    command = [sys.executable, "-c", KILLED, str(moment), str(is_windows), *NEW]
    done = subprocess.run(command, capture_output=True, timeout=60, check=False)
    assert not done.stderr
    return done.returncode != 0


def test_the_next_run_undoes_a_kill_at_any_move(is_windows):
    write("one")
    before, moment = state(), 0
    while is_killed(moment, is_windows):
        plan()
        assert state() == before
        moment += 1
    assert moment > len(NEW)
    assert visible() == dict.fromkeys(NEW, "two")


@pytest.mark.parametrize("moment", [0, 1])
def test_a_kill_while_undoing_a_kill(moment):
    write("one")
    before = state()
    assert is_killed(4)
    assert is_killed(moment)
    plan()
    assert state() == before


@posix
def test_an_edit_after_a_kill_survives():
    write("one")
    assert is_killed(3)
    assert visible() == {"a.csv": "two", "b.csv": "one"}
    Path("out/a.csv").write_text("mine")
    with pytest.raises(InputError, match=r"a\.csv' was changed"):
        plan()
    assert visible() == {"a.csv": "mine", "b.csv": "one", "map.json": "one"}


def test_runs_at_once_keep_their_drafts_and_records():
    names = [DefaultName(f"out/{number}.csv") for number in range(12)]
    with plan().staged() as folder, ThreadPoolExecutor(4) as pool:
        (folder / "a.csv").write_text("one")
        for text in "one", "two":
            list(pool.map(write_one, [text] * len(names), names))
    assert visible() == {"a.csv": "one"} | {name.name: "two" for name in names}


@posix
@pytest.mark.parametrize("chosen", [0o600, 0o640, 0o664, 0o444], ids=oct)
def test_a_replaced_file_keeps_its_permissions(chosen):
    write("one")
    Path("model.npz").touch()
    for name in "out/a.csv", "model.npz":
        Path(name).chmod(chosen)
    write("two")
    with staged_file(Path("model.npz")) as scratch:
        scratch.touch()
    assert list(map(mode, ["out/a.csv", "model.npz", "out/b.csv"])) == [chosen, chosen, 0o644]


@posix
@pytest.mark.parametrize("source", ["north/data.csv", "north"])
@pytest.mark.parametrize(("given", "expected"), [(0o600, 0o600), (0o440, 0o640), (0o777, 0o644)])
def test_outputs_are_no_more_readable_than_the_input(source, given, expected):
    write("one", "earlier", source=source)
    Path("north/data.csv").chmod(given)
    for out in "earlier", "out":
        write("two", out, source=source)
        assert mode(f"{out}/a.csv") == expected


@posix
def test_a_file_that_the_user_opened_stays_open_for_the_same_input():
    for name in "north/data.csv", "south/data.csv":
        Path(name).chmod(0o600)
    write("one")
    Path("out/a.csv").chmod(0o644)
    for text in "two", "six":
        write(text)
        assert (mode("out/a.csv"), mode("out/b.csv")) == (0o644, 0o600)
    write("ten", source="south/data.csv")
    assert mode("out/a.csv") == 0o600


@pytest.mark.skipif(sys.platform == "win32" or os.geteuid(), reason="only root may give files away")
def test_groups():
    write("one")
    os.chown("out/a.csv", 41, 42)
    os.chown("north/data.csv", -1, 42)
    Path("north/data.csv").chmod(0o640)
    write("two")
    kept = Path("out/a.csv").stat()
    assert (kept.st_uid, kept.st_gid) == (41, 42)
    assert (mode("out/a.csv"), mode("out/b.csv")) == (0o640, 0o600)


@posix
def test_a_named_link_stays_a_link():
    Path("latest.csv").symlink_to("south/2024")
    for text in "one", "two":
        write_one(text, "latest.csv")
    assert Path("latest.csv").is_symlink()
    assert Path("south/2024").read_text() == "two"


@pytest.mark.parametrize("name", ["a.XLS", "a.csv.gz", "a.feather", "a.html", "a.zip", "a.sav"])
def test_the_ending_of_another_format_is_refused(name):
    with pytest.raises(InputError, match=r"out must end in \.csv or \.xlsx"):
        write_one("one", name, force=True)


@pytest.mark.parametrize("name", ["a", "a.CSV", "a.txt", "a.2024-03", "a.csv.tmp"])
def test_endings_that_promise_nothing_else(name):
    write_one("one", name)
    assert Path(name).read_text() == "one"
