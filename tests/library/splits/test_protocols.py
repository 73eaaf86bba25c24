from dataclasses import replace

import numpy as np
import pytest

from fairtail.data.clock import DAY
from fairtail.data.events import NO_TIME
from fairtail.data.interactions import Interactions
from fairtail.data.like_rule import LikeRule
from fairtail.errors import BadInput, TooLittleData
from fairtail.files import read_events
from fairtail.ranking.item_index import ItemIndex
from fairtail.ranking.ranker import Ranker
from fairtail.settings import TrainSettings
from fairtail.splits.protocols import SplitSpec, split_events, training_split
from fairtail.training.methods.baselines import fit_popular
from fairtail.training.sketch import sketch_model
from fairtail.training.task import Task
from tests.support.planted import events_of, taste_groups, timed_events, timed_rows

EVERYONE = [(f"u{user}", f"i{item}") for user in range(35) for item in range(32)]


def split(protocol, *files, **settings):
    return split_events(protocol, SplitSpec(files, TrainSettings(**settings)))


def pairs_of(part):
    return {
        (part.user_ids[u], part.item_ids[i]) for u, i in zip(*part.likes.nonzero(), strict=True)
    }


def test_ipl_divides_each_items_users_and_the_seed_decides_how():
    found = split("ipl", events_of(EVERYONE * 2))
    assert [set(part.popularity) for part in found.parts.values()] == [{24}, {4}, {7}]
    assert set().union(*map(pairs_of, found.parts.values())) == set(EVERYONE)
    again, other = (split("ipl", events_of(EVERYONE), seed=seed).parts["test"] for seed in (0, 1))
    assert pairs_of(again) == pairs_of(found.parts["test"]) != pairs_of(other)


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
    for request in masked.test.requests:
        history, user = request.person.history, request.user
        assert set(history["item"][history["strength"] > 0]) == set(
            masked.train.history(user)["item"]
        )
        assert history["seen"].sum() == 32 - masked.parts["test"].likes_per_user[user]
    assert masked.refit_on is None
    assert pairs_of(refitted.refit_on) == set(EVERYONE) - pairs_of(refitted.parts["test"])
    assert refitted.test.truth.nnz == len(EVERYONE) // 5


def test_temporal_cuts_by_time_and_drops_pairs_already_seen():
    items = ["a", "b", "c", "d", "e", "f", "g", "h", "a", "z"]
    events = replace(events_of([("ann", item) for item in items[::-1]]), time=np.arange(10)[::-1])
    found = split("temporal", events)
    liked = ["".join(sorted(item for _, item in pairs_of(part))) for part in found.parts.values()]
    assert liked == ["abcdefg", "h", "z"]


@pytest.mark.parametrize("repeats", [False, True])
def test_a_replay_knows_every_event_before_each_request_and_none_after(repeats):
    # In whole hours, so that there are baskets; and one item comes only near the end.
    rows = [(u, i, t - t % 3_600_000) for u, i, t in timed_rows(users=100, days=20)]
    rows += [("u0-0", "late", rows[-9][2]), ("u1-1", "late", rows[-1][2])]
    events, settings = timed_events(rows), TrainSettings()
    found = split_events("replay", SplitSpec([events], settings, include_seen=repeats))
    task, names = Task(found, settings, 1.5), np.array(events.item_ids)
    assert found.train.now < found.validation.requests[0].time <= found.refit_on.now
    assert found.refit_on.now < found.test.requests[0].time

    def check(then, line):
        user, person, time, *_ = found.test.requests[line]
        earlier = {(u, i) for u, i, t in rows if t < time}
        had = {i for u, i in earlier if u == events.user_ids[user]}
        liked_then = {i for u, i, t in rows if (u, t) == (events.user_ids[user], time)}
        assert set(names[person.history["item"]]) == had
        assert set(names[found.test.truth[[line]].indices]) == liked_then - (
            set() if repeats else had
        )
        likes = [sum(i == name for _, i in earlier) for name in names]
        assert then.trends.likes.tolist() == likes and then.available.tolist() == [
            n > 0 for n in likes
        ]
        return bool(then.available.all())

    complete = found.test.each(Ranker(ItemIndex(sketch_model(fit_popular(task), task))), check)
    assert len(complete) > 20 and not complete[0] and complete[-1]


