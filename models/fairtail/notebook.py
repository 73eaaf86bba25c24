"""The library with no service around it: data in, a model out, lists and metrics from it."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa

from fairtail.arrays import Doubles
from fairtail.data.catalogue import Catalogue, Item
from fairtail.data.events import Events
from fairtail.data.fields import clean_id, clean_number
from fairtail.data.interactions import Interactions
from fairtail.data.trends import Trends
from fairtail.errors import BadInput
from fairtail.evaluation import compare
from fairtail.evaluation.results import Evaluation
from fairtail.files import catalogue_from_frame, events_from_frame, read_catalogue, read_events
from fairtail.model import Model
from fairtail.ranking.item_index import ItemIndex
from fairtail.ranking.profile import Person
from fairtail.ranking.ranker import Query, Ranker
from fairtail.ranking.rules import Rules, parse_rules
from fairtail.recommender_file import load_recommender, save_recommender
from fairtail.report import Report
from fairtail.settings import TrainSettings
from fairtail.training.run import train

Data = Any
"""A pandas, polars or Arrow table, a file's path, or what `fairtail.files` made of either."""

_OPTIONS = {*(field.name for field in fields(Query)), *Rules._fields} - {"rules", "similar"}
_LISTS = {"categories", "exclude", "candidates", "where", "max_per", "pin"}
_OWN = "own"


class Recommender:
    """A model with the histories to serve it from. `options` are those of `Query` and `Rules`."""

    def __init__(self, model: Model, report: Report, events: Events, catalogue: Catalogue) -> None:
        self.model, self.report = model, report
        self._events, self._catalogue = events, catalogue
        index = ItemIndex(model, dict.fromkeys(events.item_ids, Item()) | dict(catalogue))
        rows = index.rows_of(events.item_ids)[events.item]
        self._known = Interactions.from_events(
            replace(events, item_ids=index.item_ids, item=rows), model.rule
        )
        self._known_rows = {user_id: row for row, user_id in enumerate(events.user_ids)}
        self._ranker = Ranker(index, Trends.of(self._known))
        self._item_ids = pa.array(index.item_ids, pa.string())

    def recommend(self, users: object = None, **options: Any) -> pa.Table:
        """`user_id, rank, item_id, score` for one user, for several, or for all."""
        user_ids = self._known.user_ids if users is None else _ids(users)
        return self._table(user_ids, list(map(self._person, user_ids)), options)

    def recommend_from(self, items: object, **options: Any) -> pa.Table:
        """`rank, item_id, score` for someone known only by these likes, such as a basket."""
        person = self._ranker.with_session(Person(), _ids(items))
        return self._table([""], [person], options).drop_columns("user_id")

    def save(self, path: str | Path) -> None:
        """As one file of arrays and JSON. It holds the events, so treat it as personal data."""
        save_recommender(Path(path), self.model, self.report, self._events, self._catalogue)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        return cls(*load_recommender(Path(path)))

    def _person(self, user_id: str) -> Person:
        if (row := self._known_rows.get(user_id)) is None:
            return Person()
        return Person(self._known.history(row), self.model.user_rows.get(user_id))

    def _table(
        self, user_ids: Sequence[str], people: Sequence[Person], options: Mapping[str, Any]
    ) -> pa.Table:
        given = {name: value for name, value in options.items() if value is not None}
        if "category" in given:  # As the API spells it.
            given["categories"] = given.pop("category")
        if unknown := given.keys() - _OPTIONS:
            raise BadInput(
                f"There is no option {min(unknown)}. Use: {', '.join(sorted(_OPTIONS))}."
            )
        given |= {name: _ids(given[name]) for name in _LISTS & given.keys()}
        rules = parse_rules(**{name: given.pop(name) for name in Rules._fields if name in given})
        ranker = self._ranker
        if isinstance(weights := given.get("weights"), Mapping):
            ranker = Ranker(ranker.index, ranker.trends, {_OWN: self._by_row(weights)})
            given["weights"] = _OWN
        ranker.rotates = True
        ranked = ranker.rank_many(people, Query(**given, rules=rules))
        return ranked.table(pa.array(user_ids, pa.string()), self._item_ids)

    def _by_row(self, weights: Mapping[object, float]) -> Doubles:
        """An item that is left out has 0, as in an upload."""
        try:
            by_id = dict(
                zip(_ids(weights), (clean_number(_plain(n)) for n in weights.values()), strict=True)
            )
        except ValueError as error:
            raise BadInput(f"A weight {error}.") from None
        if not len(self._ranker.index.rows_of(by_id)):
            raise BadInput('No key of the weights is an item id. For a mix: "value:2,coverage:1".')
        return np.array([by_id.get(item_id, 0.0) for item_id in self._ranker.index.item_ids])


def fit(events: Data, items: Data = None, **settings: Any) -> Recommender:
    """Train as `fairtail train` does. `settings` are the training settings."""
    parsed, read, catalogue = TrainSettings.parse(settings), _events(events), _catalogue(items)
    return Recommender(*train(read, parsed, catalogue=catalogue), read, catalogue)


def evaluate(
    events: Data,
    protocol: str | None = None,
    methods: Sequence[str] = (),
    items: Data = None,
    **options: Any,
) -> Evaluation:
    """Compare methods as `fairtail evaluate` does. Protocol `given` takes `[train, test]`."""
    parts = [_events(part) for part in (events if isinstance(events, list | tuple) else [events])]
    return compare.evaluate(parts, protocol, methods, catalogue=_catalogue(items), **options)


def _events(data: Data) -> Events:
    if isinstance(data, Events):
        return data
    return read_events(data) if isinstance(data, str | os.PathLike) else events_from_frame(data)


def _catalogue(data: Data) -> Catalogue:
    if data is None or isinstance(data, Mapping):
        return data or {}
    is_path = isinstance(data, str | os.PathLike)
    return read_catalogue(data) if is_path else catalogue_from_frame(data)


def _plain(value: object) -> object:
    return value.item() if isinstance(value, np.generic) else value


def _ids(values: object) -> list[str]:
    several = values if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    try:
        return [clean_id(_plain(value)) for value in several]
    except ValueError as error:
        raise BadInput(f"An id {error}.") from None
