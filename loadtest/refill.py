"""Filling Postgres with copies of rows, as fast as it can take them."""

import os
import subprocess
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from loadtest.copies import Copy
from loadtest.rig import Stack
from tests.harness import Postgres

# At this level, a table that is emptied and filled in one transaction writes no WAL, and nor does an index.
_FOR_FILLING = {
    "wal_level": "minimal",
    "max_wal_senders": "0",
    "max_wal_size": "20GB",
    "fsync": "off",
    "full_page_writes": "off",
    "autovacuum": "off",
    "jit": "off",
    "shared_buffers": "1GB",
    "maintenance_work_mem": "512MB",
    "max_parallel_maintenance_workers": "0",
}


def _restart(postgres: Postgres, settings: dict[str, str]) -> None:
    postgres.stop()
    postgres.settings = settings
    postgres.start()


@contextmanager
def filling(stack: Stack) -> Iterator[Callable[[Iterable[str]], None]]:
    """Stop the server, and give a function that runs scripts side by side.

    Afterwards all is vacuumed and on disk, and Postgres and the server run as they did before.
    """
    postgres, usual = stack.postgres, stack.postgres.settings
    stack.server.stop()
    _restart(postgres, usual | _FOR_FILLING)

    def run(script: str) -> None:
        """A script is too long for a command line."""
        psql = [postgres.programs / "psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-d", postgres.url]
        subprocess.run(psql, input=script, text=True, check=True)

    def at_once(scripts: Iterable[str]) -> None:
        with ThreadPoolExecutor(os.cpu_count()) as sessions:
            list(sessions.map(run, scripts))

    yield at_once
    tables = "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()"
    at_once(f"VACUUM (FREEZE, ANALYZE) {table}" for table in postgres.sql(tables).split())
    _restart(postgres, usual)
    os.sync()  # Or the measurement would wait for the disk to take the fill.
    stack.server.start()


def _columns_of(postgres: Postgres, table: str) -> list[str]:
    names = f"SELECT attname FROM pg_attribute WHERE attrelid = '{table}'::regclass"
    return postgres.sql(f"{names} AND attnum > 0 AND NOT attisdropped ORDER BY attnum").split()


def _indexes_of(postgres: Postgres, table: str) -> list[list[str]]:
    """For each, the statements that drop it and make it."""
    query = f"""
        SELECT
            COALESCE(
                'ALTER TABLE {table} DROP CONSTRAINT ' || conname, 'DROP INDEX ' || indexrelid::regclass),
            COALESCE(
                'ALTER TABLE {table} ADD CONSTRAINT ' || conname || ' ' || pg_get_constraintdef(c.oid),
                pg_get_indexdef(indexrelid))
        FROM pg_index LEFT JOIN pg_constraint AS c ON conindid = indexrelid
        WHERE indrelid = '{table}'::regclass"""
    return [line.split("|", 1) for line in postgres.sql(query).splitlines()]


def insert_copies(postgres: Postgres, table: str, seed: str, copies: Sequence[Copy]) -> str:
    """A script that puts copies of `seed` before what the table has, and builds its indexes afterwards."""
    columns, indexes = _columns_of(postgres, table), _indexes_of(postgres, table)
    statements = [
        "BEGIN",
        *(drop for drop, _ in indexes),
        f"CREATE TEMP TABLE kept AS SELECT * FROM ONLY {table}",
        f"TRUNCATE ONLY {table}",
        *(f"INSERT INTO {table} {copy.select(columns, seed)}" for copy in copies),
        f"INSERT INTO {table} SELECT * FROM kept",
        *(create for _, create in indexes),
        "COMMIT",
    ]
    return ";\n".join(statements)
