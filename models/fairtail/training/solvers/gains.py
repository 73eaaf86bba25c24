"""How much each term counts: the gains, by the softmax likelihood of held-out likes."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from fairtail.arrays import Doubles, Flags, Floats, Rows
from fairtail.compute import in_blocks, kernel
from fairtail.data.feedback import NO_HISTORY, Feedback
from fairtail.metrics.accuracy import ideal_gains, ndcg_by_line
from fairtail.model import CONTEXT, TERMS
from fairtail.ranking.item_index import ItemArrays
from fairtail.ranking.ranker import Query, Ranker
from fairtail.ranking.retrieval import SHORTLIST, shortlist, start_search
from fairtail.ranking.terms import Scoring, personal_sums, term_table
from fairtail.splits.holdout import Holdout

_DEPTH = 200
_MISSED = 12  # Columns for the held-out likes that are not among the top items.
_DRAWN = 60  # Columns for a sample of all the other items.
_WHOLE_WEIGHT = 0.3
_NO_ITEM = -1e9


class Examples(NamedTuple):
    """A line for each request. Its top items come first, and then perhaps some of the rest."""

    terms: Floats  # Requests by items by TERMS.
    context: Floats
    log_counts: Floats  # Of the items that each column stands for; _NO_ITEM for none.
    hits: Floats  # What its held-out likes would add to the request's NDCG at the top of the list.
    users: Rows
    rows: Rows  # The item of each column, or -1.

    @staticmethod
    def of(ranker: Ranker, holdouts: Sequence[Holdout], *, whole: bool) -> Examples:
        """With `whole`, they stand for the whole catalogue, and not only for the top items."""
        lines, columns = sum(map(len, holdouts)), _DEPTH + (_MISSED + _DRAWN) * whole
        examples = Examples(
            np.zeros((lines, columns, len(TERMS)), np.float32),
            np.zeros((lines, len(CONTEXT)), np.float32),
            np.full((lines, columns), _NO_ITEM, np.float32),
            np.zeros((lines, columns), np.float32),
            np.concatenate([holdout.users for holdout in holdouts]).astype(np.int32),
            np.full((lines, columns), -1, np.int32),
        )
        first = 0
        for holdout in holdouts:
            examples._fill(first, ranker, holdout)
            first += len(holdout)
        return examples

    def _fill(self, first: int, ranker: Ranker, holdout: Holdout) -> None:
        items, truth, query = len(ranker.index), holdout.truth, Query()
        draws = np.random.default_rng(0).integers(
            items, size=(len(holdout), _DRAWN), dtype=np.int32
        )

        # Items count before their first event too, since a service lists them from the catalogue.
        def fill(then: Ranker, line: int) -> None:
            person, at = holdout.requests[line].person, first + line
            sourced = then.source(person, query)
            if sourced.source == "personal" or then.model.follows_trends:  # Else no gain has a say.
                scoring = sourced.scoring
                blocked = NO_HISTORY if holdout.include_seen else person.history
                liked = truth.indices[truth.indptr[line] : truth.indptr[line + 1]].astype(np.int32)
                given = then.index.arrays, scoring, ranker.available, blocked, liked, draws[line]
                _example(*given, self.rows[at], self.terms[at], self.log_counts[at], self.hits[at])
                self.context[at] = scoring.profile.context

        holdout.each(ranker, fill)
        ideal = ideal_gains(np.diff(truth.indptr), holdout.k)
        self.hits[first : first + len(holdout)] /= ideal[:, None]

    def rescore(self, ranker: Ranker, holdout: Holdout) -> None:
        """Give the same items another ranker's terms, which is far quicker than to search anew."""

        def fill(then: Ranker, line: int) -> None:
            if len(rows := self.rows[line, self.rows[line] >= 0]):
                scoring = then.source(holdout.requests[line].person, Query()).scoring
                self.terms[line, : len(rows)] = _terms_of(then.index.arrays, scoring, rows)

        holdout.each(ranker, fill)

    def top(self, depth: int) -> Examples:
        """Only the first columns, and only the requests with a held-out like among them."""
        lines = np.flatnonzero(self.hits[:, :depth].any(axis=1))
        terms, log_counts, hits = (
            part[lines, :depth] for part in (self.terms, self.log_counts, self.hits)
        )
        rows = self.rows[lines, :depth]
        return Examples(terms, self.context[lines], log_counts, hits, self.users[lines], rows)

    def scores(self, gains: Floats, lines: slice = slice(None)) -> Floats:
        by_line = self.context[lines] @ gains
        scores: Floats = (self.terms[lines] @ by_line[:, :, None])[..., 0] + self.log_counts[lines]
        return scores

    def ndcg(self, gains: Floats, holdout: Holdout) -> float:
        """For the examples of this one holdout, without the net."""
        best = np.argsort(-self.scores(gains), axis=1)[:, : holdout.k]
        hit = np.take_along_axis(self.hits, best, 1) > 0
        return float(ndcg_by_line(hit, np.diff(holdout.truth.indptr), holdout.k).mean())


