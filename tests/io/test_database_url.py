"""A URL's password reaches the driver, and nothing else."""

import os
import sys
import traceback
from pathlib import Path
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

import steinhaus as sh
from steinhaus.io.database_url import parse_url
from tests.commands import refusal, run

pytestmark = pytest.mark.usefixtures("in_scratch_folder")
sa = pytest.importorskip("sqlalchemy")

# None of these gets as far as a connection.
URLS = [
    "nosuchdb://ann:Hunter@Zebra/9@127.0.0.1/crm",
    "nosuchdb://ann:Hunter%40Zebra@127.0.0.1/crm",
    "nosuchdb://127.0.0.1/crm?password=Hunter@Zebra",
    "nosuchdb:///?odbc_connect=UID%3Dann%3BPWD%3D%7BHunter%3BZebra%7D",
    "postgresql://ann:Hunter/crm",
    "postgresql://ann:Hunter@127.0.0.1:port/crm",
    "postgresql:/ann:Hunter@127.0.0.1/crm",
    "postgresql//ann:Hunter@127.0.0.1/crm",
    "jdbc:postgresql://127.0.0.1/crm?user=ann&password=Hunter",
    "ann:Hunter@127.0.0.1/crm",
    "host=127.0.0.1 password=Hunter",
]


def assert_hidden(text):
    assert "hunter" not in text.lower() and "zebra" not in text.lower()


@given(st.text("aZ9@/:#;+ &!ü'", min_size=1), st.booleans())
def test_a_password_is_read_whether_escaped_or_not(password, is_escaped):
    typed = quote(password, "") if is_escaped else password
    url = parse_url(f"postgres://ann@work:{typed}@db.example:6432/crm?sslmode=require")
    assert (url.user, url.password, url.host, url.port) == (
        "ann@work",
        password,
        "db.example",
        6432,
    )
    assert (
        url.place == parse_url("postgresql://ann%40work@db.example:6432/crm?sslmode=require").place
    )


@pytest.mark.parametrize(
    "text",
    [
        "postgresql+psycopg://ann:a%2Fb@[::1]:5432/my%20crm",
        "postgresql://ann@/crm?host=/run/postgresql&port=5433",
        "postgresql:///crm",
        "mssql+pyodbc://ann:x@server\\instance/crm?driver=ODBC+Driver+18+for+SQL+Server",
        "snowflake://ann:x@my-account/crm/public?warehouse=small",
        "sqlite:///C:\\data\\crm.db",
        "sqlite:////data/crm.db",
    ],
)
def test_a_wellformed_url_means_what_it_does_to_sqlalchemy(text):
    ours, theirs = parse_url(text), sa.make_url(text)
    found = ours.scheme, ours.user, ours.password, ours.host, ours.port, ours.database
    assert (*found, dict(ours.parameters)) == (*theirs[:6], dict(theirs.query))


@pytest.mark.parametrize("url", URLS)
def test_no_message_or_traceback_holds_a_password(url):
    for command in (["cluster"], ["text"], ["rollup", "--by", "a"], ["codebook", "train"]):
        assert_hidden(refusal(*command, url, "--table", "customers"))
        assert_hidden(refusal(*command, url))
    for source in (url, Path(url)):
        with pytest.raises(sh.InputError) as caught:
            sh.cluster_table(source, table_name="customers", out="out")
        assert_hidden("".join(traceback.format_exception(caught.value)))
        assert caught.value.__context__ is None
    assert not list(Path().iterdir())


def test_no_usage_error_holds_a_password():
    url = "nosuchdb://ann:Hunter's" + "Zebra" * 20 + "@127.0.0.1/crm"
    for arguments in (
        [url],
        ["cluster", "a.csv", url],
        ["cluster", "a.csv", f"--seed={url}"],
        ["cluster", "a.csv", "-k", url],
        ["cluster", "a.csv", "--out", url],
        ["cluster", "a.csv", "--table", url],
        ["predict", url, "model.npz"],
        ["quantize", url],
    ):
        assert_hidden(refusal(*arguments))


@pytest.mark.parametrize("url", URLS[:4])
def test_a_drivers_error_that_repeats_the_password(url, monkeypatch):
    def connect(address, **settings):
        raise ValueError(f"refused {address.render_as_string(False)}, {address[1:]!r}")

    monkeypatch.setattr(sa, "create_engine", connect)
    with pytest.raises(sh.InputError, match="refused") as caught:
        sh.cluster_table(url, table_name="customers")
    assert_hidden(str(caught.value))
    assert caught.value.__context__ is None


def test_a_missing_extra_or_driver_is_named(monkeypatch):
    command = "cluster", "mysql+pymysql://127.0.0.1/crm", "--table", "a"
    monkeypatch.setitem(sys.modules, "pymysql", None)
    assert "pip install pymysql" in refusal(*command)
    monkeypatch.setattr("steinhaus.tables.read.database.reader.find_spec", lambda name: None)
    assert "pip install 'steinhaus[sql]'" in refusal(*command)


def test_no_output_holds_a_password():
    if not os.environ.get("STEINHAUS_POSTGRES_URL"):
        pytest.skip("set STEINHAUS_POSTGRES_URL to a PostgreSQL database")
    url = sa.make_url(os.environ["STEINHAUS_POSTGRES_URL"])
    url = url.set(password=url.password or "Hunter@Zebra/9")
    query = "select mod(i, 7) * 1.5 as a, i / 3.0 as b from generate_series(1, 60) as i"
    for extra in ("Zebra", "Hunter"):  # the same input, whatever the password
        text = url.update_query_dict({"sslpassword": extra}).render_as_string(hide_password=False)
        status, out, err = run("cluster", text, "--query", query, "-k", 2, "--json")
        assert status == 0
    [folder] = Path().iterdir()
    assert folder.name == f"{url.database}-clusters"
    for name in ("report.html", "clustered.csv", "centers.csv", "model.npz", ".steinhaus-outputs"):
        content = (folder / name).read_bytes()
        assert b"Hunter" not in content and b"Zebra" not in content
    assert_hidden(out + err)
