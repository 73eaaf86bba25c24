"""The ranking, computed in the plainest way. Tests and benchmarks hold the ranker to it."""

import numpy as np
from scipy.sparse import csr_array

from fairtail.arrays import Doubles, Rows
from fairtail.data.clock import DAY, HOUR
from fairtail.model import TERMS, TREND_TERMS, Links
from fairtail.ranking.profile import Person
from fairtail.ranking.ranker import Query, Ranker
from fairtail.ranking.retrieval import SHORTLIST


def exact_list(ranker: Ranker, person: Person, query: Query) -> tuple[Rows, Doubles]:
    """The rows and their relevance, for someone with likes."""
    index, model, weights = ranker.index, ranker.model, ranker.weights_for(query)
    terms, context = exact_terms(ranker, person)
    likes = min(np.count_nonzero(person.history["strength"]), 500)
    offsets = (likes / model.usual_likes) ** 0.25 * index.arrays.offsets
    unit = model.score_gap if query.scale == "rank" else 1
    relevance = (terms @ (context @ model.scorer.gains) + offsets) / unit

    rows = _eligible(ranker, person, query)
    if len(model.scorer.output) and len(rows):
        first = rows[np.argsort(-relevance[rows], kind="stable")[:SHORTLIST]]
        inputs = np.hstack([terms[first], np.tile(context, (len(first), 1))])
        outputs = (inputs @ model.scorer.hidden).clip(0) @ model.scorer.output
        corrections = np.full(len(index), outputs.min())
        corrections[first] = np.where(ranker.trends.likes[first], outputs, outputs.min())
        relevance += corrections / unit
    push = query.alpha * weights.easing(query.alpha) * weights.values.astype(float)
    mixed = (1 - query.alpha) * relevance + push
    rows = rows[np.lexsort((rows, -relevance[rows], -mixed[rows]))]
    rows = rows[query.offset :][: query.k]
    return rows, relevance[rows]


def exact_terms(ranker: Ranker, person: Person) -> tuple[Doubles, Doubles]:
    """Items by TERMS, and the context."""
    index, model, now = ranker.index, ranker.model, ranker.trends.now
    items, every_like = len(index), person.history[person.history["strength"] > 0]
    likes = every_like[-500:]
    liked, times, count = likes["item"], likes["liked_at"], len(likes)
    in_session = np.arange(count) >= count - person.session

    overall = likes["strength"].astype(float)
    later, not_earlier = (count - np.searchsorted(times, times, s) for s in ("right", "left"))
    last = overall * (0.5**later - 0.5**not_earlier) / (not_earlier - later) * (0.5**later >= 0.01)
    if in_session.any():
        overall[in_session] *= max(overall[~in_session].sum() / overall[in_session].sum(), 1)
    overall, last = overall / overall.sum() * count / np.sqrt(1 + count), last / last.sum()

    vectors = index.arrays.vectors.take(np.arange(items))

    def cosines(weights: Doubles) -> Doubles:
        mean = weights / weights.sum() @ vectors[liked]
        return 3 * vectors @ (mean / (np.linalg.norm(mean) + 1e-6)).astype(np.float32)

    def mapped(weights: Doubles) -> Doubles:
        return weights / weights.sum() @ vectors[liked] @ model.session_map

    if person.row is None or not model.user_ids:
        taste = mapped(overall) + model.popular_taste / np.sqrt(count)
    else:
        taste = model.embeddings.users[person.row]
        taste = (taste + mapped(overall * in_session)) / 2 if person.session else taste

    words = _matrix(index.arrays.text.by_item, items, len(index.arrays.text.by_word.spans))
    words = words[:, np.bincount(words.indices, minlength=words.shape[1]) > 1]
    likeness = (words[liked] @ words.T) ** 2
    terms = {
        "bias": index.bias,
        **dict(zip(TREND_TERMS, ranker.trends.levels[:-1], strict=True)),
        "unliked": ranker.trends.likes == 0,
        "taste_trained": vectors @ taste.astype(np.float32),
        "taste_all": cosines(overall),
        "taste_last": cosines(last),
        "neighbours_all": np.log1p(100 * overall @ _matrix(model.neighbours, items, items)[liked]),
        "followers_last": np.log1p(100 * last @ _matrix(model.followers, items, items)[liked]),
        "text_all": np.log1p(30 * overall @ likeness),
        "text_last": np.log1p(30 * last @ likeness),
    }
    age, repeats = (now - every_like["liked_at"].astype(float)).clip(0), every_like["count"]
    own = {
        "own": 1,
        "own_count": np.log(repeats),
        "own_months": np.log1p(3 * every_like["recent"] * 0.5 ** (age / (60 * DAY))),
        "own_days": 0.5 ** (age / (5 * DAY)),
        "own_share": np.sqrt(repeats / max(len(set(every_like["liked_at"])), repeats.max())),
        "own_rate": index.arrays.repeat_rates[every_like["item"]],
        "own_session": np.arange(len(every_like)) >= len(every_like) - person.session,
    }
    for name, values in own.items():
        terms[name] = np.zeros(items)
        terms[name][every_like["item"]] = values
    recency = (1 / (1 + age[-1] / span) for span in (HOUR, 30 * DAY))
    context = [1, *recency, np.log1p(count) / 3, 0, person.session > 0]
    return np.column_stack([terms[name] for name in TERMS]), np.array(context, float)


def _matrix(links: Links, lines: int, columns: int) -> csr_array:
    starts = np.pad(links.starts, (0, lines + 1 - len(links.starts)), mode="edge")
    return csr_array((links.weight, links.target, starts), (lines, columns))


def _eligible(ranker: Ranker, person: Person, query: Query) -> Rows:
    index, allowed = ranker.index, ranker.index.available.copy()
    allowed[index.rows_of(query.exclude)] = False
    if not query.include_seen:
        allowed[person.history["item"][person.history["seen"]]] = False
    rows = np.flatnonzero(allowed)
    if query.categories:
        rows = np.intersect1d(rows, np.concatenate([index.rows_in(c) for c in query.categories]))
    if query.candidates is not None:
        rows = np.intersect1d(rows, index.rows_of(query.candidates))
    return rows
