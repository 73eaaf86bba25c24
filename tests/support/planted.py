"""Small data with a known answer."""

from dataclasses import replace

import numpy as np

from fairtail.data.events import Events

OPENED_AT = 1_600_000_000_000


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


def timed_rows(users=600, groups=4, items=30, days=120, seed=0):
    """(user id, item id, time) in order of time, from a shop with a future worth predicting.

    User `u2-7` likes items `i2-*`, in visits of a few likes a minute apart. A like is mostly of
    the item after the last one, and otherwise of one in fashion. Fashion moves from the low
    numbers to the high ones, and each user comes back for one staple.
    """
    rng, rows = np.random.default_rng(seed), []
    for user in range(users):
        group, staple = user % groups, rng.integers(items)
        for day in rng.random(3) * days:
            item = staple if rng.random() < 0.4 else int(day / days * (items - 4) + rng.integers(2))
            for minute in range(rng.integers(2, 5)):
                time = OPENED_AT + int(day * 86_400_000) + minute * 60_000
                rows.append((f"u{group}-{user}", f"i{group}-{item}", time))
                item = (item + 1) % items if rng.random() < 0.8 else rng.integers(items)
    return sorted(rows, key=lambda row: row[2])


def timed_events(rows):
    users, items, times = zip(*rows, strict=True)
    return replace(Events.of_pairs(users, items), time=np.array(times))


def timed_shop(**sizes):
    return timed_events(timed_rows(**sizes))
