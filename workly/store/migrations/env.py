"""Alembic runs this, with the connection that `workly.store.schema` opened."""

from alembic import context
from sqlalchemy import inspect

from workly.store.migration_locks import lock_tables
from workly.store.schema import TABLES, VERSION_TABLE, VERSIONS

_ONLY_IN_FORMAT_1 = "tasks", "requests", "open_attempts", "attempts"

connection = context.config.attributes["connection"]
context.configure(connection=connection, version_table=VERSION_TABLE)
version = context.get_context().get_current_revision()  # Another server may have migrated as this one waited.
# All are locked at once. A server that waited for the tables of one step might hold those of the next, and
# then nothing would move until its statement timed out. The version stays open to servers that are starting.
if connection.dialect.name == "postgresql" and version in VERSIONS[:-1]:
    # Statements read the first of `TABLES` last, so this order fails least often.
    ours = [*(_ONLY_IN_FORMAT_1 if version == "0001" else ()), *reversed(TABLES)]
    existing = set(inspect(connection).get_table_names()) - {VERSION_TABLE}
    lock_tables(connection, [table for table in ours if table in existing])
context.run_migrations()
