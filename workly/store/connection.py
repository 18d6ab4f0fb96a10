"""From WORKLY_DATABASE_URL to a database."""

from pathlib import Path

from workly.domain.errors import StartupError
from workly.store.postgres import Postgres
from workly.store.postgres_url import SETTING, PostgresUrl
from workly.store.sql import Database

_SQLITE = "sqlite://"


def is_sqlite(url: str) -> bool:
    return url.startswith(_SQLITE)


def open_database(url: str) -> Database:
    if not is_sqlite(url):
        return open_postgres(url)
    from workly.store.sqlite import Sqlite  # A server on Postgres is spared a megabyte.

    return Sqlite(sqlite_path(url))


def open_postgres(url: str) -> Postgres:
    """It is not contacted until the first query."""
    if not url.lower().startswith("postgres"):
        raise StartupError(f"{SETTING}: must begin with postgres:// or {_SQLITE}")
    return Postgres(PostgresUrl(url))


def describe(url: str) -> str:
    """Where the database is, with no password."""
    return str(sqlite_path(url)) if is_sqlite(url) else PostgresUrl(url).shown


def sqlite_path(url: str) -> Path:
    path = url.removeprefix(_SQLITE).partition("?")[0]
    if path.strip("/") in ("", ":memory:"):
        raise StartupError(f"{SETTING}: expected {_SQLITE} and the path of a file")
    return Path(path)
