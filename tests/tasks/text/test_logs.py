"""The kinds of event in logs as programs really write them."""

import json

import pyarrow as pa
import pytest
from sklearn.metrics import adjusted_rand_score

import steinhaus as sh
from steinhaus.tasks.text.events import find_events

NAMES = ["amir", "bea", "chen", "dora", "jared", "o'neil", "www-data", "li.wu", "root", "user7"]
WORDS = ["signup", "checkout", "flush", "sync", "reload", "sweep", "purge", "vacuum"]
PREFIX = "2025-02-03T04:05:{n:02}Z INFO [billing.queue.worker.pool] tenant shard region europe: "
RECORD = '{{"ts":{n},"level":"info","app":"shop","zone":"eu","who":"{name}","msg":"%s"}}'
COLLECTORS = {
    "journal": "Feb 03 04:05:06 zeus shop[7]: ",
    "compose": "shop-1  | ",
    "compose with times": "shop-1  | 2025-02-03T04:05:06.7Z ",
    "kubernetes": "2025-02-03T04:05:06.7Z stderr F ",
    "android": "02-03 04:05:06.789  412  412 E Shop    : ",
}
TRACES = {
    "java": "a.b.Timeout: slow\n\tat a.B.c(B.java:4)\nCaused by: a.IOError\n\tat a.D.e(D.java:5)\n"
    "\t... 3 more",
    "python": 'Traceback (most recent call last):\n  File "a.py", line 1, in f\n    g()\n'
    "KeyError: 1\n\nDuring handling of the above exception, another exception occurred:\n\n"
    'Traceback (most recent call last):\n  File "a.py", line 3, in f\nshop.Closed: now',
    "node": "TypeError: no\n    at f (/a/b.js:1:2)\n    at /a/c.js:3:4",
    "go": "panic: no\n\ngoroutine 1 [running]:\nmain.f(0x1)\n\t/a/b.go:8 +0x1d\nmain.main()\n"
    "\t/a/b.go:3 +0x2",
    "dotnet": "System.IOException: no\n   at A.B() in C:\\a.cs:line 4\n   --- End of trace ---",
    "php": "Stack trace:\n#0 /a/b.php(3): f()\n#1 {main}\n  thrown in /a/b.php on line 3",
}


@pytest.mark.parametrize(
    "kinds",
    [
        [f"{PREFIX}job {state} now" for state in ("queued", "running", "stalled", "idle")],
        [f"{{n}} INFO app: {word}" for word in WORDS],
        [RECORD % f"user {word}" for word in WORDS[:4]],
        [RECORD % message for message in ("cart empty", "cart full", r"\u78c1\u76d8")],
        ['t={n} level=info app=shop who={name} msg="cart %s"' % m for m in ("empty", "full")],  # noqa: UP031
        ["\x1b[32mlink\x1b[0m \x1b[1m%s\x1b[m {n}" % state for state in ("up", "down")],  # noqa: UP031
        [RECORD % f'vm changed","to":"{state}' for state in ("started", "paused", "crashed")],
        [f"who={{name}} msg=changed to={state}" for state in ("started", "paused", "crashed")],
        [f"{{n}} bad token: {verdict}" for verdict in ("expired", "revoked", "malformed")],
        ["用户{n}登录成功", "用户{n}登录失败", "磁盘/dev/sda已满"],
        ["{name} logged in", "{name} logged out", "no mailbox: {name}", "bye {name}"],
        ["mail from {name} to {other} sent", "mail from {name} to {other} bounced"],
        ["user {name} %s" % state for state in ("added", "locked", "removed")],  # noqa: UP031
        [f"Jan 5 01:02:{{n:02}} {{host}} cron[{{n}}]: {m}" for m in ("run it", "all done", "idle")],
    ],
)
def test_kinds(kinds, tmp_path):
    def lines(names):
        values = (
            {"name": names[n % 10], "other": names[n * 3 % 10], "host": ["zeus", "hera"][n % 2]}
            for n in range(30)
        )
        return [kind.format(n=n, **each) for n, each in enumerate(values) for kind in kinds]

    result = sh.cluster_texts(lines(NAMES), logs=True)
    assert adjusted_rand_score([*range(len(kinds))] * 30, result.labels) == 1, result.names
    assert not {"amir", "zeus"} & set(result.model.vocabulary.terms)
    sh.save(result, tmp_path / "model.npz")
    new = sh.predict_texts(tmp_path / "model.npz", lines([f"new{name}" for name in NAMES]))
    assert (new.labels == result.labels).all()
    assert new.distances.max() < 1e-6


