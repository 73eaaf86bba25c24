"""The one ranker. HTTP, batches, evaluation and training's own searches all get their lists here.

    person --> profile --> retrieve --> rank --> mix --> trials --> rules --> list

`rank` walks those steps. Eligibility is one filter before them.
"""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, fields, replace
from functools import lru_cache, partial
from itertools import compress
from operator import attrgetter
from typing import Literal, NamedTuple, Self

import numpy as np
import pyarrow as pa

from fairtail.arrays import Doubles, Flags, Floats, Rows
from fairtail.blocks import extremes_of
from fairtail.compute import in_blocks, packed
from fairtail.data.catalogue import Catalogue
from fairtail.data.feedback import NO_HISTORY, Feedback, ignored_items
from fairtail.data.trends import Trends
from fairtail.errors import BadInput
from fairtail.model import TERMS, TREND_TERMS, Scorer
from fairtail.ranking.batch import Mixes, People, best_for_each, every_dot, rows_under_each
from fairtail.ranking.item_index import ItemIndex
from fairtail.ranking.profile import Learnt, Person, tells_anything
from fairtail.ranking.retrieval import Mix, best_items
from fairtail.ranking.rules import NO_RULES, RuleBook, Rules, only, without
from fairtail.ranking.terms import Known, Moment, Scoring, make_scoring
from fairtail.ranking.trials import Trials
from fairtail.ranking.weights import Scale, WeightMaker, Weights, mix_of, parse_mix, require_known

Source = Literal["personal", "popular"]
LIST_SCHEMA = pa.schema(
    {"user_id": pa.string(), "rank": pa.int32(), "item_id": pa.string(), "score": pa.float32()}
)
_NOTHING = np.empty(0, np.float32)
_STRANGER = Person()
_NO_ROWS = np.empty(0, np.int32)
_MIXES_KEPT = 16
_BIAS_ALONE = Scorer.of({"bias": 1})
_SIMILAR_TRENDS = 0.3
_ITEMS_PER_SLOT = 1000
_BATCH_CELLS = 4_000_000


@dataclass(frozen=True, slots=True)
class Query:
    k: int = 10
    alpha: float = 0.0
    weights: str = "popularity"  # A name, or a mix such as "value:2,popularity:1".
    scale: Scale = "rank"
    offset: int = 0
    categories: Sequence[str] = ()  # An item must be in one of them, if any is given.
    exclude: Sequence[str] = ()
    candidates: Sequence[str] | None = None
    include_seen: bool = False
    similar: bool = False  # The history is an item to match, and not a person to guess at.
    rules: Rules = NO_RULES

    def __post_init__(self) -> None:
        if self.k < 1 or self.offset < 0:
            raise BadInput("k must be at least 1, and offset at least 0.")
        if not 0 <= self.alpha <= 1:
            raise BadInput("alpha must lie between 0 and 1.")
        if self.scale not in ("rank", "raw"):
            raise BadInput("scale must be rank or raw.")

    def at_alpha(self, alpha: float) -> Query:
        """Quicker than `replace`, for callers who send a new alpha with every request."""
        return Query(self.k, alpha, *_AFTER_ALPHA(self))


_AFTER_ALPHA = attrgetter(*(field.name for field in fields(Query)[2:]))


class Ranking(NamedTuple):
    """Best first. Each score is `(1 - alpha) * relevance + alpha * weight`."""

    rows: Rows
    entries: Doubles  # As retrieval gives them.
    unit: float
    source: Source

    @property
    def scores(self) -> Doubles:
        return self.entries[:, 0]

    @property
    def relevance(self) -> Doubles:
        return self.entries[:, 1] / self.unit


