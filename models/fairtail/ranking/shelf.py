"""A model's items joined with today's catalogue."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from fairtail.arrays import Floats, Rows
from fairtail.data.catalogue import Catalogue, Item
from fairtail.data.segments import DISTANT
from fairtail.model import Model

_UNSAID = Item()


class Shelf:
    """Immutable. The model's items keep their rows; newer ones follow in the catalogue's order."""

    def __init__(self, model: Model, catalogue: Catalogue) -> None:
        self._model = model
        trained = model.item_rows
        newer = [item_id for item_id in catalogue if item_id not in trained]
        self._newer_rows = {item_id: row for row, item_id in enumerate(newer, len(trained))}
        self.item_ids = [*model.item_ids, *newer]
        self.items = [catalogue.get(item_id, _UNSAID) for item_id in self.item_ids]

        padding = 0, len(newer)
        self.popularity = np.pad(model.popularity, padding)
        self.segments = np.pad(model.segments, padding, constant_values=DISTANT)
        self.offsets = np.pad(model.offsets, padding)
        self.available = np.array([item.available is not False for item in self.items], np.bool_)
        self.values = np.array([item.value for item in self.items], np.float64)  # NaN for none.
        stocked = np.array([item.available is True for item in self.items], np.bool_)
        self.dead_stock = np.pad(model.stale, padding) & ~stocked

        members = defaultdict(list)
        for row, item in enumerate(self.items):
            for category in item.categories:
                members[category.casefold()].append(row)
        self._members = {name: np.array(rows, np.int32) for name, rows in members.items()}

    def __len__(self) -> int:
        return len(self.item_ids)

    def row_of(self, item_id: str) -> int | None:
        row = self._model.item_rows.get(item_id)
        return self._newer_rows.get(item_id) if row is None else row

    def rows_of(self, item_ids: Iterable[str]) -> Rows:
        """Unknown ids are left out."""
        return np.array([row for row in map(self.row_of, item_ids) if row is not None], np.int32)

    def rows_in(self, category: str) -> Rows:
        return self._members.get(category.casefold(), np.empty(0, np.int32))

    @cached_property
    def newer_embeddings(self) -> tuple[Floats, Floats, Rows]:
        """A vector and a bias for each set of categories, and the set of each newer item.

        A newer item starts from its categories' mean. With no trained item in any of them, nothing
        speaks for it: it gets the mean vector and the lowest bias.
        """
        _, vectors, bias = self._model.embeddings
        sets: dict[tuple[str, ...], int] = {}
        set_of = [sets.setdefault(item.categories, len(sets)) for item in self.items[len(bias) :]]
        means = {}
        for category in {category for categories in sets for category in categories}:
            rows = self.rows_in(category)
            if len(rows := rows[rows < len(bias)]):
                means[category] = np.append(vectors[rows].mean(axis=0), bias[rows].mean())
        starts = np.zeros((len(sets), vectors.shape[1] + 1), np.float32)
        if sets:
            starts[:] = np.append(self._model.mean_item_vector, bias.min())
        for categories, index in sets.items():
            if known := [means[category] for category in categories if category in means]:
                starts[index] = np.mean(known, axis=0)
        return starts[:, :-1].copy(), starts[:, -1].copy(), np.array(set_of, np.int32)
