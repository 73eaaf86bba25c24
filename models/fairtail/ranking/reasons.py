"""Why each item is in a list."""

from typing import NamedTuple

import numpy as np

from fairtail.arrays import Floats, Rows
from fairtail.compute import kernel
from fairtail.data.feedback import NO_HISTORY
from fairtail.data.segments import SEGMENT_NAMES
from fairtail.model import TERMS, Links
from fairtail.ranking.item_index import ItemArrays
from fairtail.ranking.profile import ALL, Person, Profile
from fairtail.ranking.ranker import Query, Ranker, Ranking
from fairtail.ranking.terms import (
    FIRST_LINK,
    FIRST_OWN,
    LINKS,
    NEIGHBOURS,
    TEXT,
    personal_sums,
    term_table,
)

MOST_CAUSES = 3
_KINDS = ["trend" if term in ("bias", "unliked") else term.partition("_")[0] for term in TERMS]
PARTS = (*dict.fromkeys(_KINDS), "offset", "correction")
"""What a relevance is made of. `correction` is the second stage's, or a trial slot's."""
_PART_OF_TERM = np.array([[kind == part for part in PARTS] for kind in _KINDS], np.float64)


class Reason(NamedTuple):
    title: str | None
    relevance: float
    weight: float
    popularity: int
    segment: str
    because: list[str]  # Ids of the liked items that did most to raise this one.
    parts: dict[str, float]  # They add up to the relevance. Those of 0 are left out.
    on_trial: bool


def explain(ranker: Ranker, ranking: Ranking, person: Person, query: Query) -> list[Reason]:
    index, rows, weights = ranker.index, ranking.rows, ranker.weights_for(query)
    sourced = ranker.source(person, query)
    scoring, unit = sourced.scoring, sourced.unit
    items, profile = index.arrays, scoring.profile
    sums = personal_sums(items, scoring, NO_HISTORY)
    terms = term_table(items, scoring, sums, rows) * profile.gains
    parts = terms @ _PART_OF_TERM
    parts[:, -2] = profile.offset_share * items.offsets[rows]
    parts /= unit
    parts[:, -1] = ranking.relevance - parts.sum(axis=1)
    pulls = _pulls(items, profile, rows, terms)
    strongest = np.argsort(-pulls, axis=1, kind="stable")[:, :MOST_CAUSES]
    causes = np.where(np.take_along_axis(pulls, strongest, 1) > 0, profile.liked[strongest], -1)
    return [
        Reason(
            title=index.items[row].title,
            relevance=relevance,
            weight=float(weights.values[row]) * weights.easing(query.alpha),
            popularity=int(index.popularity[row]),
            segment=SEGMENT_NAMES[index.segments[row]],
            because=[index.item_ids[cause] for cause in because if cause >= 0],
            parts={part: n for part, n in zip(PARTS, sizes, strict=True) if abs(n) > 1e-5},
            on_trial=ranker.trials is not None and row in ranker.trials.rows,
        )
        for row, relevance, because, sizes in zip(
            rows.tolist(), ranking.relevance.tolist(), causes.tolist(), parts.tolist(), strict=True
        )
    ]


def _pulls(items: ItemArrays, profile: Profile, listed: Rows, terms: Floats) -> Floats:
    """Listed by liked items: the part that each like has in the `terms`, which hold their gains.

    An item that nothing links to is put down to the likes whose vectors are closest.
    """
    liked = profile.liked
    pulls = np.zeros((len(listed), len(liked)), np.float32)
    for (kind, weighting, _), sizes in zip(LINKS, terms[:, FIRST_LINK:FIRST_OWN].T, strict=True):
        if sizes.max(initial=0) > 0:
            given = liked, profile.weights[weighting], listed
            if kind == TEXT:
                ties = _likeness(items.text.by_item, len(items.text.by_word.spans), *given)
            else:
                links = items.neighbours if kind == NEIGHBOURS else items.followers
                ties = _ties(links, len(items.offsets), *given)
            pulls += ties * (sizes.clip(0) / (ties.sum(axis=1) + 1e-12))[:, None]
    if (unlinked := ~pulls.any(axis=1)).any():
        closeness = items.vectors.take(listed[unlinked]) @ items.vectors.take(liked).T
        pulls[unlinked] = closeness * profile.weights[ALL]
    line, column = np.nonzero(listed[:, None] == liked)
    pulls[line, column] = terms[line, FIRST_OWN:].sum(axis=1)
    return pulls


@kernel
def _ties(links: Links, items: int, liked: Rows, weights: Floats, listed: Rows) -> Floats:
    """What each liked item (a column) adds to each listed one (a line)."""
    (starts, target, weight), line_of = links, np.zeros(items, np.int32)
    for line, row in enumerate(listed):
        line_of[row] = line + 1
    ties = np.zeros((len(listed) + 1, len(liked)), np.float32)  # Line 0 takes the unlisted.
    for at, row in enumerate(liked):
        if weights[at] and row < len(starts) - 1:
            for link in range(starts[row], starts[row + 1]):
                ties[line_of[target[link]], at] = weights[at] * weight[link]
    return ties[1:]


@kernel
def _likeness(by_item: Links, words: int, liked: Rows, weights: Floats, listed: Rows) -> Floats:
    """The same for texts."""
    (starts, word, value), vector = by_item, np.zeros(words, np.float32)
    ties = np.zeros((len(listed), len(liked)), np.float32)
    for line, row in enumerate(listed):
        first, last = starts[row], starts[row + 1]
        for link in range(first, last):
            vector[word[link]] = value[link]
        for at, other in enumerate(liked):
            if weights[at]:
                cosine = 0.0
                for link in range(starts[other], starts[other + 1]):
                    cosine += value[link] * vector[word[link]]
                ties[line, at] = weights[at] * cosine**2
        for link in range(first, last):
            vector[word[link]] = 0
    return ties
