"""Checking the schema's version, and bringing it up to date with Alembic."""

from pathlib import Path
from typing import Any

from workly.domain.errors import StartupError
from workly.store.sql import Database

VERSION_TABLE = "workly_version"
_MIGRATIONS = Path(__file__).parent / "migrations"
# Read from the files' names, so that a start with nothing to migrate need not import Alembic.
VERSIONS = sorted(path.name.partition("_")[0] for path in _MIGRATIONS.glob("versions/[0-9]*.py"))
_TELLTALE_TABLES = {"tasks", "queues", "schedules", "attempts"}


async def is_current(database: Database) -> bool:
    """Raises StartupError for a database that this version must not touch."""
    tables = await database.table_names()
    if VERSION_TABLE not in tables:
        if foreign := sorted(tables & _TELLTALE_TABLES):
            raise StartupError(
                f"The database holds tables that this Workly did not make ({', '.join(foreign)}), perhaps "
                "the Go server's. Use an empty database; nothing was changed."
            )
        return False
    versions = [version for (version,) in await database.fetch(f"SELECT version_num FROM {VERSION_TABLE}")]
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
    from sqlalchemy.exc import DBAPIError

    def upgrade(connection: Any) -> None:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
        command.upgrade(config, "head")

    try:
        await database.run_with_sqlalchemy(upgrade)
    except DBAPIError as error:
        raise StartupError(f"Cannot migrate the database: {str(error.orig).splitlines()[0]}") from error
    return True
