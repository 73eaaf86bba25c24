"""Models of random numbers, for tests of what does not depend on training."""

from dataclasses import replace

import numpy as np
from scipy.sparse import random_array

from fairtail.data.interactions import Interactions
from fairtail.data.likes import LikeRule
from fairtail.data.segments import segment_items
from fairtail.model import Embeddings, Neighbours
from fairtail.training.sketch import sketch_model
from fairtail.training.task import Fit
from tests.support.planted import events_of


def interactions_of(pairs):
    return Interactions.from_events(events_of(pairs), LikeRule())


def random_model(items=300, width=16, users=40, seed=0):
    rng = np.random.default_rng(seed)

    def noise(*shape):
        return rng.standard_normal(shape, np.float32)

    likes = interactions_of([(f"u{n % users}", f"i{n % items}") for n in range(items + users)])
    links = random_array((items, items), density=min(20 / items, 0.5), format="csr", rng=rng)
    parts = links.indptr.astype(np.int64), links.indices, (links.data / 10).astype(np.float32)
    embeddings = Embeddings(noise(users, width), noise(items, width), noise(items))
    popularity = rng.integers(1, 200, items)
    return replace(
        sketch_model(Fit(embeddings, {}, Neighbours(*parts, 1.5), noise(items)), likes),
        usual_likes=30.0,
        score_gap=7.0,
        coverage_weights=rng.random(items, np.float32),
        popularity=popularity,
        segments=segment_items(popularity, 0.2, 5),
        min_likes=5,
    )