@kernel
def _example(
    items: ItemArrays,
    scoring: Scoring,
    allowed: Flags,
    blocked: Feedback,
    liked: Rows,
    draws: Rows,
    rows: Rows,
    terms: Floats,
    log_counts: Floats,
    hits: Floats,
) -> None:
    search = start_search(items, scoring, blocked, np.empty(0, np.float32))
    top = shortlist(items, scoring, search, allowed, np.int64(_DEPTH))
    free, taken = allowed.copy(), len(top)
    for record in blocked:
        free[record["item"]] &= not record["seen"]
    for at in range(len(top)):
        rows[at] = top[at]
        free[rows[at]], log_counts[at], hits[at] = False, 0, (liked == rows[at]).any()
    if len(hits) > _DEPTH:
        missed = liked[free[liked]]
        free[missed] = False
        for row in missed[:: len(missed) // _MISSED + 1]:
            rows[taken], log_counts[taken] = row, 0
            taken += 1
        hits[len(top) : taken] = len(missed) / max(taken - len(top), 1)
        for row in draws:
            if free[row]:
                rows[taken], log_counts[taken], free[row] = (
                    row,
                    np.log(len(free) / len(draws)),
                    False,
                )
                taken += 1
    terms[:taken] = term_table(items, scoring, search.sums, rows[:taken])


@kernel
def _terms_of(items: ItemArrays, scoring: Scoring, rows: Rows) -> Floats:
    return term_table(items, scoring, personal_sums(items, scoring, scoring.history[:0]), rows)


def fit_gains(
    examples: Examples, prior: Floats, free: Flags, least: Floats, prior_weight: float
) -> Floats:
    """The `free` gains, each at `least` that much, drawn to the prior as if by so many hits.

    A softmax over the top items fits what lists hold. One over the whole catalogue keeps the rest
    in a sound order, for filters and alpha to reach into.
    """
    losses = [_softmax_loss(examples.top(_DEPTH))]
    if examples.hits.shape[1] > _DEPTH:
        alike = _WHOLE_WEIGHT * examples.hits / examples.hits.sum(axis=1, keepdims=True).clip(1e-6)
        losses = [
            _softmax_loss(e) for e in (examples.top(SHORTLIST), examples._replace(hits=alike))
        ]

    def with_values(values: Doubles) -> Floats:
        gains = prior.copy()
        gains[free] = values
        return gains

    def loss(values: Doubles) -> tuple[float, Doubles]:
        drift = values - prior[free]
        value, slope = float(prior_weight * drift @ drift / 2), prior_weight * drift
        for more, steeper in (part for each in losses for part in each(with_values(values))):
            value, slope = value + more, slope + steeper[free]
        return value, slope

    bounds = [(low, None) for low in least[free].tolist()]
    options = {"ftol": 1e-6, "maxiter": 60, "maxcor": 30}
    best = minimize(loss, prior[free], jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return with_values(best.x)


def _softmax_loss(examples: Examples) -> Callable[[Floats], list[tuple[float, Floats]]]:
    """A function from gains to the negative log likelihood and its slope, in parts to be added."""
    weights = examples.hits.sum(axis=1, keepdims=True)
    observed = (examples.hits[:, None] @ examples.terms)[:, 0]

    def part(gains: Floats, start: int, stop: int) -> tuple[float, Floats]:
        lines = slice(start, stop)
        context, scores = examples.context[lines], examples.scores(gains, lines)
        top = scores.max(axis=1, keepdims=True)
        odds = np.exp(scores - top)
        sums = odds.sum(axis=1, keepdims=True)
        expected = ((odds * (weights[lines] / sums))[:, None] @ examples.terms[lines])[:, 0]
        value = ((top + np.log(sums)) * weights[lines]).sum(dtype=np.float64)
        value -= (context @ gains * observed[lines]).sum(dtype=np.float64)
        return value, context.T @ (expected - observed[lines])

    return lambda gains: in_blocks(partial(part, gains), len(weights), 256)
