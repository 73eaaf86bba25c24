"""Which terms the default model has, with and without times, and where their gains start."""

from collections.abc import Sequence
from operator import itemgetter

import numpy as np

from fairtail.arrays import Floats
from fairtail.model import CONTEXT, OWN_TERMS, TERMS, Embeddings, Scorer
from fairtail.ranking.profile import Person
from fairtail.ranking.ranker import Query
from fairtail.ranking.text import words_of
from fairtail.splits.holdout import Holdout
from fairtail.splits.replay import as_sessions
from fairtail.training.sketch import sketch_ranker
from fairtail.training.solvers.gains import Examples, fit_gains
from fairtail.training.task import Fit, Task

_REQUESTS = {"default": 6000, "fast": 600}
_TIMED_REQUESTS = {"default": 12_000, "fast": 1500}
_PRIOR_WEIGHT = 8.0
_TEXT_TERMS = [term for term in TERMS if term.startswith("text")]

# By CONTEXT. Rounded from fits on the validation parts of five public data sets, with a little more
# for the links, which are what a small shop has most exactly.
_PRIOR = {
    "bias": (-0.3, 0, -0.3, 0, 0, 0),
    "trend_hours": (0.1, 0.05, 0, 0, 0.25, -0.1),
    "trend_days": (0.4, -0.05, -0.05, 0, -0.05, -0.1),
    "trend_weeks": (0.4, 0, -0.2, 0.1, 0, 0),
    "trend_months": (0.05, 0, 0, -0.05, 0.05, 0),
    "trend_ever": (0.02, 0, 0, -0.1, 0.05, 0),
    "unliked": (-3, 0, 0, 0, 0, 0),
    "taste_all": (0.4, 0.1, 0.2, 0.1, 0, 0.1),
    "taste_last": (0.3, 0.1, 0.25, 0, 0, 0),
    "neighbours_all": (0.2, 0, 0, 0, 0, 0.1),
    "followers_last": (0.05, 0.45, 0.15, 0, 0, 0.2),
    "text_all": (0.7, 0, 0, -0.1, 0, 0),
    "text_last": (0.05, 0.15, 0.05, 0.1, 0, 0),
    "own": (0.4, 0, 0.1, 0, 0, 0),
    "own_count": (0.9, 0, 0.1, -0.2, 0, 0),
    "own_months": (0.6, -0.1, 0.2, -0.1, 0, 0),
    "own_days": (-0.1, -0.1, -0.1, 0, 0, 0),
    "own_share": (0.1, 0, 0, 0, 0, 0),
    "own_rate": (0.05, 0, 0, 0, 0, 0),
    "own_session": (-2, 0, 0, 0, 0, 0),
}


