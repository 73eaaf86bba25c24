"""A model's items joined with today's catalogue."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from copy import copy
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fairtail.arrays import Flags, Floats, Rows
from fairtail.blocks import extremes_of
from fairtail.compute import kernel
from fairtail.data.catalogue import Catalogue, Item
from fairtail.data.segments import DISTANT
from fairtail.metrics.figures import ItemFacts
from fairtail.model import LINK_TERMS, Links, Model
from fairtail.ranking.score_bounds import Signatures
from fairtail.ranking.text import TextIndex, Words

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

    Only `restock` changes it in place.
    """

    def __init__(self, model: Model, catalogue: Catalogue | None = None) -> None:
        self.model = model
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
        self._text = self._words.tf_idf()
        self._signatures = Signatures.of(model.embeddings.items)
        self._take_in(catalogue or {})

    def __len__(self) -> int:
        return len(self.item_ids)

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
        self._newer_rows = self._newer_rows | {i: row for row, i in enumerate(added, len(self))}
        self.item_ids = self.item_ids + added
        before, self.items = self.items + [UNSAID] * len(added), self.items + [UNSAID] * len(added)
        self.available = self._padded(self.available, True)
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
        if retold:
            self._words = self._words.updated(retold)
            self._text = self._words.tf_idf()
            self._regroup(retold, before)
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
        self._members = self._members.copy()
        for category, rows in joining.items():
            members = self.rows_in(category)
            self._members[category] = np.union1d(
                members[~is_retold[members]], np.array(rows, np.int32)
            )

    def _place_newer_items(self) -> None:
        model, trained = self.model, len(self.model.item_ids)
        sets: dict[tuple[str, ...], int] = {(): 0}
        # A model that follows trends has learnt how far to trust a new item's text and early likes.
        placed = [] if model.follows_trends else self.items[trained:]
        set_of = np.zeros(len(self) - trained, np.int32)
        set_of[: len(placed)] = [sets.setdefault(item.categories, len(sets)) for item in placed]
        shared, bias, known = self._category_means(list(sets) if placed else [])

        self.bias = np.concatenate([model.embeddings.bias, bias[set_of]])
        self.bias_extremes = extremes_of(self.bias)
        signatures = self._signatures.followed_by(trained, Signatures.of(shared), set_of)
        offsets = self._padded(model.offsets)
        self.arrays = ItemArrays(
            Vectors(model.embeddings.items, shared, set_of),
            signatures,
            offsets,
            self._padded(model.repeat_rates),
            model.neighbours,
            model.followers,
            self._text,
            extremes_of(signatures.norms),
            extremes_of(offsets),
        )
        # Whether a like of the item says anything about other items.
        self.telling: Flags = np.concatenate([model.popularity > 0, known[set_of]])
        if model.scorer.uses(*(term for term in LINK_TERMS if term.startswith("text"))):
            self.telling |= self._padded(np.diff(self._text.by_item.starts)) > 0

    def _category_means(self, sets: list[tuple[str, ...]]) -> tuple[Floats, Floats, Flags]:
        """A vector and a bias for each set of categories, and whether any has a trained item.

        If none has, nothing speaks for the set: it gets the mean vector and the lowest bias.
        """
        _, vectors, bias = self.model.embeddings
        starts = np.zeros((max(len(sets), 1), vectors.shape[1] + 1), np.float32)
        known = np.zeros(len(starts), np.bool_)
        if sets:
            starts[:] = np.append(vectors.mean(axis=0), bias.min())
        means = {}
        for category in {category for categories in sets for category in categories}:
            rows = self.rows_in(category)
            if len(rows := rows[rows < len(bias)]):
                means[category] = np.append(vectors[rows].mean(axis=0), bias[rows].mean())
        for line, categories in enumerate(sets):
            if found := [means[category] for category in categories if category in means]:
                starts[line], known[line] = np.mean(found, axis=0), True
        return starts[:, :-1].copy(), starts[:, -1].copy(), known


def _text(item: Item) -> tuple[object, ...]:
    return item.title, item.categories, item.attributes
