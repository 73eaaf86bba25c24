"""From a served list to SQL and through the roll-up, on a clock that the tests move."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
import sqlalchemy as sa

from fairtail.data.like_rule import LikeRule
from fairtail_service.bias import counts, recorder, wins
from fairtail_service.bias.cells import (
    DAY,
    HOUR,
    LEVELS,
    MAX_COMBINATIONS,
    MAX_TAGS,
    MINUTE,
    OTHER,
    SECOND,
    level_for,
    unpack,
)
from fairtail_service.bias.list_ids import ListIds
from fairtail_service.bias.recorder import Recorder
from fairtail_service.bias.wins import Click
from fairtail_service.errors import Unavailable


def is_odd(keys):
    return keys % 2 == 1


class Shop:
    def __init__(self, database):
        self.database = database
        self.now = 20_000 * DAY + 12 * HOUR

    def worker(self, database=None):
        return Recorder(database or self.database, ListIds(b"secret"), is_odd)

    def click(self, *clicks, rule=None):
        with self.database.write() as connection:
            claimed = wins.claimed_wins(ListIds(b"secret"), rule or LikeRule(), clicks, self.now)
            wins.record_wins(connection, [*filter(None, claimed)], is_odd, self.now)

    def counted(self, kind, window=DAY, **only):
        level, total = level_for(window), Counter()
        with self.database.read() as connection:
            rows = counts.read_counts(connection, level, level.start_of(self.now - window), only)
        for cell, tally in rows:
            if cell.kind == kind:
                total.update(dict(zip(*map(np.ndarray.tolist, unpack(tally.packed)), strict=True)))
        return total

    def run(self, worker, roll_ups=recorder.CLOCK_READINGS):
        for _ in range(roll_ups):
            self.now += counts.ROLL_UP_EVERY
            worker.tidy()

    def rows(self, table=counts.live_counts):
        with self.database.read() as connection:
            rows = connection.execute(sa.select(table)).all()
        return [row for row in rows if getattr(row, "kind", None) != "buckets"]


class Flaky:
    """A database whose writes fail before they start, or after they have committed."""

    def __init__(self, database):
        self.database, self.fails = database, None

    @contextmanager
    def write(self):
        if self.fails == "before":
            raise Unavailable("down")
        with self.database.write() as connection:
            yield connection
        if self.fails == "after":
            raise Unavailable("the answer was lost")


@pytest.fixture
def shop(database, monkeypatch):
    shop = Shop(database)
    monkeypatch.setattr(recorder, "now_ms", lambda: shop.now)
    return shop


def serve(worker, keys, alpha=0.0, weights="popularity", tag=None):
    return worker.record(1, alpha, weights, tag, "personal", np.array(keys, np.int32), "ann")


def test_each_window_holds_its_own_lists_before_and_after_the_roll_up(shop):
    worker, end = shop.worker(), shop.now
    ages = [40 * DAY, 20 * DAY, 2 * DAY, HOUR, 3 * MINUTE, 10 * SECOND]
    for key, age in enumerate(ages):
        shop.now = end - age
        serve(worker, [key, 99])
        worker.flush()
        if key % 2:
            worker.tidy()
    serve(worker, [99])
    worker.flush()
    shop.now = end
    for _ in ("pending", "rolled up"):
        for window in (MINUTE, 5 * MINUTE, 90 * MINUTE, DAY, 3 * DAY, 30 * DAY):
            inside = [key for key, age in enumerate(ages) if age <= window]
            expected = dict.fromkeys(inside, 1) | {99: len(inside) + 1}
            assert shop.counted("impressions", window) == expected
        worker.tidy()
    assert counts.PENDING not in {row.span for row in shop.rows()}


def test_old_counts_wins_and_workers_are_forgotten(shop):
    worker = shop.worker()
    shop.click(Click(serve(worker, [1]), 1))
    worker.flush()
    worker.tidy()
    assert len(shop.rows()) == 2 * len(LEVELS)
    shop.now += 32 * DAY
    shop.run(worker)
    assert shop.rows() == shop.rows(wins.wins) == []
    assert [row.name for row in shop.rows(counts.turns)] == ["roll-up"]


def test_workers_that_write_and_roll_up_at_once_lose_and_repeat_nothing(shop):
    def work(worker):
        for _ in range(15):
            shop.click(Click(serve(worker, [1, 2]), 2))
            worker.flush()
            shop.now += counts.ROLL_UP_EVERY
            worker.tidy()

    with ThreadPoolExecutor() as pool:
        list(pool.map(work, [shop.worker() for _ in range(3)]))
    for window in (HOUR, DAY, 30 * DAY):
        assert shop.counted("impressions", window) == {1: 45, 2: 45}
        assert shop.counted("wins", window) == {2: 45}


def test_a_commit_whose_answer_was_lost_counts_once_even_after_a_roll_up(shop):
    flaky = Flaky(shop.database)
    worker = shop.worker(flaky)
    serve(worker, [1])
    flaky.fails = "after"
    with pytest.raises(Unavailable):
        worker.flush()
    shop.worker().tidy()
    serve(worker, [2])
    flaky.fails = None
    worker.flush()
    assert shop.counted("impressions") == {1: 1, 2: 1}


def test_a_long_outage_loses_nothing_and_holds_few_rows(shop):
    flaky = Flaky(shop.database)
    worker, flaky.fails = shop.worker(flaky), "before"
    for _ in range(1000):
        shop.now += MINUTE
        serve(worker, [1])
        with pytest.raises(Unavailable):
            worker.flush()
    flaky.fails = None
    worker.flush()
    assert shop.counted("impressions") == {1: 1000}
    assert shop.counted("impressions", HOUR) == {1: 61}
    assert len(shop.rows()) < 120


def test_a_thousand_alphas_make_21_rows(shop):
    worker = shop.worker()
    for alpha in np.linspace(0, 1, 1000):
        serve(worker, [1], alpha)
    worker.flush()
    assert len(shop.rows()) == 21
    assert shop.counted("impressions", alpha_step=10) == {1: 50}


def test_tags_past_the_cap_are_counted_together_on_every_worker_for_a_day(shop):
    first, second = shop.worker(), shop.worker()
    list_ids = [serve(first, [1], tag=f"t{number}") for number in range(MAX_TAGS + 5)]
    shop.click(Click(list_ids[-1], 1))
    first.flush()
    second.tidy()
    serve(second, [1], tag="new")
    serve(second, [1], tag="t0")
    second.flush()
    assert shop.counted("impressions", tag=OTHER) == {1: 6}
    assert shop.counted("impressions", tag="t0") == {1: 2}
    assert shop.counted("wins", tag=OTHER) == {1: 1}
    shop.now += DAY + HOUR
    second.tidy()
    serve(second, [1], tag="new")
    second.flush()
    assert shop.counted("impressions", tag="new") == {1: 1}


def test_workers_that_take_new_tags_at_once_keep_the_cap_between_them(shop):
    def work(number):
        worker = shop.worker()
        list_ids = [serve(worker, [1], tag=f"t{number}-{tag}") for tag in range(45)]
        worker.flush()
        return list_ids

    with ThreadPoolExecutor() as pool:
        shop.click(*(Click(list_id, 1) for ids in pool.map(work, range(3)) for list_id in ids))
    assert len({row.tag for row in shop.rows() if row.kind == "impressions"}) == MAX_TAGS + 1
    shop.worker().tidy()
    assert len({row.tag for row in shop.rows()}) == MAX_TAGS + 1
    for kind in ("impressions", "wins"):
        assert shop.counted(kind) == {1: 135}
        assert shop.counted(kind, tag=OTHER) == {1: 135 - MAX_TAGS}


def test_a_roll_up_writes_in_proportion_to_the_new_counts(shop, monkeypatch):
    def measuring(connection, cells, *span, add_counts=counts.add_counts):
        written.extend(len(tally.packed) for tally in cells.values())
        add_counts(connection, cells, *span)

    worker, written = shop.worker(), []
    serve(worker, range(60_000))
    worker.flush()
    worker.tidy()
    [whole_cell] = {len(row.packed) for row in shop.rows()}
    monkeypatch.setattr(counts, "add_counts", measuring)
    for turn in range(40):
        serve(worker, range(turn * 100, turn * 100 + 100))
        worker.flush()
        shop.run(worker, 1)
    assert sum(written) < 2 * whole_cell  # To rewrite it each time would take over 80.
    assert len([row for row in shop.rows() if row.span == DAY]) <= 4
    assert shop.counted("impressions") == {key: 1 + (key < 4000) for key in range(60_000)}


@pytest.mark.parametrize("step", [DAY, 400 * DAY, -DAY])
def test_a_clock_that_is_wrong_for_a_moment_loses_nothing_and_stops_nothing(shop, step):
    worker = shop.worker()
    shop.run(worker)
    serve(worker, [1])
    worker.flush()
    shop.now += step
    serve(worker, [2])
    worker.flush()
    shop.run(worker, 2)
    shop.now -= step
    assert 1 in shop.counted("impressions", MINUTE)
    serve(worker, [3])
    worker.flush()
    shop.run(worker, 1)
    assert counts.PENDING not in {row.span for row in shop.rows()}
    shop.run(worker)
    assert shop.counted("impressions", MINUTE) == {}
    assert shop.counted("impressions", 3 * DAY) == {1: 1, 2: 1, 3: 1}


def test_combinations_of_labels_are_capped(shop):
    worker = shop.worker()
    for tag in range(40):
        for step in range(21):
            serve(worker, [1], step / 20, tag=f"t{tag}")
    worker.flush()
    assert len(shop.rows()) == MAX_COMBINATIONS + 21
    assert shop.counted("impressions") == {1: 40 * 21}


def test_only_the_first_like_of_a_listed_item_wins(shop):
    worker = shop.worker()
    first, second = serve(worker, [1, 2]), serve(worker, [1, 2])
    shop.click(Click(first, 1), Click(first, 1, "purchase"), Click(first, 3), Click("made-up", 2))
    shop.click(Click(first, 1), Click(second, 1), Click(first, 2))
    assert shop.counted("wins") == {1: 2, 2: 1}


def test_the_live_rule_says_what_a_like_is(shop):
    list_id = serve(shop.worker(), range(8))
    not_likes = [{"type": "impression"}, {"type": "return"}, {"rating": 3}, {"quantity": -1}]
    likes = [{"type": "wish"}, {"rating": 4}, {"rating": 0}, {"quantity": 2}]
    clicks = [Click(list_id, key, **fields) for key, fields in enumerate(not_likes + likes)]
    shop.click(*clicks, rule=LikeRule(min_rating=4))
    assert set(shop.counted("wins")) == {4, 5, 6, 7}
    shop.click(Click(list_id, 0, "view"))
    assert 0 in shop.counted("wins")


def test_a_late_click_counts_where_its_list_does(shop):
    worker = shop.worker()
    list_id = serve(worker, [1, 2], tag="mail")
    worker.flush()
    worker.tidy()
    shop.now += 2 * DAY
    shop.click(Click(list_id, 1))
    worker.tidy()
    shop.click(Click(list_id, 1))
    assert shop.counted("wins", DAY) == {}
    assert shop.counted("wins", 3 * DAY, tag="mail") == shop.counted("wins", 30 * DAY) == {1: 1}
    shop.now += 6 * DAY
    shop.click(Click(list_id, 2))
    assert shop.counted("wins", 30 * DAY) == {1: 1}
