"""Locking tables for a migration, without holding up the servers that are still using them."""

import time
from collections.abc import Sequence

from sqlalchemy import Connection, text
from sqlalchemy.exc import DBAPIError

from workly.domain.errors import StartupError

PATIENCE_SECONDS = 30.0
# Every statement on a table queues up behind a request for its exclusive lock. This is also well below
# Postgres's deadlock_timeout, so we yield to a server that takes the same locks in another order.
_WAIT_MS = 150
_REST_SECONDS = 0.5
_LOCK_TIMEOUT, _DEADLOCK = "55P03", "40P01"
_OLDEST_HOLDER = """
    SELECT pid, concat_ws(' as ', NULLIF(application_name, ''), usename), relation::regclass::text
    FROM pg_locks LEFT JOIN pg_stat_activity USING (pid)
    WHERE granted AND pid IS DISTINCT FROM pg_backend_pid() AND relation::regclass::text = ANY(:tables)
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
    ORDER BY application_name = 'pg_dump' DESC, xact_start LIMIT 1"""


def lock_tables(connection: Connection, tables: Sequence[str]) -> None:
    """Hold them alone until the transaction ends, or raise StartupError."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    # Autovacuum gives way only to a request that has waited a second. This one can: it blocks no server.
    if _try_lock(connection, tables, "SHARE UPDATE EXCLUSIVE", round(PATIENCE_SECONDS * 1000)):
        while time.monotonic() < deadline:
            if _try_lock(connection, tables, "ACCESS EXCLUSIVE", _WAIT_MS):
                return
            time.sleep(_REST_SECONDS)
    cause = "other transactions keep using Workly's tables"
    if holder := connection.execute(text(_OLDEST_HOLDER), {"tables": list(tables)}).first():
        pid, who, table = holder
        cause = f"Postgres process {pid} ({who}) keeps a lock on {table}"
    raise StartupError(
        f"Cannot migrate the database: {cause}, as a backup or an open transaction does. "
        "Try again when it has ended; nothing was changed."
    )


def _try_lock(connection: Connection, tables: Sequence[str], mode: str, wait_ms: int) -> bool:
    """Take all the locks or none."""
    try:
        with connection.begin_nested():
            connection.exec_driver_sql(f"SET LOCAL lock_timeout = {wait_ms}")
            connection.exec_driver_sql(f"LOCK TABLE {', '.join(tables)} IN {mode} MODE")
            connection.exec_driver_sql("SET LOCAL lock_timeout = 0")
    except DBAPIError as error:
        if getattr(error.orig, "pgcode", None) not in (_LOCK_TIMEOUT, _DEADLOCK):
            raise
        return False
    return True
