"""All that a list is made from, so that a new model or catalogue goes live in one assignment."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fairtail.arrays import Flags, Rows
from fairtail.data.catalogue import Catalogue, Item
from fairtail.data.segments import HEAD
from fairtail.data.trends import Votes
from fairtail.model import Model
from fairtail.ranking.item_index import ItemIndex
from fairtail.ranking.profile import Person
from fairtail.ranking.ranker import Query, Ranker
from fairtail.ranking.reasons import explain
from fairtail.ranking.weights import QUICKLY_MADE
from fairtail_service.state.memory import Memory
from fairtail_service.storage.weights import WeightVector

Uploads = Mapping[str, WeightVector]
MOST_ON_TRIAL = 2000
_SAMPLED_USERS = 400
_MOST_RESTOCKED, _MOST_ADMITTED = 10_000, 200  # More would hold up the event loop.
_SPARE_SHARE = 0.02  # Once the catalogue has grown by this much, its words are weighed afresh.
_WITHDRAWN = Item(available=False)


class Published(NamedTuple):
    version: int
    model: Model
    last_old_item: int  # Items with a higher key are new to the catalogue.


class Live:
    """A thread builds it. Trends, trials, prices, stock and new items come on the event loop."""

    def __init__(
        self, published: Published, memory: Memory, uploads: Uploads, index: ItemIndex, keys: Rows
    ) -> None:
        """`keys` are those of the index's first items, where they are known."""
        self.published, self.version, self.memory = published, published.version, memory
        weights = {name: vector.for_items(index.item_ids) for name, vector in uploads.items()}
        self.ranker = Ranker(index, uploads=weights)
        self.restocks = 0
        self.has_admitted = False  # A new item, since it last held trials.
        self._awaited = {
            i for vector in uploads.values() for i in vector.others_than(index.item_ids)
        }
        self._user_rows = index.model.user_rows

        newer = [memory.item_keys.get(item_id, 0) for item_id in index.item_ids[len(keys) :]]
        spare = len(index) - len(index.item_ids)
        self.item_keys = np.pad(np.concatenate([keys, np.array(newer, np.int32)]), (0, spare))
        # The last entry stays -1, and stands for every newer key too.
        self.rows_by_key = np.full(self.item_keys.max() + 2 * spare + 2, -1, np.int32)
        self.rows_by_key[self.item_keys] = np.arange(len(index))
        self.rows_by_key[0] = -1
        self._warm()

    @staticmethod
    def of(published: Published, memory: Memory, uploads: Uploads) -> Live:
        catalogue, model = memory.catalogue.copy(), published.model
        # The model still has the items of an import that was undone.
        catalogue |= {item_id: _WITHDRAWN for item_id in model.item_ids if item_id not in catalogue}
        spare = int(_SPARE_SHARE * len(catalogue)) if len(catalogue) > QUICKLY_MADE else 0
        index = ItemIndex(model, catalogue, spare)
        return Live(published, memory, uploads, index, np.empty(0, np.int32))

    def updated(self, edits: Catalogue, uploads: Uploads) -> Live:
        index = self.ranker.index
        keys = self.item_keys[: len(index.item_ids)].copy()
        for item_id in edits:  # One that was withdrawn has come back under a new key.
            if (row := index.row_of(item_id)) is not None:
                keys[row] = self.memory.item_keys[item_id]
        return Live(self.published, self.memory, uploads, index.updated(edits), keys)

    def restock(self, edits: Catalogue) -> Catalogue:
        """Take in prices, stock and a few new items at once. Gives the edits that need a build."""
        if len(edits) > _MOST_RESTOCKED:
            return edits
        index, keys, quick = self.ranker.index, self.memory.item_keys, {}
        new = [item_id for item_id in edits if index.row_of(item_id) is None]
        for item_id in new if len(new) <= _MOST_ADMITTED else ():
            self._admit(item_id, edits[item_id])
        for item_id, item in edits.items():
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

    def _admit(self, item_id: str, item: Item) -> None:
        """If there is room for it, and no upload has a weight waiting for it."""
        key = self.memory.item_keys[item_id]
        if item_id in self._awaited or key >= len(self.rows_by_key) - 1:
            return
        if (row := self.ranker.index.admit(item_id, item)) is not None:
            self.item_keys[row], self.rows_by_key[key] = key, row
            self.ranker.trends.adopt(row, self.memory.trends, key)
            self.has_admitted = True

    def is_tail(self, item_keys: Rows) -> Flags:
        """For each key, whether the item is outside the head. One that is not known here is."""
        rows = self.rows_by_key.take(item_keys, mode="clip")
        tail: Flags = (self.ranker.index.segments.take(rows) != HEAD) | (rows < 0)
        return tail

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
        rows, self.has_admitted = self.new_items(), False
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
        ranker.restock({})
