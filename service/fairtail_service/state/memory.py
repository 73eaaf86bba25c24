"""A worker's copy of the users and the catalogue."""

import sqlalchemy as sa

from fairtail.data.catalogue import Item
from fairtail.data.likes import LikeRule
from fairtail_service.state.histories import Histories
from fairtail_service.storage.changes import Change, latest_revision
from fairtail_service.storage.event_scan import load_events
from fairtail_service.storage.items import item_keys, items_of_change, load_catalogue
from fairtail_service.storage.users import user_keys


class Memory:
    """Loaded from one snapshot of the database, then changed only on the event loop."""

    def __init__(self, connection: sa.Connection, rule: LikeRule) -> None:
        self.loaded_revision = latest_revision(connection)
        self.catalogue = load_catalogue(connection)
        self.item_keys = item_keys(connection)
        self.histories = Histories(load_events(connection), self.item_keys, rule)
        self._user_keys = user_keys(connection)
        self._erased: set[int] = set()

    def user_ids(self) -> list[str]:
        return sorted(filter(self.key_of, self._user_keys))

    def key_of(self, user_id: str) -> int | None:
        key = self._user_keys.get(user_id)
        return None if key in self._erased else key

    def apply(self, change: Change) -> None:
        if change.revision <= self.loaded_revision:
            return
        if change.kind == "events":
            for item_id, key in change.payload["items"].items():
                if item_id not in self.item_keys:
                    self.item_keys[item_id], self.catalogue[item_id] = key, Item()
            self._user_keys |= change.payload["users"]
            self.histories.add(change.payload["events"])
        elif change.kind == "items":
            for key, item_id, item in items_of_change(change.payload):
                self.item_keys[item_id], self.catalogue[item_id] = key, item
        elif change.kind == "erasure" and change.payload["user"] is not None:
            self._erased.add(change.payload["user"])
