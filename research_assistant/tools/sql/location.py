"""From a path or URL to its backend. No message repeats a URL, which may hold a password."""

import re
from collections.abc import Callable
from pathlib import Path
from urllib.parse import unquote

import sqlalchemy as sa
from sqlalchemy.exc import ArgumentError

from research_assistant.errors import SettingsError
from research_assistant.redaction import redact
from research_assistant.tools.sql.backend import Backend
from research_assistant.tools.sql.mysql import MySql
from research_assistant.tools.sql.postgres import Postgres
from research_assistant.tools.sql.sqlite import Sqlite

_SECRET_OPTION = re.compile(r"pass|pwd|secret|token|key|odbc_connect", re.IGNORECASE)
_GRAMMARS = {"mssql": "tsql", "cockroachdb": "postgres", "awsathena": "athena"}


def open_backend(location: str | Path) -> Backend:
    """Connects to no server yet."""
    if not re.search(r"://|^[\w+]{2,}:/|password=", str(location), re.IGNORECASE):
        return Sqlite(Path(location))
    url = _parse(str(location))
    try:
        return _BACKENDS.get(url.get_backend_name(), _other)(url)
    except (ArgumentError, ImportError, ValueError, TypeError) as error:
        raise SettingsError(
            f"Cannot open a {url.drivername} database: {hide_secrets(str(error), url)}. "
            "Check the URL, and install its SQLAlchemy dialect and driver with pip."
        ) from None


def hide_secrets(text: str, url: sa.URL) -> str:
    """A driver's message, less the URL's passwords."""
    secrets = [url.password or ""]
    for name, values in url.normalized_query.items():
        secrets += values if _SECRET_OPTION.search(name) else ()
    return redact(text, secrets, error=True)


def _parse(text: str) -> sa.URL:
    try:
        url = sa.make_url(text)
    except (ArgumentError, ValueError):
        raise SettingsError(
            "`database` is not a valid SQLAlchemy URL. Write it like sqlite:///research.db "
            "or postgresql://user:password@host/name."
        ) from None
    if url.password is not None and "@" in f"{url.host}{url.database}":
        raise SettingsError("`database` has an @ in its password. Write that as %40.")
    return url


def _sqlite(url: sa.URL) -> Backend:
    if url.host or url.database in (None, "", ":memory:"):
        raise SettingsError("`database` names no file. Write it like sqlite:///research.db.")
    name = str(url.database)
    return Sqlite(Path(unquote(name.removeprefix("file:")) if "uri" in url.query else name))


def _other(url: sa.URL) -> Backend:
    name = url.get_backend_name()
    return Backend(sa.create_engine(url, poolclass=sa.NullPool), name, _GRAMMARS.get(name, name))


_BACKENDS: dict[str, Callable[[sa.URL], Backend]] = {
    "sqlite": _sqlite,
    "postgresql": Postgres,
    "postgres": Postgres,
    "mysql": MySql,
    "mariadb": MySql,
}
