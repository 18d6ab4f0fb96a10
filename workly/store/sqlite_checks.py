"""Whether SQLite and its file will do. Nothing is made, locked or changed."""

import contextlib
import os
import sqlite3
from collections.abc import Sequence
from pathlib import Path

from workly.domain.errors import StartupError
from workly.store import data_keys, schema
from workly.store.sql import Row

OLDEST_VERSION = (3, 35)  # The first with RETURNING.


def require_version() -> str:
    if sqlite3.sqlite_version_info < OLDEST_VERSION:
        raise StartupError(
            f"This Python has SQLite {sqlite3.sqlite_version}, and Workly needs "
            f"{'.'.join(map(str, OLDEST_VERSION))} or newer. Use a Python with a newer one, or Postgres."
        )
    return sqlite3.sqlite_version


def inspect(path: Path) -> bool:
    """Return whether the schema is current. Raises StartupError for a file that a server could not use."""
    folder = next(parent for parent in path.absolute().parents if os.access(parent, os.F_OK))
    if not (folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)):
        raise StartupError(f"Cannot open the database {path}: {folder} is not a folder that we may write to.")
    if not path.exists():
        return False
    if not os.access(path, os.R_OK | os.W_OK):
        raise StartupError(f"Cannot open the database {path}: we may not write to it.")
    tables = {name for (name,) in _read(path, "SELECT name FROM sqlite_master WHERE type = 'table'")}
    return schema.judge(tables, _read(path, schema.READ_VERSIONS) if schema.VERSION_TABLE in tables else [])


def read_data_key(path: Path) -> str | None:
    return next((wrapped for (wrapped,) in _read(path, data_keys.READ)), None)


def _read(path: Path, query: str) -> Sequence[Row]:
    # Even a reader makes the write-ahead log's files, unless it is told that nobody writes.
    mode = "mode=ro" if path.with_name(f"{path.name}-wal").exists() else "immutable=1"
    try:
        with contextlib.closing(sqlite3.connect(f"{path.absolute().as_uri()}?{mode}", uri=True)) as file:
            return file.execute(query).fetchall()
    except sqlite3.Error as error:
        raise StartupError(f"Cannot open the database {path}: {error}") from None
