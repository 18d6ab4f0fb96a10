"""A database of either kind, seen from outside."""

import contextlib
import re
import sqlite3
import subprocess
import tempfile
from pathlib import Path


class PostgresDatabase:
    def __init__(self, postgres, copy_of=None):
        self.postgres, self.url = postgres, postgres.create_database(copy_of)

    def copy(self):
        return PostgresDatabase(self.postgres, self.url)

    def sql(self, statement):
        return self.postgres.sql(statement, self.url)

    def dump(self, *options):
        return subprocess.check_output([self.postgres.programs / "pg_dump", *options, self.url])

    def contents(self):
        """Every row of every table, as text."""
        lines = self.dump("--data-only").decode().splitlines()
        return "\n".join(line for line in lines if not re.match(r"\\(un)?restrict ", line))  # A random key.

    def has_moved(self):
        """Whether the tables of format 1 have given their disk back."""
        sizes = (
            "SELECT sum(pg_relation_size(oid)) FROM pg_class WHERE relkind = 'r' AND relname ~ '^format_1'"
        )
        return self.sql(sizes) == "0"


class SqliteDatabase:
    def __init__(self, folder):
        self._folder = folder
        self.path = Path(tempfile.mkdtemp(dir=folder)) / "workly.sqlite3"
        self.url = f"sqlite://{self.path}"

    def connect(self):
        return contextlib.closing(sqlite3.connect(self.path, timeout=30, isolation_level=None))

    def copy(self):
        copy = SqliteDatabase(self._folder)
        with self.connect() as source, copy.connect() as target:
            source.backup(target)
        return copy

    def sql(self, statement):
        with self.connect() as connection:
            return "\n".join("|".join(map(str, row)) for row in connection.execute(statement))

    def contents(self):
        """Every row of every table, as text."""
        with self.connect() as connection:
            return "\n".join(connection.iterdump())

    def has_moved(self):
        return True  # Nothing moves on SQLite.


def traces(database, texts):
    """The rows that hold one of these texts, as text or as bytes."""
    spellings = [spelling for text in texts for spelling in (text.lower(), text.encode().hex())]
    rows = database.contents().lower().splitlines()
    return [row[:300] for row in rows if any(spelling in row for spelling in spellings)]