def test_a_cut_off_is_where_the_test_of_a_replay_begins():
    rows = timed_rows(users=100, days=20)
    spec = SplitSpec([timed_events(rows)], TrainSettings(), cut_off=rows[500][2])
    assert split_events("replay", spec).refit_on.pairs["count"].sum() == 500
    with pytest.raises(TooLittleData, match="cut-off within"):
        split_events("replay", spec._replace(cut_off=0))


def test_last_out_keeps_the_files_order_within_an_instant():
    rows = [(user, item, 1000) for user in ("ann", "bob") for item in "zbyc"] + [("cy", "b", 5)]
    found = split("last-out", timed_events(rows))
    liked = ["".join(sorted({item for _, item in pairs_of(p)})) for p in found.parts.values()]
    assert liked == ["bz", "y", "c"] and len(found.test) == 2
    history = found.test.requests[0].person.history
    assert [found.train.item_ids[row] for row in history["item"]] == list("zby")


@pytest.mark.parametrize(
    ("retime", "kind"),
    [
        (lambda events: events.time, "time"),
        (lambda events: events.time // 86_400_000 * 86_400_000, "time"),
        (lambda events: np.full(len(events), NO_TIME), "random"),
        (lambda events: np.full(len(events), events.time[0]), "random"),
        (lambda events: np.where(events.user % 3 > 0, NO_TIME, events.time), "random"),
        (lambda events: np.argsort(np.argsort(events.user, kind="stable")) * 1000, "random"),
        (lambda events: np.argsort(np.argsort(events.user, kind="stable")) // 70 * 1000, "random"),
        (lambda events: np.argsort(np.argsort(events.item, kind="stable")), "random"),
    ],
    ids=["real", "days", "none", "one", "mostly none", "by user", "in batches", "by item"],
)
def test_training_validates_by_time_only_if_the_times_are_useful(retime, kind):
    events = timed_events(timed_rows())
    events = replace(events, time=retime(events))
    assert training_split(events, Interactions.from_events(events, LikeRule()), 0).kind == kind


def test_orders_with_only_a_date_are_no_bulk_load_though_nobody_comes_back():
    rows = [(f"u{n // 3}", f"i{n % 41}", n // 30 * DAY) for n in range(3000)]
    events = timed_events(rows)
    assert training_split(events, Interactions.from_events(events, LikeRule()), 0).kind == "time"


@pytest.mark.parametrize("pause", [0, 1000], ids=["one huge order", "a crawler"])
def test_one_user_cannot_fill_the_validation_part(pause):
    rows = timed_rows()
    burst = [("keen", f"i{n % 4}-{n // 4}", rows[-1][2] + 1 + n * pause) for n in range(2000)]
    plain, found = (
        training_split(events, Interactions.from_events(events, LikeRule()), 0)
        for events in map(timed_events, (rows, rows + burst))
    )
    assert len(found.validation) == pytest.approx(len(plain.validation), rel=0.1)


def test_given_keeps_the_files_apart_under_shared_ids():
    found = split("given", events_of(EVERYONE), events_of([("u3", "i3"), ("u3", "a"), ("a", "i9")]))
    assert pairs_of(found.refit_on) == set(EVERYONE)
    assert pairs_of(found.parts["test"]) == {("u3", "a"), ("a", "i9")}


@pytest.mark.parametrize(
    ("protocol", "files", "error", "says"),
    [
        ("long-tail", 1, TooLittleData, "30 likes or more"),
        ("temporal", 1, BadInput, "needs event times"),
        ("replay", 1, BadInput, "needs event times"),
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
