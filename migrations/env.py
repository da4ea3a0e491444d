"""Alembic's entry point. `inkstar migrate` hands in a connection that already holds the migration lock."""

from alembic import context

from inkstar.store.tables import VERSION_TABLE, metadata

context.configure(context.config.attributes["connection"], target_metadata=metadata, version_table=VERSION_TABLE)
context.run_migrations()
