"""Where a database is, and how to speak of it without its password.

Commands import this at their top, so it uses only the standard library.
"""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, cast
from urllib.parse import parse_qsl, quote, quote_plus, unquote

from steinhaus.base.errors import InputError

if TYPE_CHECKING:
    from sqlalchemy import URL

_SECRET_KEY = r"[\w.-]*(?:pass|pwd|secret|token|key|credential)[\w.-]*"
# A setting inside a connection string, as in ODBC's "UID=ann;PWD={a;b}".
_SECRET_SETTING = re.compile(rf"(?i)\b{_SECRET_KEY}\s*=\s*(\{{(?:[^}}]|\}}\}})*\}}|'[^']*'|[^;]*)")
_PARAMETER = rf"(?:(?:{_SECRET_KEY}|user\w*|odbc_connect|dsn)=[^&]*|[\w.-]+=[^&@]*)"
# People paste passwords with "@" and "/" as they are, and SQLAlchemy would look up what follows
# the first "@" as a host. So the password ends at the first "@" that leaves a valid address.
_URL = rf"""(?isx)(?P<scheme>[a-z]\w*(?:\+\w+)?)://
    (?:(?P<user>[^:/?]*?)(?::(?P<password>.*?))?@)??
    (?P<host>\[[\da-f:.]+\]|[\w.%\\,-]*)(?::(?P<port>\d{{1,5}}))?
    (?:/(?P<database>(?<=:///)[^?]*|[^?@]*))?
    (?:\?(?P<parameters>{_PARAMETER}(?:&{_PARAMETER})*)?)?"""
_SCHEME = re.compile(r"\s*[\w+:-]{2,}:/")
_LOGIN = re.compile(rf"(?is)(?![a-z]:[\\/]).*(:.*@|(^|[?&;\s]){_SECRET_KEY}=)")
_IN_A_FILE = "sqlite", "duckdb"


@dataclass(frozen=True)
class DatabaseUrl:
    scheme: str
    user: str | None = None
    password: str | None = field(default=None, repr=False)
    host: str | None = None
    port: int | None = None
    database: str | None = None
    parameters: tuple[tuple[str, str], ...] = field(default=(), repr=False)

    @property
    def kind(self) -> str:
        return self.scheme.partition("+")[0]

    @property
    def file(self) -> Path | None:
        """The file of a database that has no server."""
        name = self.database or ":memory:"
        if self.kind not in _IN_A_FILE or name.startswith((":memory:", "md:")):
            return None
        is_uri = "uri" in dict(self.parameters)
        return Path(name.removeprefix("file:") if is_uri else name).expanduser()

    @property
    def name(self) -> str:
        return self.file.name if self.file else safe_name(self.database or self.kind)

    @property
    def place(self) -> str:
        """What tells this database from others, but no password: its hash would help guesses."""
        public = sorted(
            (key, _SECRET_SETTING.sub("", value))
            for key, value in self.parameters
            if not re.fullmatch(_SECRET_KEY, key, re.IGNORECASE)
        )
        return ascii((self.kind, self.user, self.host, self.port, self.database, public))

    def hide(self, message: str) -> str:
        """Return a driver's message without the passwords, however they are spelled in it."""
        secrets = [self.password or ""]
        for key, value in self.parameters:
            secrets += [value] if re.fullmatch(_SECRET_KEY, key, re.IGNORECASE) else []
            secrets += [each.strip("{}'") for each in _SECRET_SETTING.findall(value)]
        spellings = {
            spelling
            for secret in filter(None, secrets)
            for spelling in (secret, repr(secret)[1:-1], quote(secret, ""), quote_plus(secret))
        }
        for spelling in sorted(spellings, key=len, reverse=True):
            edge = "" if len(spelling) > 3 else r"\b" * spelling.isalnum()
            message = re.sub(edge + re.escape(spelling) + edge, "***", message)
        return message


def safe_name(name: str) -> str:
    return re.sub(r"[^\w.-]+", "_", name).strip("._") or "database"


def is_url(source: object) -> bool:
    """Return whether a text is meant as a URL, however mistyped. No message may then repeat it.

    >>> is_url("sqlite:///crm.db"), is_url("ann:secret@host/crm"), is_url("C:/ann@work/crm.csv")
    (True, True, False)
    """
    if not isinstance(source, str | os.PathLike):
        return False
    text = os.fsdecode(source)
    return bool(_SCHEME.match(text) or _LOGIN.match(text)) and not os.path.lexists(text)


def has_password(text: str) -> bool:
    return bool(_SCHEME.match(text) and _LOGIN.match(text))


def without_urls(message: str, arguments: Iterable[str]) -> str:
    """Return a usage error without those of the command's arguments that may hold a password."""
    for argument in arguments:
        word = argument.partition("=")[2] if argument.startswith("--") else argument
        if is_url(word) and _LOGIN.match(word):
            message = message.replace(word, "<URL>").replace(repr(word)[1:-1], "<URL>")
    return message


def parse_url(text: str) -> DatabaseUrl:
    """Split a URL of SQLAlchemy's form.

    >>> url = parse_url("postgresql://ann:p@ss/w%6Frd@db.example:5432/crm")
    >>> url.password, url.host, url.name
    ('p@ss/word', 'db.example', 'crm')
    """
    match = re.fullmatch(_URL, text.strip())
    if not match or (match["scheme"].lower() in _IN_A_FILE and match["host"]):
        raise InputError(
            "the database's URL is malformed; write it as sqlite:///crm.db, with three slashes, "
            "or as postgresql://USER:PASSWORD@HOST:PORT/DATABASE"
        )
    user, password, host, database = (
        unquote(match[part]) if match[part] else None
        for part in ("user", "password", "host", "database")
    )
    return DatabaseUrl(
        re.sub(r"^postgres\b", "postgresql", match["scheme"].lower()),
        user,
        password,
        host and host.strip("[]"),
        int(match["port"]) if match["port"] else None,
        database,
        tuple(parse_qsl(match["parameters"] or "")),
    )


def url_of(source: object) -> DatabaseUrl | None:
    """Return where a URL, an engine or a connection leads, and None for any other source."""
    if isinstance(source, str | os.PathLike):
        return parse_url(os.fsdecode(source)) if is_url(source) else None
    libraries = {kind.__module__.partition(".")[0].strip("_") for kind in type(source).__mro__}
    if "sqlalchemy" in libraries:
        url = cast("URL", getattr(getattr(source, "engine", None), "url", source))
        if hasattr(url, "normalized_query"):
            pairs = tuple((k, v) for k, values in url.normalized_query.items() for v in values)
            password = url.password and str(url.password)
            return DatabaseUrl(
                url.drivername, url.username, password, url.host, url.port, url.database, pairs
            )
    elif libraries & {"sqlite3", "duckdb"} and hasattr(source, "cursor"):
        kind = "sqlite" if "sqlite3" in libraries else "duckdb"
        try:
            cursor = source.cursor()
            if kind == "sqlite":
                cursor.row_factory = None
            files = [row[2] for row in cursor.execute("pragma database_list").fetchall()]
        except Exception as error:
            raise InputError(f"cannot use the connection: {error}") from None
        return DatabaseUrl(kind, database=next(filter(None, files), None))
    if hasattr(type(source), "rollback"):
        raise InputError("give the database as a URL, or as an Engine or Connection of SQLAlchemy")
    return None
