"""All that a list is made from, so that a new model or catalogue goes live in one assignment."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fairtail.data.catalogue import Item
from fairtail.data.likes import NO_HISTORY, History
from fairtail.model import Model
from fairtail.ranking.kernels import RECENT_LIKES
from fairtail.ranking.ranker import Ranker
from fairtail_service.state.memory import Memory

Uploads = Mapping[str, Mapping[str, float]]
_WITHDRAWN = Item(available=False)


class Person(NamedTuple):
    row: int | None  # The model's; None for someone that it was not trained on.
    history: History


class Live:
    """Never changes, though the histories in its `memory` do. Slow to build: use a thread."""

    def __init__(self, version: int, model: Model, memory: Memory, uploads: Uploads) -> None:
        self.version = version
        self.memory = memory
        catalogue = memory.catalogue.copy()
        self._catalogue_size = len(catalogue)
        # The model still has the items of an import that was undone.
        catalogue |= {item_id: _WITHDRAWN for item_id in model.item_ids if item_id not in catalogue}
        self.ranker = Ranker(model, catalogue, uploads)
        self.ranker.warm()
        self._user_rows = model.user_rows

        keys = [memory.item_keys.get(item_id, 0) for item_id in self.ranker.shelf.item_ids]
        self.item_keys = np.array(keys, np.int32)
        # The last entry stays -1, and stands for every newer key too.
        self.rows_by_key = np.full(self.item_keys.max() + 2, -1, np.int32)
        self.rows_by_key[self.item_keys] = np.arange(len(keys))
        self.rows_by_key[0] = -1

    @property
    def lacks_items(self) -> bool:
        """Whether the catalogue has grown since this was built."""
        return len(self.memory.catalogue) > self._catalogue_size

    def person(self, user_key: int | None, session: Sequence[str] = ()) -> Person:
        """A stored user or nobody, with the items of a session as their latest likes."""
        history = NO_HISTORY if user_key is None else self._history(user_key)
        # With no like left, as after an undo, what the model learned of them no longer holds.
        row = self._user_rows.get(str(user_key)) if len(history.liked) else None
        return Person(row, self._followed_by(history, session) if session else history)

    def _history(self, user_key: int) -> History:
        liked, strength, seen = self.memory.histories.of(user_key)
        if len(liked) > RECENT_LIKES:
            liked, strength = liked[-RECENT_LIKES:], strength[-RECENT_LIKES:]
        liked = self.rows_by_key.take(liked, mode="clip")
        seen = self.rows_by_key.take(seen, mode="clip")
        if self.lacks_items:
            return History(liked[liked >= 0], strength[liked >= 0], seen[seen >= 0])
        return History(liked, strength, seen)

    def _followed_by(self, history: History, session: Sequence[str]) -> History:
        latest_last = reversed(dict.fromkeys(reversed(session)))
        rows = self.ranker.shelf.rows_of(latest_last)
        if history is NO_HISTORY:
            return History.of_items(rows)
        earlier = ~np.isin(history.liked, rows, kind="table")
        # What someone does now counts as much as the strongest thing that they did before.
        strength = np.full(len(rows), history.strength.max(initial=1), np.float32)
        return History(
            np.concatenate([history.liked[earlier], rows]),
            np.concatenate([history.strength[earlier], strength]),
            np.concatenate([history.seen, rows]),
        )