class Lists(NamedTuple):
    """One line for each person. A short list ends in rows of -1."""

    rows: Rows
    scores: Floats

    @staticmethod
    def of(rankings: Sequence[Ranking], k: int) -> Lists:
        shape = len(rankings), k
        lists = Lists(np.full(shape, -1, np.int32), np.zeros(shape, np.float32))
        for line, ranking in enumerate(rankings):
            filled = line, slice(len(ranking.rows))
            lists.rows[filled], lists.scores[filled] = ranking.rows, ranking.scores
        return lists

    @staticmethod
    def join(parts: Sequence[Lists]) -> Lists:
        return Lists(*map(np.concatenate, zip(*parts, strict=True)))

    def table(self, user_ids: pa.Array, item_ids: pa.Array) -> pa.Table:
        """For files and data frames. There is one id for each line, and one for each item row."""
        line, place = np.nonzero(self.rows >= 0)
        items = item_ids.take(self.rows[line, place])
        columns = [user_ids.take(line), place + 1, items, self.scores[line, place]]
        return pa.table(columns, schema=LIST_SCHEMA)


class Sourced(NamedTuple):
    """How one request's items are scored, and by which link of the cold-start chain."""

    source: Source
    inputs: tuple[Known, Feedback, int, Floats, *Moment]  # Of `make_scoring`.
    unit: float  # Of relevance.

    @property
    def scoring(self) -> Scoring:
        return make_scoring(*self.inputs)


