"""Small data with a known answer."""

import numpy as np

from fairtail.data.events import Events


def taste_groups(groups=4, users=40, items=25, likes=10, seed=0):
    """Pairs (user id, item id). User `u2-7` likes only items `i2-*`, and the low numbers most."""
    rng = np.random.default_rng(seed)
    appeal = 1 / np.arange(2, items + 2)
    return [
        (f"u{group}-{user}", f"i{group}-{item}")
        for group in range(groups)
        for user in range(users)
        for item in rng.choice(items, likes, replace=False, p=appeal / appeal.sum())
    ]


def events_of(pairs):
    return Events.of_pairs(*zip(*pairs, strict=True))


def group_of(name):
    return name[1:].split("-")[0]
