"""Alembic runs this file. The connection and its transaction come from `upgrade`."""

from alembic import context

from sequela.store.tables import Row

context.configure(connection=context.config.attributes["connection"], target_metadata=Row.metadata)
context.run_migrations()