class Ranker:
    """Trends, prices, stock and spare rows change in place. For anything else, make a new one."""

    def __init__(
        self,
        index: ItemIndex,
        trends: Trends | None = None,
        uploads: Mapping[str, Doubles] | None = None,
    ) -> None:
        """`uploads` are further weights, by name. With no `trends`, likes are as at training."""
        self.index, self.model = index, (model := index.model)
        self.trends = trends or Trends.undated(index.popularity)
        self.available = index.available
        self.trials: Trials | None = None
        self.rotates = False  # Set it once histories hold impressions. Until then it saves a look.
        self._rule_book = RuleBook(index)
        self._most_likes: tuple[object, Floats, Floats, Floats] | None = None  # The last it made.
        self._maker = maker = WeightMaker(index)
        self.weights = maker.built_in() | {n: maker.given(v) for n, v in (uploads or {}).items()}
        self._mix_of = lru_cache(_MIXES_KEPT)(partial(mix_of, self.weights))

        learnt = Learnt(
            model.scorer.gains, model.session_map, model.popular_taste, model.usual_likes
        )
        self._for_people = packed((index.arrays, learnt, model.scorer))
        self._for_likes = packed(
            (index.arrays, learnt._replace(gains=_BIAS_ALONE.gains), _BIAS_ALONE)
        )
        # What goes with an item should not lean to bestsellers, as a guess at a person does.
        gains = model.scorer.gains.copy()
        gains[:, [TERMS.index(term) for term in TREND_TERMS]] *= _SIMILAR_TRENDS
        no_lean = learnt._replace(gains=gains, popular_taste=np.zeros_like(model.popular_taste))
        self._for_items = packed((index.arrays, no_lean, Scorer(gains)))

    def at(self, trends: Trends, available: Flags | None = None) -> Self:
        """The same ranker at another moment, as a replay needs it."""
        ranker = copy(self)
        ranker.trends = trends
        ranker.available = self.available if available is None else available
        return ranker

    def restock(self, edits: Catalogue) -> None:
        """See `ItemIndex.restock`. It may leave the ranker `outdated`."""
        self._maker.refresh(self.weights, self.index.restock(edits))
        self._mix_of.cache_clear()

    @property
    def outdated(self) -> bool:
        return self._maker.outdated

    def with_session(self, person: Person, item_ids: Sequence[str]) -> Person:
        """Unknown ids are left out, and a repeated one counts where it came last."""
        latest_last = reversed(dict.fromkeys(reversed(item_ids)))
        return person.with_session(self.index.rows_of(latest_last), self.trends.now)

    def rank(self, person: Person, query: Query) -> Ranking:
        return self._rank(person, query, self._allowed(query))

    def rank_many(self, people: Sequence[Person], query: Query) -> Lists:
        """`rank` for many people, on all CPUs."""
        allowed, k = self._allowed(query), min(query.k, len(self.index))
        plain = query.rules is NO_RULES and not (self.trials or self.rotates)

        def rank_block(start: int, stop: int) -> Lists:
            block = people[start:stop]
            together = [plain and self.knows(person, query) for person in block]
            apart = [person for person, joins in zip(block, together, strict=True) if not joins]
            parts = [Lists.of([self._rank(person, query, allowed) for person in apart], k)]
            if any(together):
                parts.append(self._rank_together(list(compress(block, together)), query, allowed))
            order = np.argsort(np.argsort(together, kind="stable"))
            rows, scores = Lists.join(parts)
            return Lists(rows[order], scores[order])

        size = min(max(_BATCH_CELLS // len(allowed), 32), 256)
        return Lists.join([Lists.of([], k), *in_blocks(rank_block, len(people), size)])

    def sweep(
        self, query: Query, settings: Sequence[tuple[float, str]]
    ) -> Callable[[Ranker, Person], Rows]:
        """For the rows of a plain query's list at each of these alphas and weights.

        The function takes this ranker, perhaps `at` another moment, and a person.
        """
        queries = [replace(query, alpha=alpha, weights=weights) for alpha, weights in settings]
        mixes = Mixes.of([self._mix(each, self._unit(query)) for each in queries])
        k = min(query.k, len(self.index))

        def rows_for(ranker: Ranker, person: Person) -> Rows:
            sourced = ranker._personal(person, query) or ranker._trending(query)
            if sourced is None:  # The most-liked list has another relevance under each weights.
                return Lists.of([ranker.rank(person, each) for each in queries], k).rows
            blocked = NO_HISTORY if query.include_seen else person.history
            return rows_under_each(sourced.inputs, mixes, ranker._allowed(query), blocked, k)

        return rows_for

    def weights_for(self, query: Query) -> Weights:
        text, scale = query.weights, query.scale
        if text in self.weights:
            return self.weights[text][scale]
        require_known(text, list(self.weights))
        easings = tuple(self.weights[name][scale].easing(query.alpha) for name in parse_mix(text))
        return self._mix_of(text, scale, easings)

    def knows(self, person: Person, query: Query) -> bool:
        """Whether the list will be personal."""
        # With no like left, as after an undo, what the model learnt of someone no longer holds.
        return query.rules.personal and tells_anything(person.history, self.index.telling)

    def source(self, person: Person, query: Query) -> Sourced:
        """Cold start: the first of these that has anything to go by."""
        return self._personal(person, query) or self._trending(query) or self._most_liked(query)

    def start_trials(self, rows: Rows, share: float, sample: Sequence[Person]) -> None:
        """Give these items that share of the slots. `sample` stands for all users."""
        profiles = (self.source(person, Query()).scoring.profile for person in sample)
        known = [profile for profile in profiles if len(profile.liked)]
        self.trials = Trials(self.index, rows, share, known) if len(rows) and share else None

    def _personal(self, person: Person, query: Query) -> Sourced | None:
        if not self.knows(person, query):
            return None
        known = self._for_items if query.similar else self._for_people
        return self._sourced("personal", known, person, query)

    def _trending(self, query: Query) -> Sourced | None:
        if not self.model.follows_trends:
            return None
        return self._sourced("popular", self._for_people, _STRANGER, query)

    def _most_liked(self, query: Query) -> Sourced:
        trends, by_likes, kept = self.trends, self.weights_for(query).by_likes, self._most_likes
        if not (kept and kept[0] is trends.version and kept[1] is by_likes):
            version = trends.version
            likes = trends.likes if self.model.counts_fresh_likes else self.index.popularity
            relevance = by_likes.take(likes, mode="clip")
            self._most_likes = kept = version, by_likes, relevance, extremes_of(relevance)
        moment = self._moment(*kept[2:])
        return Sourced("popular", (self._for_likes, NO_HISTORY, 0, _NOTHING, *moment), 1.0)

    def _sourced(self, source: Source, known: Known, person: Person, query: Query) -> Sourced:
        (history, row, session), users = person, self.model.embeddings.users
        trained = users[row] if row is not None and len(users) else _NOTHING
        moment = self._moment(self.index.bias, self.index.bias_extremes)
        return Sourced(source, (known, history, session, trained, *moment), self._unit(query))

    def _unit(self, query: Query) -> float:
        return self.model.score_gap if query.scale == "rank" else 1.0

    def _moment(self, bias: Floats, bias_extremes: Floats) -> Moment:
        trends = self.trends
        return trends.now, bias, bias_extremes, trends.levels, trends.extremes

    def _allowed(self, query: Query) -> Flags:
        """The one eligibility step, apart from what each person has seen."""
        allowed, index = self.available, self.index
        if query.categories:
            allowed = only(allowed, [index.rows_in(name) for name in set(query.categories)])
        if query.candidates is not None:
            allowed = only(allowed, [index.rows_of(query.candidates)])
        if query.exclude:
            allowed = without(allowed, index.rows_of(query.exclude))
        if query.rules is not NO_RULES:
            allowed = self._rule_book.filtered(allowed, query.rules)
        return allowed

    def _mix(self, query: Query, unit: float) -> Mix:
        alpha, weights = query.alpha, self.weights_for(query)
        push = float(alpha * weights.easing(alpha))
        return Mix((1 - alpha) / unit, push, weights.values, weights.extremes)

    def _rank_together(self, block: Sequence[Person], query: Query, allowed: Flags) -> Lists:
        """Personal lists with no step after retrieval."""
        _, inputs, unit = self.source(block[0], query)
        known, moment, people = inputs[0], inputs[4:], People.of(block, self.model.embeddings.users)
        depth = query.offset + min(query.k, len(allowed))
        # Bounds prune little from a small catalogue or for a long list. One matrix product is then
        # cheaper, and gives the same lists.
        dots = np.empty((len(block), 0), np.float32)
        if len(allowed) < _ITEMS_PER_SLOT * depth:
            dots = every_dot(known, people, moment, self.index.arrays.vectors)
        given = self._mix(query, unit), allowed, query.include_seen, dots, depth
        best = best_for_each(known, people, moment, *given)[:, query.offset :]
        return Lists(best[..., 2].astype(np.int32), best[..., 0].astype(np.float32))

    def _rank(self, person: Person, query: Query, allowed: Flags) -> Ranking:
        source, _, unit = sourced = self.source(person, query)
        mix = self._mix(query, unit)
        depth = min(query.offset + query.k, len(allowed))
        ignored = ignored_items(person.history, self.trends.now) if self.rotates else _NO_ROWS
        if query.rules is NO_RULES and not len(ignored):
            best = self._best(person, query, sourced, mix, allowed, depth)
        else:
            best = self._by_rules(person, query, sourced, mix, ignored, allowed, depth)
        best = best[query.offset :]
        return Ranking(best[:, 2].astype(np.int32), best, unit, source)

    def _best(
        self,
        person: Person,
        query: Query,
        sourced: Sourced,
        mix: Mix,
        allowed: Flags,
        depth: int,
    ) -> Doubles:
        blocked = NO_HISTORY if query.include_seen else person.history
        best = best_items(*sourced.inputs, *mix, allowed, blocked, depth)
        if self.trials and query.candidates is None and not query.similar:
            best = self.trials.placed(best, sourced.scoring.profile, person.history, allowed, mix)
        return best

    def _by_rules(
        self,
        person: Person,
        query: Query,
        sourced: Sourced,
        mix: Mix,
        ignored: Rows,
        allowed: Flags,
        depth: int,
    ) -> Doubles:
        """Pins first, and last of all what the person has ignored, so that no list runs short."""
        rules, history = query.rules, person.history
        if query.similar:
            allowed = without(allowed, history["item"])
        if rules.only_liked:
            allowed = only(allowed, [history["item"][history["strength"] > 0]])
        if rules.only_liked or not rules.personal:
            query, ignored = replace(query, include_seen=True), _NO_ROWS

        pins, leading = self._rule_book.pinned(allowed, rules), np.empty((0, 3))
        if len(pins):
            as_candidates = replace(query, include_seen=True, candidates=rules.pin)
            found = self._best(
                person, as_candidates, sourced, mix, only(allowed, [pins]), len(pins)
            )
            by_row = {int(entry[2]): entry for entry in found}
            leading = np.array([by_row[row] for row in pins.tolist()])
        best = partial(self._best, person, query, sourced, mix)
        pools = [without(allowed, ignored), only(allowed, [ignored])] if len(ignored) else [allowed]
        return self._rule_book.filled(leading, best, pools, rules, depth)