def timed_gains(task: Task, parts: Fit) -> Fit:
    if task.scorer:
        return parts._replace(scorer=task.scorer)
    prior = np.zeros((len(CONTEXT), len(TERMS)), np.float32)
    for term in _PRIOR.keys() - _idle_terms(task):
        prior[:, TERMS.index(term)] = _PRIOR[term]
    fit = parts._replace(scorer=Scorer(prior))
    if not task.validation:
        return fit

    free, least = np.broadcast_to(prior.any(axis=0), prior.shape), np.full_like(prior, -np.inf)
    most = _TIMED_REQUESTS[task.settings.preset]
    # The top items depend on the gains, so a rough fit finds them for the real one.
    for done, requests in enumerate([most // 6, most]):
        task.progress("gains", done / 2)
        holdouts = _timed_holdouts(task, requests)
        examples = Examples.of(sketch_ranker(fit, task), holdouts, whole=True)
        fit = fit._replace(scorer=Scorer(fit_gains(examples, prior, free, least, _PRIOR_WEIGHT)))
    if task.settings.preset == "fast":
        return fit

    from fairtail.training.gradient.net import fit_net

    task.progress("second stage", 0.0)
    return fit._replace(scorer=fit_net(examples, fit.scorer, task.settings.seed))


def _timed_holdouts(task: Task, requests: int) -> list[Holdout]:
    """Every kind of list: with and without repeats, and each also with a session."""
    kinds = [holdout for holdout in (task.validation, task.split.repeats) if holdout]
    plain = [holdout.sample(requests // len(kinds)) for holdout in kinds]
    sessions = (as_sessions(holdout, task.settings.seed) for holdout in plain)
    return plain + [each.sample(requests // len(kinds) // 3) for each in sessions if each]


def _idle_terms(task: Task) -> set[str]:
    """Those that this data gives no say."""
    idle = set() if _has_text(task) else set(_TEXT_TERMS)
    repeats = task.split.repeats or (not task.validation and task.train.pairs["count"].max() > 1)
    # With no repeats to learn from, these would only learn to keep seen items out for good.
    return idle if repeats else idle | set(OWN_TERMS)


def _has_text(task: Task) -> bool:
    return any(map(words_of, task.catalogue.values()))


def untimed_gains(task: Task, choices: Sequence[Fit]) -> Fit:
    """The best of these fits, which differ only in their neighbours, with its gains."""
    train, embeddings = task.train, choices[0].embeddings
    liked = np.einsum("ij,ij->", train.likes @ embeddings.items, embeddings.users)
    usual = {"bias": -0.2, "taste_trained": 1.5 / max(float(liked) / train.likes.nnz, 0.01)}
    usual |= {"neighbours_all": 1.6} | ({"text_all": 0.5} if _has_text(task) else {})
    prior = Scorer.of(usual).gains
    cells = {f"{term}_gain": (0, TERMS.index(term)) for term in usual}
    cells["taste_by_likes_gain"] = CONTEXT.index("likes"), TERMS.index("taste_trained")
    gains, free = prior.copy(), np.zeros(prior.shape, np.bool_)
    for name, cell in cells.items():
        gains[cell], free[cell] = task.tuned.get(name, prior[cell]), True
    embeddings = embeddings._replace(bias=np.log1p(train.popularity, dtype=np.float32))
    fits = [parts._replace(embeddings=embeddings, scorer=Scorer(prior)) for parts in choices]
    fit = fits.pop(len(fits) // 2)
    if task.validation:
        holdout = task.validation.sample(_REQUESTS[task.settings.preset])
        examples = Examples.of(sketch_ranker(fit, task), [holdout], whole=False)
        # Each part keeps a say: a new item may have only a text, and a fresh click only links.
        least = np.where(prior > 0, prior / 10, -np.inf)

        def judged(choice: Fit) -> tuple[float, Fit, Floats]:
            if choice is not fit:
                examples.rescore(sketch_ranker(choice, task), holdout)
            fitted = fit_gains(examples, prior, free, least, 1.0)
            return examples.ndcg(fitted, holdout), choice, fitted

        _, fit, gains = max(map(judged, [fit, *fits]), key=itemgetter(0))
    tuned = {**fit.tuned, **{name: float(gains[cell]) for name, cell in cells.items()}}
    return _folded(task, fit._replace(tuned=tuned, scorer=Scorer(gains)))


def _folded(task: Task, fit: Fit) -> Fit:
    """Move the gain of the taste into the users' vectors, and that of popularity into the bias.

    Both are then in the score's own unit, so that sessions and new items can be sized against them.
    """
    ranker, (users, items, bias) = sketch_ranker(fit, task), fit.embeddings
    rows, tastes, query = np.flatnonzero(task.train.likes_per_user), np.zeros_like(users), Query()
    for row in rows.tolist():
        person = Person(task.train.history(row), row)
        tastes[row] = ranker.source(person, query).scoring.profile.tastes[-1]
    gains = dict(zip(TERMS, fit.scorer.gains[0].tolist(), strict=True))
    scorer = Scorer.of(gains | {"bias": 1, "taste_trained": 1})
    return fit._replace(embeddings=Embeddings(tastes, items, gains["bias"] * bias), scorer=scorer)
