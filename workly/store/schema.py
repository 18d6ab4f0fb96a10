"""Checking the schema's version, and bringing it up to date with Alembic."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from workly.domain.errors import StartupError
from workly.store.places import HISTORY, LIVE, PART_NUMBERS, part
from workly.store.sql import Database, Row

VERSION_TABLE = "workly_version"
READ_VERSIONS = f"SELECT version_num FROM {VERSION_TABLE}"
# All that the migrations make, since others' tables may share the schema. A test keeps these in step.
TABLES = (
    *("installation", "locks", "queues", "outbox", "gates", "task_groups", "schedules", "transitions"),
    *("rollups", "alert_channels", "alert_marks", "notices", "api_keys", "idempotency_keys", "starts"),
    *("lane_floors", "group_counts", "erasures", "history_parts", VERSION_TABLE),
    *("workspaces", "data_keys", "audit_log"),
    "targets",
    *("listeners", "event_keys"),
    *("owed_wakeups", "checkpoints"),
    *("format_1_tasks", "format_1_requests", "format_1_attempts"),
    *("workflows", "workflow_runs", "workflow_inputs", "workflow_waits"),
    *LIVE,
    *HISTORY,
    *(table for number in PART_NUMBERS for table in part(number)),
)
SEQUENCES = ("queues_id_seq", "workspaces_id_seq")
_MIGRATIONS = Path(__file__).parent / "migrations"
# Read from the files' names, so that a start with nothing to migrate need not import Alembic.
VERSIONS = sorted(path.name.partition("_")[0] for path in _MIGRATIONS.glob("versions/[0-9]*.py"))
_TELLTALE_TABLES = {"tasks", "queues", "schedules", "attempts"}


async def is_current(database: Database) -> bool:
    """Raises StartupError for a database that this version must not touch."""
    tables = await database.table_names()
    return judge(tables, await database.fetch(READ_VERSIONS) if VERSION_TABLE in tables else [])


def judge(tables: set[str], version_rows: Sequence[Row]) -> bool:
    """`is_current`, for a caller who has read the database itself."""
    if VERSION_TABLE not in tables and (foreign := sorted(tables & _TELLTALE_TABLES)):
        raise StartupError(
            f"The database holds tables that this Workly did not make ({', '.join(foreign)}), perhaps "
            "the Go server's. Use an empty database; nothing was changed."
        )
    versions = [version for (version,) in version_rows]
    if unknown := set(versions) - set(VERSIONS):
        raise StartupError(
            f"The database's schema ({unknown.pop()}) is newer than this Workly's ({VERSIONS[-1]}). "
            "Upgrade Workly; nothing was changed."
        )
    return versions == VERSIONS[-1:]


async def migrate(database: Database) -> bool:
    """Return whether there was anything to do."""
    if await is_current(database):
        return False
    from alembic import command
    from alembic.config import Config
    from asyncpg import DependentObjectsStillExistError
    from sqlalchemy.exc import DBAPIError

    def upgrade(connection: Any) -> None:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
        command.upgrade(config, "head")

    try:
        await database.run_with_sqlalchemy(upgrade)
    except DBAPIError as error:
        cause = str(error.orig).splitlines()[0]
        # Only the detail names a view that is in the way. That of another error may show a row.
        if error.orig and isinstance(refusal := error.orig.__cause__, DependentObjectsStillExistError):
            cause += f": {str(refusal.detail).splitlines()[0]}"
        raise StartupError(f"Cannot migrate the database: {cause}") from error
    return True
