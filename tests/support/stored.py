"""A database, through the calls that the commands and the routes make."""

import pytest
import sqlalchemy as sa

from fairtail_service.storage.event_rows import events
from fairtail_service.storage.events import Event, add_events
from fairtail_service.storage.items import items, load_catalogue, upsert_items
from fairtail_service.storage.users import erase_user, user_keys, users


class Store:
    def __init__(self, database, saved):
        self.database = database
        self._saved = saved

    def read(self, query, *arguments):
        with self.database.read() as connection:
            return query(connection, *arguments)

    def write(self, change, *arguments, **options):
        with self.database.write() as connection:
            return change(connection, *arguments, **options)

    def post(self, *batch):
        return self.write(add_events, [Event(*event) for event in batch])

    def put(self, *edits):
        return self.write(upsert_items, edits)

    def erase(self, user_id):
        return self.write(erase_user, user_id)

    def import_events(self, file, **options):
        from fairtail.files.event_file import open_events
        from fairtail_service.storage.event_import import import_events

        with open_events(self._path(file), options) as rows:
            self.summary = rows.summary
            return self.write(import_events, rows)

    def import_items(self, file, sync=False):
        from fairtail.files.item_file import open_items
        from fairtail_service.storage.item_import import import_items

        with open_items(self._path(file), {}) as rows:
            return self.write(import_items, rows, sync=sync)

    def undo(self, entry=None):
        from fairtail_service.storage.undo import undo_import

        return self.write(undo_import, entry and entry.id)

    def events(self):
        """As `Event`s, sorted."""
        query = (
            sa.select(users.c.id, items.c.id, *events.c[Event._fields[2:]])
            .join_from(events, users, users.c.key == events.c.user_key, isouter=True)
            .join(items, items.c.key == events.c.item_key, isouter=True)
        )
        rows = self.read(lambda connection: connection.execute(query).all())
        return sorted((Event(*row) for row in rows), key=lambda e: (*e[:4], e.event_id or ""))

    def pairs(self):
        return [event.user_id + event.item_id for event in self.events()]

    def users(self):
        return self.read(user_keys)

    def catalogue(self):
        return self.read(load_catalogue)

    def _path(self, file):
        return self._saved(file) if isinstance(file, str) else file


@pytest.fixture
def store(database, saved):
    return Store(database, saved)
