"""What the reader needs of a database, whichever library speaks to it."""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager
from itertools import pairwise
from typing import Protocol

import pyarrow as pa

from steinhaus.base.errors import InputError, option, quoted

_READING = re.compile(
    r"(?is)(?:[\s(\ufeff]|(?:--|#)[^\n]*|/\*.*?\*/)*+(?:select|with|values|table|from)\b"
)
_SQLGLOT_NAMES = {"postgresql": "postgres", "mariadb": "mysql", "mssql": "tsql"}
_WRITING_WORDS = {
    *("insert", "update", "delete", "merge", "into", "truncate", "create", "alter", "drop"),
    *("commit", "exec", "execute", "grant", "revoke"),
}
_ALSO_FUNCTIONS = {"insert", "truncate"}


class Session(Protocol):
    def tables(self, schema: str | None) -> list[str]:
        """Return the names of the tables and views."""

    def quoted(self, name: str) -> str: ...

    def batches(self, query: str) -> AbstractContextManager[Iterator[pa.Table]]:
        """Run one statement that changes nothing. A column's type may differ between batches."""


def check_start(query: str) -> None:
    """Refuse other statements at once, as some write files even in a read-only database."""
    if not _READING.match(query):
        raise not_a_select()


def check_statement(query: str, database: str, is_read_only: bool) -> None:
    """Refuse a second statement, which could end the transaction that protects the database.

    Unless the database itself `is_read_only`, refuse the words that change one too.
    """
    import sqlglot
    from sqlglot.tokens import TokenType

    dialect = sqlglot.Dialect.get(_SQLGLOT_NAMES.get(database, database)) or sqlglot.Dialect
    try:
        tokens = dialect().tokenize(query)
    except sqlglot.TokenError:
        raise not_a_select("; this one has a quote or comment that is not closed") from None
    for token, following in pairwise([*tokens, tokens[-1]]):
        if token.token_type == TokenType.SEMICOLON != following.token_type:
            raise not_a_select("; this one goes on after its semicolon")
        if any(comment.startswith(("!", "M!")) for comment in token.comments):
            raise not_a_select("; MySQL would run a comment that starts with '!'")
        # A WITH clause may write, and SQL Server needs no semicolon between statements.
        word = query[token.start : token.end + 1].lower()
        is_call = word in _ALSO_FUNCTIONS and following.token_type == TokenType.L_PAREN
        if not is_read_only and word in _WRITING_WORDS and not is_call:
            raise not_a_select(f"; if {quoted(word)} is a name, put it in quotes")


def not_a_select(detail: str = "") -> InputError:
    return InputError(f"{option('query')} takes one SELECT statement, which only reads{detail}")


def double_quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
