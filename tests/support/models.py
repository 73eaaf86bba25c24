"""Models of random numbers, for tests of what does not depend on training."""

from dataclasses import replace

import numpy as np
from scipy.sparse import random_array

from fairtail.data.feedback import FEEDBACK
from fairtail.data.interactions import Interactions
from fairtail.data.like_rule import LikeRule
from fairtail.data.segments import segment_items
from fairtail.model import CONTEXT, TERMS, Embeddings, Links, Scorer
from fairtail.ranking.profile import Person
from fairtail.settings import TrainSettings
from fairtail.splits.holdout import Split
from fairtail.training.sketch import sketch_model
from fairtail.training.task import Fit, Task
from tests.support.planted import events_of


def interactions_of(pairs):
    return Interactions.from_events(events_of(pairs), LikeRule())


def person_liking(rows, row=None):
    """Plain likes of one instant."""
    history = np.zeros(len(rows), FEEDBACK)
    history["item"] = rows
    history["strength"] = history["count"] = history["recent"] = history["seen"] = 1
    return Person(history, row)


def random_model(items=300, width=16, users=40, seed=0, *, timed=False):
    """A `timed` one has every term in every context, and a net."""
    rng = np.random.default_rng(seed)

    def noise(*shape):
        return rng.standard_normal(shape, np.float32)

    def links():
        matrix = random_array((items, items), density=min(20 / items, 0.5), format="csr", rng=rng)
        return Links.of((matrix / 10).astype(np.float32))

    likes = interactions_of([(f"u{n % users}", f"i{n % items}") for n in range(items + users)])
    scorer = Scorer.of({"bias": 1, "taste_trained": 1, "neighbours_all": 1.5})
    if timed:
        inputs = len(TERMS) + len(CONTEXT)
        scorer = Scorer(noise(len(CONTEXT), len(TERMS)) / 2, noise(inputs, 8) / 4, noise(8) / 2)
    embeddings = Embeddings(noise(users, width), noise(items, width), noise(items))
    fit = Fit(embeddings, {}, scorer, links(), links(), noise(items))
    popularity = rng.integers(1, 200, items)
    return replace(
        sketch_model(fit, Task(Split("random", likes, None), TrainSettings(), 1.5)),
        repeat_rates=noise(items),
        session_map=noise(width, width) / 4,
        popular_taste=noise(width),
        usual_likes=30.0,
        score_gap=7.0,
        coverage_weights=rng.random(items, np.float32),
        popularity=popularity,
        demand=popularity,
        segments=segment_items(popularity, 0.2, 5),
    )
