"""A model's items joined with today's catalogue."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fairtail.arrays import Flags, Floats, Rows
from fairtail.blocks import extremes_of, refresh_extremes
from fairtail.compute import kernel
from fairtail.data.catalogue import Catalogue, Item
from fairtail.data.segments import DISTANT
from fairtail.metrics.figures import ItemFacts
from fairtail.model import LINK_TERMS, Links, Model
from fairtail.ranking.score_bounds import Cones, Signatures
from fairtail.ranking.text import TextIndex, Texts, Words

UNSAID = Item()
_NO_ROWS = np.empty(0, np.int32)


class Vectors(NamedTuple):
    """The model's items have their own. Newer ones share one for each set of categories."""

    trained: Floats
    shared: Floats
    shared_of: Rows

    def take(self, rows: Rows) -> Floats:
        vectors = self.trained.take(rows, axis=0, mode="clip")
        newer = rows >= len(self.trained)
        vectors[newer] = self.shared[self.shared_of[rows[newer] - len(self.trained)]]
        return vectors


class ItemArrays(NamedTuple):
    """What the kernels read."""

    vectors: Vectors
    signatures: Signatures
    cones: Cones
    offsets: Floats
    repeat_rates: Floats
    neighbours: Links
    followers: Links
    text: TextIndex
    norm_extremes: Floats
    offset_extremes: Floats


@kernel
def vector_of(vectors: Vectors, row: int) -> Floats:
    trained, shared, shared_of = vectors
    vector: Floats = trained[row] if row < len(trained) else shared[shared_of[row - len(trained)]]
    return vector


