"""Run by `Database.migrate`, inside the transaction that it holds."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], transactional_ddl=True)
context.run_migrations()
