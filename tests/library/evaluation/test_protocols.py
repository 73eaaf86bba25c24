from dataclasses import replace

import numpy as np
import pytest

from fairtail.errors import BadInput, TooLittleData
from fairtail.evaluation.protocols import split_events
from fairtail.files import read_events
from fairtail.settings import TrainSettings
from tests.support.planted import events_of, taste_groups

EVERYONE = [(f"u{user}", f"i{item}") for user in range(35) for item in range(32)]


def split(protocol, *files, **settings):
    return split_events(protocol, files, TrainSettings(**settings))


def pairs_of(part):
    return {
        (part.user_ids[u], part.item_ids[i]) for u, i in zip(*part.likes.nonzero(), strict=True)
    }


def test_ipl_divides_each_items_users_and_the_seed_decides_how():
    found = split("ipl", events_of(EVERYONE * 2))
    assert [set(part.popularity) for part in found.parts.values()] == [{24}, {4}, {7}]
    assert set().union(*map(pairs_of, found.parts.values())) == set(EVERYONE)
    assert pairs_of(found.test) == pairs_of(split("ipl", events_of(EVERYONE)).test)
    assert pairs_of(found.test) != pairs_of(split("ipl", events_of(EVERYONE), seed=1).test)


def test_ipl_repeats_its_core_until_nothing_changes():
    # Without the rare item, `edge` has 9 likes. Without `edge`, the niche item has 9 users.
    edge = [("edge", item) for item in ["rare", "niche", *(f"i{n}" for n in range(8))]]
    niche = [(f"u{user}", "niche") for user in range(9)]
    assert split("ipl", events_of(EVERYONE + edge + niche)).train.shape == (35, 32)


@pytest.mark.parametrize(("protocol", "items"), [("ipl", 12), ("long-tail", 32)])
def test_only_ipl_drops_ratings_of_3_and_under(protocol, items):
    events = events_of(EVERYONE)
    stars = np.array([5, 3.5] * 6 + [3, 0.5] * 10, np.float32)[events.item]
    assert split(protocol, replace(events, rating=stars)).train.shape == (35, items)


def test_validation_is_masked_but_teaches_nothing_unless_the_protocol_refits():
    masked, refitted = (split(name, events_of(EVERYONE)) for name in ("ipl", "long-tail"))
    assert pairs_of(masked.known) == pairs_of(masked.train)
    assert masked.known.pairs.seen.sum() == 32 * (24 + 4)
    assert pairs_of(refitted.known) == set(EVERYONE) - pairs_of(refitted.test)
    assert refitted.test.likes.nnz == len(EVERYONE) // 5


def test_temporal_cuts_by_time_and_drops_pairs_already_seen():
    items = ["a", "b", "c", "d", "e", "f", "g", "h", "a", "z"]
    events = replace(events_of([("ann", item) for item in items[::-1]]), time=np.arange(10)[::-1])
    found = split("temporal", events)
    liked = ["".join(sorted(item for _, item in pairs_of(part))) for part in found.parts.values()]
    assert liked == ["abcdefg", "h", "z"]


def test_given_keeps_the_files_apart_under_shared_ids():
    found = split("given", events_of(EVERYONE), events_of([("u3", "i3"), ("u3", "a"), ("a", "i9")]))
    assert pairs_of(found.known) == set(EVERYONE)
    assert pairs_of(found.test) == {("u3", "a"), ("a", "i9")}


@pytest.mark.parametrize(
    ("protocol", "files", "error", "says"),
    [
        ("long-tail", 1, TooLittleData, "30 likes or more"),
        ("temporal", 1, BadInput, "needs event times"),
        ("given", 1, BadInput, "two files"),
        ("given", 2, TooLittleData, "leaves no likes"),
        ("other", 1, BadInput, "ipl, long-tail"),
    ],
)
def test_refusals(protocol, files, error, says):
    with pytest.raises(error, match=says):
        split(protocol, *[events_of(taste_groups())] * files)


def test_movielens_gives_the_papers_counts(real_data):
    events = read_events(real_data / "ml-1m/ratings.csv.gz")
    for protocol, counts in ("ipl", (5949, 2810, 571_531)), ("long-tail", (5289, 2836, 972_471)):
        found = split(protocol, events)
        assert (*found.train.shape, sum(p.likes.nnz for p in found.parts.values())) == counts
