"""The one ranker. HTTP, batches, evaluation and previews all get their lists here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from fairtail.arrays import Doubles, Flags, Floats, Rows
from fairtail.compute import in_blocks
from fairtail.data.catalogue import Catalogue
from fairtail.data.interactions import Interactions
from fairtail.data.likes import NO_HISTORY, History
from fairtail.data.segments import DISTANT
from fairtail.errors import BadInput
from fairtail.model import Model
from fairtail.ranking import weights as item_weights
from fairtail.ranking.items import Mix, personal_items, popular_items
from fairtail.ranking.kernels import RECENT_LIKES, neighbour_links, top_items
from fairtail.ranking.shelf import Shelf
from fairtail.ranking.weights import Scale

Source = Literal["personal", "popular"]
GAP_DEPTH = 100
_NOTHING = np.empty(0, np.float32)
_ITEMS_PER_SLOT = 1000
_BATCH_CELLS = 4_000_000


@dataclass(frozen=True, slots=True)
class Query:
    k: int = 10
    alpha: float = 0.0
    weights: str = "popularity"
    scale: Scale = "rank"
    offset: int = 0
    categories: Sequence[str] = ()  # An item must be in one of them, if any is given.
    exclude: Sequence[str] = ()
    candidates: Sequence[str] | None = None
    include_seen: bool = False
    similar: bool = False  # The history is an item to match, and not a person to guess at.

    def __post_init__(self) -> None:
        if self.k < 1 or self.offset < 0:
            raise BadInput("k must be at least 1, and offset at least 0.")
        if not 0 <= self.alpha <= 1:
            raise BadInput("alpha must lie between 0 and 1.")
        if self.scale not in ("rank", "raw"):
            raise BadInput("scale must be rank or raw.")


class Ranking(NamedTuple):
    """Best first. Each score is `(1 - alpha) * relevance + alpha * weight`."""

    rows: Rows
    scores: Doubles
    relevance: Doubles
    source: Source


class Lists(NamedTuple):
    """One line for each user. A short list ends in rows of -1."""

    rows: Rows
    scores: Floats


class Ranker:
    """Immutable: a new model, catalogue or upload makes a new ranker. Rows are the shelf's."""

    def __init__(
        self,
        model: Model,
        catalogue: Catalogue | None = None,
        uploads: Mapping[str, Mapping[str, float]] | None = None,
    ) -> None:
        self.model = model
        self.shelf = shelf = Shelf(model, catalogue or {})
        neutral = (shelf.segments == DISTANT) | shelf.dead_stock
        solved = np.pad(model.coverage_weights, (0, len(shelf) - len(model.item_ids)))
        given = {"value": shelf.values} | {
            name: np.array([upload.get(item_id, 0.0) for item_id in shelf.item_ids], np.float64)
            for name, upload in (uploads or {}).items()
        }
        self.weights = {
            "popularity": item_weights.popularity_weights(
                shelf.popularity, model.min_likes, neutral
            ),
            "coverage": item_weights.coverage_weights(solved, neutral),
        } | {name: item_weights.given_weights(given[name], shelf.popularity) for name in given}
        self.items = personal_items(model, shelf)
        self._popular, self._popular_sliding = popular_items(shelf)
        self._popular_gap = float(np.ptp(np.sort(self._popular.bias)[-GAP_DEPTH:])) or 1.0

    def rank(self, user_row: int | None, history: History, query: Query) -> Ranking:
        """`user_row` is the model's, or None for someone it was not trained on."""
        taste = self._taste(user_row, history, query)
        return self._rank(taste, _NOTHING, history, query, self._allowed(query))

    def rank_users(
        self, user_rows: Sequence[int | None], histories: Sequence[History], query: Query
    ) -> Lists:
        """`rank` for many users, on all CPUs."""
        allowed = self._allowed(query)
        shape = len(user_rows), min(query.k, len(self.shelf))
        lists = Lists(np.full(shape, -1, np.int32), np.zeros(shape, np.float32))

        # Signatures prune little from a small catalogue or for a long list. One matrix product for
        # a block of users is then cheaper, and gives the same lists.
        multiply = len(allowed) < _ITEMS_PER_SLOT * (query.offset + query.k)

        def fill(start: int, stop: int) -> None:
            lines = range(start, stop)
            tastes = [self._taste(user_rows[line], histories[line], query) for line in lines]
            dots = iter(self._dots([t for t in tastes if t is not None]) if multiply else ())
            for line, taste in zip(lines, tastes, strict=True):
                known = _NOTHING if taste is None else next(dots, _NOTHING)
                rows, scores, _, _ = self._rank(taste, known, histories[line], query, allowed)
                lists.rows[line, : len(rows)], lists.scores[line, : len(rows)] = rows, scores

        in_blocks(fill, len(user_rows), min(max(_BATCH_CELLS // len(allowed), 32), 256))
        return lists

    def rank_known(self, known: Interactions, users: Rows, query: Query) -> Lists:
        """`rank_users` for users of data that shares the model's rows, such as its training set."""
        histories = [known.history(user) for user in users]
        rows = [int(u) if len(h.liked) else None for u, h in zip(users, histories, strict=True)]
        return self.rank_users(rows, histories, query)

    def weights_for(self, query: Query) -> Floats:
        if query.weights not in self.weights:
            known = ", ".join(self.weights)
            raise BadInput(f"There are no weights named {query.weights!r}. Use one of: {known}.")
        weights = self.weights[query.weights][query.scale]
        if query.weights == "coverage" and query.alpha > 0.5:
            return weights * np.float32(item_weights.coverage_easing(query.alpha))
        return weights

    def vectors_of(self, rows: Rows) -> Floats:
        items = self.items
        trained = len(items.vectors)
        vectors = items.vectors[np.minimum(rows, trained - 1)]
        if (newer := rows >= trained).any():
            vectors[newer] = items.newer_vectors[items.newer_vector_of[rows[newer] - trained]]
        return vectors

    def warm(self) -> None:
        """Compile or load the kernels now, so that no request waits for them."""
        ranking = self.rank(None, NO_HISTORY, Query())
        neighbour_links(self.items, NO_HISTORY.liked, ranking.rows)

    def _allowed(self, query: Query) -> Flags:
        """The one eligibility step, apart from what each user has seen."""
        allowed = self.shelf.available
        if query.categories:
            allowed = _only(allowed, [self.shelf.rows_in(name) for name in set(query.categories)])
        if query.candidates is not None:
            allowed = _only(allowed, [self.shelf.rows_of(query.candidates)])
        if query.exclude:
            allowed = allowed.copy()
            allowed[self.shelf.rows_of(query.exclude)] = False
        return allowed

    def _taste(self, user_row: int | None, history: History, query: Query) -> Floats | None:
        """The user's vector, one made from their likes, or None if we know nothing of them."""
        if user_row is not None:
            taste: Floats = self.model.embeddings.users[user_row]
        elif len(history.liked):
            liked, strength = history.liked[-RECENT_LIKES:], history.strength[-RECENT_LIKES:]
            taste = strength / strength.sum() @ self.vectors_of(liked) @ self.model.session_map
            if not query.similar:  # The less we know of someone, the likelier that they are usual.
                taste += self.model.popular_taste / np.float32(np.sqrt(len(liked)))
        else:
            return None
        return taste

    def _dots(self, tastes: Sequence[Floats]) -> Floats:
        items = self.items
        users = np.array(tastes, np.float32).reshape(len(tastes), items.vectors.shape[1])
        dots = users @ items.vectors.T
        if len(items.newer_vector_of):
            newer = (users @ items.newer_vectors.T).take(items.newer_vector_of, axis=1)
            return np.hstack([dots, newer])
        return dots

    def _rank(
        self, taste: Floats | None, dots: Floats, history: History, query: Query, allowed: Flags
    ) -> Ranking:
        source: Source = "personal"
        items, gap = self.items, self.model.score_gap
        if taste is None:
            source, items, gap, taste = "popular", self._popular, self._popular_gap, _NOTHING
            if (query.weights, query.scale) == ("popularity", "rank"):
                items, gap = self._popular_sliding, 1.0
        unit = gap if query.scale == "rank" else 1.0
        mix = Mix((1 - query.alpha) / unit, float(query.alpha), self.weights_for(query))
        blocked = (NO_HISTORY if query.include_seen else history).seen
        depth = min(query.offset + query.k, len(allowed))
        best = top_items(items, mix, allowed, taste, dots, *history[:2], blocked, depth)
        best = best[query.offset :]
        return Ranking(best[:, 2].astype(np.int32), best[:, 0], best[:, 1] / unit, source)


def _only(allowed: Flags, groups: Sequence[Rows]) -> Flags:
    narrowed = np.zeros_like(allowed)
    for rows in groups:
        narrowed[rows] = allowed[rows]
    return narrowed