def test_full_names_and_the_names_in_rare_kinds_are_values():
    first = [word.title() for word in WORDS]
    lines = [f"{name} Lee{name.lower()} left early" for name in first]
    lines += [f"Welcome {name}" for name in first] + [f"quota of {name} used" for name in first[:2]]
    names = sh.cluster_texts(lines, logs=True).names
    assert sorted(names) == ["<*> left early", "Welcome <*>", "quota of <*> used"]


def test_one_crash_behind_a_long_prefix_stands_out():
    lines = [f"{PREFIX.format(n=n)}job {state}" for n in range(50) for state in ("begun", "done")]
    crash = f"{PREFIX.format(n=0)}job crashed"
    assert sh.cluster_texts([*lines, crash], logs=True).sizes == [50, 50, 1]
    new = sh.predict_texts(sh.cluster_texts(lines, logs=True), [lines[0], crash])
    assert "1 line may be of a new kind" in new.notes[-1]


@pytest.mark.parametrize("language", TRACES)
@pytest.mark.parametrize("style", ["stamped", "level", *COLLECTORS])
def test_a_trace_belongs_to_its_event(tmp_path, language, style):
    lines = f"ERROR job failed\n{TRACES[language]}\nINFO job done".split("\n")
    if style in COLLECTORS:
        lines = [COLLECTORS[style] + line for line in lines]
    elif style == "stamped":
        lines[0], lines[-1] = f"04:05:06 {lines[0]}", f"04:05:07   {lines[-1]}"
    (path := tmp_path / "a.log").write_text("\n".join(lines * 2))
    result = sh.cluster_texts(path, logs=True)
    assert result.labels.tolist() in ([0, 1, 0, 1], [1, 0, 1, 0]), result.names
    assert result.table.row_numbers.tolist() == [1, len(lines), len(lines) + 1, 2 * len(lines)]
    assert result.documents.texts[0].as_py() == "\n".join(lines[:-1])
    assert (result.predict(path) == result.labels).all()


def test_the_exception_tells_the_kind_and_the_frames_do_not():
    events = [
        f"failed\n{name}: {name[:depth]}"
        + "".join(f"\n\tat {f}.g(A.java:1)" for f in "xyz"[:depth])
        for depth in (1, 2, 3)
        for name in ("a.IOException", "a.StateError")
    ]
    assert set(sh.cluster_texts(events, logs=True).names) == {
        "failed a.IOException",
        "failed a.StateError",
    }


@pytest.mark.parametrize(
    ("text", "starts"),
    [
        (" INFO one\nERROR two\n  WARN three", [0, 1, 2]),
        ("  one\n  two\n\nthree", [0, 1, 2, 3]),
        ("10:00:00 one\ntwo\nthree", [0, 1, 2]),
        ("10:00:00 query\n  SELECT 1\n10:00:01 done", [0, 2]),
        (f"{TRACES['node']}\n{TRACES['node']}", [0, 3]),
    ],
)
def test_other_lines_stay_apart(text, starts):
    assert find_events(pa.array(text.split("\n"))).tolist() == starts


def test_json_lines_are_clustered_by_their_message(tmp_path):
    records = [{"logger": "shop.billing.worker", "msg": message} for message in ("up", "down")]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, records)))
    assert sorted(sh.cluster_texts(tmp_path / "a.jsonl", logs=True).names) == ["down", "up"]


def test_names_that_end_like_verbs_are_values():
    names = "alfred mildred ahmed mohamed jared irving sterling manfred ann bob"
    lines = [f"user {name} logged in" for name in names.split()] + ["disk full"]
    assert sorted(sh.cluster_texts(lines, logs=True).names) == ["disk full", "user <*> logged in"]


def test_a_line_without_a_stamp_after_a_trace_joins_it():
    trace = ["Traceback (most recent call last):", '  File "a.py", line 1', "db.KeyError: twice"]
    lines = ["12:00:01 save failed", *trace, "DETAIL:  Key (id)=(1) exists.", "", "12:00:02 done"]
    assert find_events(pa.array(lines)).tolist() == [0, 5, 6]
