"""Alembic runs this, with the connection that `workly.store.schema` opened."""

from alembic import context

from workly.store.schema import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