class ItemIndex:
    """The model's items keep their rows; newer ones follow in the catalogue's order.

    Only `restock` and `admit` change it in place. Its arrays may end in *spare* rows, which are
    unavailable and wait for new items. `item_ids` and `items` stop before those.
    """

    def __init__(self, model: Model, catalogue: Catalogue | None = None, spare: int = 0) -> None:
        self.model, self._spare, self._rows = model, spare, len(model.item_ids)
        self.item_ids = list(model.item_ids)
        self.items = [UNSAID] * len(self)
        self.available = np.ones(len(self), np.bool_)
        self.values = np.full(len(self), np.nan)  # NaN for none.
        self.in_stock = np.zeros(len(self), np.bool_)  # Marked as available, in so many words.
        self.described = np.zeros(len(self), np.bool_)
        self.dead_stock = model.stale
        self.stray = model.popularity <= 1  # Hardly liked and undescribed, such as a mistyped id.
        self._newer_rows: dict[str, int] = {}
        self._members: dict[str, Rows] = {}
        self._words = Words()
        self._admitted: dict[int, Item] = {}  # They are not in `_words` yet.
        self._texts = Texts(self._words, len(self), 0)
        self._signatures = Signatures.of(model.embeddings.items)
        clustered = model.embeddings.items[: len(self) if model.clustered else 0]
        self._cones = Cones.of(clustered, self._signatures.norms)
        self._take_in(catalogue or {})

    def __len__(self) -> int:
        return self._rows

    def updated(self, edits: Catalogue) -> Self:
        """With these items added or changed. Only what they touch is worked out again."""
        index = copy(self)
        index._take_in(edits)
        return index

    def is_restock(self, item_id: str, item: Item) -> bool:
        """Whether this edit changes no more than a known item's value and availability."""
        row = self.row_of(item_id)
        return row is not None and _text(item) == _text(self.items[row])

    def restock(self, edits: Catalogue) -> Rows:
        """Take in such edits, at a cost that does not depend on the catalogue. Gives their rows."""
        rows, items = self.rows_of(edits), edits.values()
        for row, item in zip(rows.tolist(), items, strict=True):
            self.items[row] = item
        self.available[rows] = [item.available is not False for item in items]
        self.values[rows] = [item.value for item in items]
        self.in_stock[rows] = [item.available is True for item in items]
        self.described[rows] = [item != UNSAID for item in items]
        self.dead_stock[rows] = self._stale[rows] & ~self.in_stock[rows]
        self.stray[rows] = (self.popularity[rows] <= 1) & ~self.described[rows]
        return rows

    def admit(self, item_id: str, item: Item) -> int | None:
        """Give a new item a spare row, at a cost that does not depend on the catalogue.

        It stays unavailable until a `restock`. With None there is no room, and nothing has changed.
        """
        row = len(self.item_ids)
        if row == len(self) or (sharing := self._texts.add(row, item)) is None:
            return None
        self.item_ids.append(item_id)
        self.items.append(item)
        self._newer_rows[item_id], self._admitted[row] = row, item
        for category in {category.casefold() for category in item.categories}:
            self._members[category] = np.append(self.rows_in(category), np.int32(row))
        if not self.model.follows_trends:
            self._place(row, item.categories)
        self.telling[sharing] |= self._uses_text
        return row

    def row_of(self, item_id: str) -> int | None:
        row = self.model.item_rows.get(item_id)
        return self._newer_rows.get(item_id) if row is None else row

    def rows_of(self, item_ids: Iterable[str]) -> Rows:
        """Unknown ids are left out."""
        return np.array([row for row in map(self.row_of, item_ids) if row is not None], np.int32)

    @property
    def facts(self) -> ItemFacts:
        return ItemFacts(self.popularity, self.segments, self.values, self.model.gamma)

    def rows_in(self, category: str) -> Rows:
        return self._members.get(category.casefold(), _NO_ROWS)

    def _take_in(self, edits: Catalogue) -> None:
        """This replaces what it changes, because the index that it was copied from still serves."""
        model = self.model
        added = [item_id for item_id in edits if self.row_of(item_id) is None]
        self._newer_rows = self._newer_rows | {
            i: row for row, i in enumerate(added, len(self.item_ids))
        }
        self.item_ids = self.item_ids + added
        self._rows = len(self.item_ids) + self._spare
        before, self.items = self.items + [UNSAID] * len(added), self.items + [UNSAID] * len(added)
        self.available = self._padded(self.available)
        self.available[len(self.item_ids) - len(added) : len(self.item_ids)] = True
        self.values = self._padded(self.values, np.nan)
        self.in_stock, self.described = self._padded(self.in_stock), self._padded(self.described)
        self.dead_stock, self.stray = self._padded(self.dead_stock), self._padded(self.stray, True)
        self.popularity, self.demand = self._padded(model.popularity), self._padded(model.demand)
        self.segments, self._stale = (
            self._padded(model.segments, DISTANT),
            self._padded(model.stale),
        )
        lines = zip(self.rows_of(edits).tolist(), edits.items(), strict=True)
        rows = self.restock({i: item for row, (i, item) in lines if item != before[row]})

        retold = {
            r: self.items[r] for r in rows.tolist() if _text(self.items[r]) != _text(before[r])
        }
        self._members = self._members.copy()
        if retold:
            self._regroup(retold, before)
        if retold or self._admitted:
            self._words = self._words.updated(self._admitted | retold)
        if retold or self._admitted or len(self) != len(self._texts):
            self._texts = Texts(self._words, len(self), self._spare)
        self._admitted = {}
        self._place_newer_items()

    def _padded(self, array: NDArray[Any], unsaid: Any = 0) -> NDArray[Any]:
        return np.pad(array, (0, len(self) - len(array)), constant_values=unsaid)

    def _regroup(self, retold: Mapping[int, Item], before: list[Item]) -> None:
        joining = defaultdict[str, list[int]](list)
        for row, item in retold.items():
            for category in before[row].categories:
                joining[category.casefold()] += []
            for category in item.categories:
                joining[category.casefold()].append(row)
        is_retold = np.zeros(len(self), np.bool_)
        is_retold[list(retold)] = True
        for category, rows in joining.items():
            members = self.rows_in(category)
            self._members[category] = np.union1d(
                members[~is_retold[members]], np.array(rows, np.int32)
            )

    def _place_newer_items(self) -> None:
        model, trained = self.model, len(self.model.item_ids)
        self._means: dict[str, Floats | None] = {}
        sets: dict[tuple[str, ...], int] = {(): 0}
        set_of = np.zeros(len(self) - trained, np.int32)
        # A model that follows trends has learnt how far to trust a new item's text and early likes.
        starts = np.zeros((1, model.embeddings.items.shape[1] + 1), np.float32)
        known: Sequence[bool] = [False]
        if not model.follows_trends and len(set_of):
            placed = [sets.setdefault(item.categories, len(sets)) for item in self.items[trained:]]
            set_of[:] = [*placed, *range(len(sets), len(sets) + self._spare)]
            lines, known = zip(*map(self._start_for, [*sets, *[()] * self._spare]), strict=True)
            starts = np.array(lines)
        shared = starts[:, :-1].copy()

        self.bias = np.concatenate([model.embeddings.bias, starts[set_of, -1]])
        self.bias_extremes = extremes_of(self.bias)
        signatures = self._signatures.followed_by(trained, Signatures.of(shared), set_of)
        offsets = self._padded(model.offsets)
        self.arrays = ItemArrays(
            Vectors(model.embeddings.items, shared, set_of),
            signatures,
            self._cones,
            offsets,
            self._padded(model.repeat_rates),
            model.neighbours,
            model.followers,
            self._texts.index,
            extremes_of(signatures.norms),
            extremes_of(offsets),
        )
        # Whether a like of the item says anything about other items.
        self.telling: Flags = np.concatenate([model.popularity > 0, np.array(known)[set_of]])
        if self._uses_text:
            self.telling |= self._texts.index.shares_a_word(0, len(self))

    def _place(self, row: int, categories: Sequence[str]) -> None:
        """A spare row has a shared vector to itself."""
        (trained, shared, shared_of), signatures = self.arrays.vectors, self.arrays.signatures
        (start, self.telling[row]), rows = self._start_for(categories), np.array([row], np.int32)
        shared[shared_of[row - len(trained)]], self.bias[row] = start[:-1], start[-1]
        own = Signatures.of(start[None, :-1])
        signatures.words[:, rows], signatures.norms[rows] = own.words, own.norms
        refresh_extremes(self.bias_extremes, self.bias, rows)
        refresh_extremes(self.arrays.norm_extremes, signatures.norms, rows)

    def _start_for(self, categories: Sequence[str]) -> tuple[Floats, bool]:
        """A vector and then a bias, and whether any of the categories has a trained item.

        If none has, nothing speaks for the item: it gets the mean vector and the lowest bias.
        """
        if found := [mean for mean in map(self._mean_of, categories) if mean is not None]:
            return np.mean(found, axis=0), True
        return self._unknown_start, False

    def _mean_of(self, category: str) -> Floats | None:
        if category not in self._means:
            _, vectors, bias = self.model.embeddings
            rows = (members := self.rows_in(category))[members < len(bias)]
            self._means[category] = (
                np.append(vectors[rows].mean(axis=0), bias[rows].mean()) if len(rows) else None
            )
        return self._means[category]

    @cached_property
    def _unknown_start(self) -> Floats:
        _, vectors, bias = self.model.embeddings
        return np.append(vectors.mean(axis=0), bias.min())

    @cached_property
    def _uses_text(self) -> bool:
        return self.model.scorer.uses(*(term for term in LINK_TERMS if term.startswith("text")))


def _text(item: Item) -> tuple[object, ...]:
    return item.title, item.categories, item.attributes
