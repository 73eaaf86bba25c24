"""A worker's copy of the users and the catalogue. It goes by keys, so it outlasts a model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import sqlalchemy as sa

from fairtail.data.catalogue import Catalogue, Item
from fairtail.data.clock import Clock
from fairtail.data.histories import Histories
from fairtail.data.interactions import Interactions
from fairtail.data.like_rule import IMPRESSION, LikeRule
from fairtail.data.trends import Trends, Votes
from fairtail_service.state.search import Finder
from fairtail_service.storage.changes import Change, latest_revision
from fairtail_service.storage.event_scan import scan_events
from fairtail_service.storage.items import item_keys, items_of_change, load_catalogue
from fairtail_service.storage.users import user_keys


class Memory:
    """Loaded from one snapshot of the database, then used only on the event loop."""

    def __init__(self, connection: sa.Connection, rule: LikeRule) -> None:
        self.rule = rule
        self._revision = latest_revision(connection)
        self.catalogue = load_catalogue(connection)
        self._finder = Finder(self.catalogue)
        self.edits: dict[str, Item] = {}  # Those of the catalogue that the ranker has yet to get.
        self.item_keys = item_keys(connection)
        self._user_keys = user_keys(connection)
        self._erased: set[int] = set()

        events, self.clock = scan_events(connection), Clock()
        loaded = Interactions.from_events(events, rule, self.clock)
        self.histories = Histories(loaded)
        self.trends = Trends.of(loaded)
        self.has_impressions = "impression" in map(rule.meaning, events.type_names)
        # Compile or load the kernels now, so that no request waits for them.
        self._counted(self._add([]))
        self.histories.remove(0)

    def user_ids(self) -> list[str]:
        return sorted(filter(self.key_of, self._user_keys))

    def key_of(self, user_id: str) -> int | None:
        key = self._user_keys.get(user_id)
        return None if key in self._erased else key

    def search(self, text: str) -> list[str]:
        """Among equal matches the most liked leads, and then the oldest. Any thread may ask."""

        def order(item_id: str) -> tuple[int, int]:
            key, likes = self.item_keys[item_id], self.trends.likes
            return -int(likes[key]) if key < len(likes) else 0, key

        return self._finder.search(text, order)

    def apply(self, change: Change) -> Votes | None:
        """Gives what it does to the trends, by item key."""
        if change.revision <= self._revision:
            return None
        self._revision = change.revision
        if change.kind == "events":
            for item_id, key in change.payload["items"].items():
                if item_id not in self.item_keys:
                    self._edit(key, item_id, Item())
            self._user_keys |= change.payload["users"]
            if (user := change.payload.get("afresh")) is not None:  # These are all their events.
                removed = self.histories.remove(user)
                return self._counted(Votes.join([removed, self._add(change.payload["events"])]))
            return self._counted(self._add(change.payload["events"]))
        if change.kind == "erasure" and change.payload["user"] is not None:
            self._erased.add(change.payload["user"])
            return self._counted(self.histories.remove(change.payload["user"]))
        self._apply_to_items(change)
        return None

    def read_edits(self, connection: sa.Connection) -> tuple[dict[str, int], Catalogue]:
        """The keys and the stored state of the items that differ here. Any thread may ask."""
        stored, keys = load_catalogue(connection), item_keys(connection)
        edits = {i: item for i, item in stored.items() if item != self.catalogue.get(i)}
        return {item_id: keys[item_id] for item_id in edits}, edits

    def take_edits(self, keys: dict[str, int], edits: Catalogue, since: Sequence[Change]) -> None:
        """From `read_edits`. The changes that were applied `since` it began may be newer."""
        self.item_keys |= keys
        self.catalogue.update(edits)
        self.edits.update(edits)
        self._finder.note(edits)
        for change in since:
            self._apply_to_items(change)

    def _apply_to_items(self, change: Change) -> None:
        for key, item_id, item in items_of_change(change.payload if change.kind == "items" else ()):
            self._edit(key, item_id, item)

    def _edit(self, key: int, item_id: str, item: Item) -> None:
        self.item_keys[item_id] = key
        if item != (before := self.catalogue.get(item_id)):
            self.catalogue[item_id] = self.edits[item_id] = item
            if before is None or before.title != item.title:
                self._finder.note([item_id])

    def _add(self, events: Sequence[Sequence[Any]]) -> Votes:
        users, items, times, types, ratings, quantities = (
            zip(*events, strict=True) if events else [()] * 6
        )
        time, signals = np.array(times, np.int64), self.rule.read(types, ratings, quantities)
        self.has_impressions |= IMPRESSION in signals.effect
        user, item = np.array([users, items], np.int32)
        return self.histories.add(user, item, time, self.clock.read(time, arriving=True), signals)

    def _counted(self, votes: Votes) -> Votes:
        if (needed := votes.item.max(initial=0) + 1) > len(self.trends.likes):
            self.trends = self.trends.take(np.arange(needed * 5 // 4 + 1000))
        self.trends.count(votes, self.clock.now)
        return votes
