"""All that a list is made from, so that a new model or catalogue goes live in one assignment."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fairtail.arrays import Rows
from fairtail.data.catalogue import Catalogue, Item
from fairtail.data.trends import Votes
from fairtail.model import Model
from fairtail.ranking.item_index import ItemIndex
from fairtail.ranking.profile import Person
from fairtail.ranking.ranker import Query, Ranker
from fairtail.ranking.reasons import explain
from fairtail_service.state.memory import Memory
from fairtail_service.storage.weights import WeightVector

Uploads = Mapping[str, WeightVector]
MOST_ON_TRIAL = 2000
_SAMPLED_USERS = 400
_MOST_RESTOCKED = 10_000  # More would hold up the event loop.
_WITHDRAWN = Item(available=False)


class Published(NamedTuple):
    version: int
    model: Model
    last_old_item: int  # Items with a higher key are new to the catalogue.


class Live:
    """Only its trends, trials, prices and stock change, on the event loop. A thread builds it."""

    def __init__(
        self, published: Published, memory: Memory, uploads: Uploads, index: ItemIndex, keys: Rows
    ) -> None:
        """`keys` are those of the index's first items, where they are known."""
        self.published, self.version, self.memory = published, published.version, memory
        weights = {name: vector.for_items(index.item_ids) for name, vector in uploads.items()}
        self.ranker = Ranker(index, uploads=weights)
        self.restocks = 0
        self._user_rows = index.model.user_rows

        newer = [memory.item_keys.get(item_id, 0) for item_id in index.item_ids[len(keys) :]]
        self.item_keys = np.concatenate([keys, np.array(newer, np.int32)])
        # The last entry stays -1, and stands for every newer key too.
        self.rows_by_key = np.full(self.item_keys.max() + 2, -1, np.int32)
        self.rows_by_key[self.item_keys] = np.arange(len(index))
        self.rows_by_key[0] = -1
        self._warm()

    @staticmethod
    def of(published: Published, memory: Memory, uploads: Uploads) -> Live:
        catalogue, model = memory.catalogue.copy(), published.model
        # The model still has the items of an import that was undone.
        catalogue |= {item_id: _WITHDRAWN for item_id in model.item_ids if item_id not in catalogue}
        return Live(published, memory, uploads, ItemIndex(model, catalogue), np.empty(0, np.int32))

    def updated(self, edits: Catalogue, uploads: Uploads) -> Live:
        index, keys = self.ranker.index, self.item_keys.copy()
        for item_id in edits:  # One that was withdrawn has come back under a new key.
            if (row := index.row_of(item_id)) is not None:
                keys[row] = self.memory.item_keys[item_id]
        return Live(self.published, self.memory, uploads, index.updated(edits), keys)

    def restock(self, edits: Catalogue) -> Catalogue:
        """Take in changes of price and stock at once. Gives the edits that need a new `Live`."""
        index, keys, quick = self.ranker.index, self.memory.item_keys, {}
        for item_id, item in edits.items() if len(edits) <= _MOST_RESTOCKED else ():
            if (
                index.is_restock(item_id, item)
                and self.item_keys[index.row_of(item_id)] == keys[item_id]
            ):
                quick[item_id] = item
        if not quick:
            return edits
        self.ranker.restock(quick)
        self.restocks += 1
        return {item_id: item for item_id, item in edits.items() if item_id not in quick}

    def start(self) -> None:
        self.ranker.trends = self.memory.trends.take(self.item_keys)
        self.ranker.rotates = self.memory.has_impressions

    def count(self, votes: Votes) -> None:
        rows = self.rows_by_key.take(votes.item, mode="clip")
        self.ranker.trends.count(votes._replace(item=rows), self.memory.clock.now)
        self.ranker.rotates = self.memory.has_impressions

    def new_items(self) -> Rows:
        """The rows of those that are new to the catalogue, and still have too few likes to tell."""
        index, likes = self.ranker.index, self.ranker.trends.likes
        new = (self.item_keys > self.published.last_old_item) & (likes < index.model.min_likes)
        return np.flatnonzero(new & index.available & index.described).astype(np.int32)

    def hold_trials(self, share: float, tried: Collection[int]) -> None:
        """For the newest of the new items, but for those with the `tried` keys."""
        rows = self.new_items()
        rows = rows[~np.isin(self.item_keys[rows], list(tried))][-MOST_ON_TRIAL:]
        trials = self.ranker.trials
        if not np.array_equal(rows, trials.rows if trials else []):
            self.ranker.start_trials(rows, share, self.sample())

    def sample(self) -> list[Person]:
        """Some users, to stand for all."""
        return [self.person(user) for user in self.memory.histories.sample(_SAMPLED_USERS).tolist()]

    def person(self, user_key: int | None, session: Sequence[str] = ()) -> Person:
        """A stored user or nobody, with the items of a session as their latest likes."""
        person = Person()
        if user_key is not None:
            history = self.memory.histories.of(user_key, self.rows_by_key)
            person = Person(history, self._user_rows.get(str(user_key)))
        return self.ranker.with_session(person, session) if session else person

    def _warm(self) -> None:
        """Compile or load the kernels now, so that no request waits for them."""
        ranker, query = self.ranker, Query()
        person = self.person(0, ranker.index.item_ids[:1])  # No user has the key 0.
        ranker.start_trials(np.zeros(1, np.int32), 0.5, [person])
        explain(ranker, ranker.rank(person, query), person, query)
        ranker.trials = None
