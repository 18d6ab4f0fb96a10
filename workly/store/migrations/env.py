"""Alembic runs this, with the connection that `workly.store.schema` opened."""

from alembic import context

from workly.store.migration_locks import lock_tables
from workly.store.schema import VERSION_TABLE

# What 0002 changes, and then what 0003 does.
_CHANGED_SINCE_0001 = (
    *("tasks", "requests", "open_attempts", "attempts", "transitions", "installation", "locks"),
    *("queues", "task_groups", "alert_channels", "notices", "api_keys"),
)

connection = context.config.attributes["connection"]
context.configure(connection=connection, version_table=VERSION_TABLE)
# All at once. Otherwise a running server would wait for 0002's tables while it held those that 0003 needs.
if connection.dialect.name == "postgresql" and context.get_context().get_current_revision() == "0001":
    lock_tables(connection, _CHANGED_SINCE_0001)
context.run_migrations()
