"""Simulated experiments, with shoppers who differ widely and a look after every round."""

import numpy as np
import pytest

from fairtail_service.bias.statistics import BUCKETS, Ratio, compare, split_is_off

SLOTS = 10


def arm_rounds(rng, shoppers, rounds, lift=1.0):
    """The three figures after each round. Habits last, so a shopper's visits are alike."""
    bucket = rng.integers(BUCKETS, size=shoppers)
    visits, eagerness = rng.lognormal(-1.5, 1, shoppers), rng.beta(0.6, 9.4, shoppers)
    purse, taste = rng.lognormal(3, 1, shoppers), rng.beta(2, 3, shoppers)
    sums, joined = np.zeros((4, BUCKETS)), np.zeros(shoppers, bool)
    for _ in range(rounds):
        shown = SLOTS * rng.poisson(visits)
        clicks = rng.binomial(shown, (lift * eagerness).clip(max=1))
        added = shown, clicks, rng.binomial(shown, taste), purse * rng.binomial(clicks, 0.2)
        sums = sums + [np.bincount(bucket, amounts, BUCKETS) for amounts in added]
        joined |= shown > 0
        users = np.bincount(bucket, joined, BUCKETS)
        yield Ratio(sums[1], sums[0]), Ratio(sums[3], users), Ratio(sums[2], sums[0])


def looks(seed, shoppers, rounds, lift=1.0):
    """After each round, the comparisons of click-through, revenue and the tail's share."""
    rng = np.random.default_rng(seed)
    arms = arm_rounds(rng, shoppers, rounds), arm_rounds(rng, shoppers, rounds, lift)
    return [
        [compare(before, after, tests=3) for before, after in zip(*figures, strict=True)]
        for figures in zip(*arms, strict=True)
    ]


@pytest.mark.parametrize("shoppers", [60, 1000])
def test_identical_arms_get_a_verdict_in_at_most_one_experiment_in_twenty(shoppers):
    runs = [looks(seed, shoppers, rounds=25) for seed in range(200)]
    false = sum(any(each.verdict for look in run for each in look) for run in runs)
    print(f"{false} false of {len(runs)}")
    assert false <= 0.05 * len(runs)


def test_a_real_lift_of_a_fifth_is_found_and_stays_within_its_intervals():
    runs = [[ctr for ctr, *_ in looks(seed, 8000, rounds=15, lift=1.2)] for seed in range(40)]
    found = sum(any(look.verdict == "higher" for look in run) for run in runs)
    covered = sum(all(look.low <= 0.2 <= look.high for look in run) for run in runs)
    print(f"{found} found and {covered} covered of {len(runs)}")
    assert min(found, covered) >= 0.9 * len(runs)
    assert not any(look.verdict == "lower" for run in runs for look in run)


def test_the_traffic_that_is_asked_for_is_what_a_verdict_takes():
    noise = np.random.default_rng(0).normal(0, 8, BUCKETS)
    noise -= noise.mean()

    def with_traffic(multiple):
        arms = (Ratio(mean + noise / np.sqrt(multiple), np.ones(BUCKETS)) for mean in (10, 11))
        return compare(*arms)

    needed = with_traffic(1).traffic_needed
    assert needed > 1
    assert with_traffic(0.95 * (1 + needed)).verdict is None
    assert with_traffic(1 + needed).verdict == "higher"


def test_few_users_and_empty_figures_give_no_verdict_and_no_error():
    everyone, nobody = np.ones(BUCKETS), np.zeros(BUCKETS)
    five = np.where(np.arange(BUCKETS) < 5, 1000.0, 0)
    assert compare(Ratio(five / 100, five), Ratio(five / 2, five)).verdict is None
    assert compare(Ratio(nobody, nobody), Ratio(everyone, everyone)).change is None
    assert compare(Ratio(nobody, everyone), Ratio(nobody, everyone)).verdict is None
    assert compare(Ratio(everyone, everyone), Ratio(everyone, everyone)).verdict is None
    from_nothing = compare(Ratio(nobody, everyone), Ratio(everyone, everyone))
    assert (from_nothing.change, from_nothing.verdict) == (None, "higher")


def test_a_fair_split_raises_no_warning_however_often_it_is_checked():
    def warns(share, seed):
        first = np.random.default_rng(seed).binomial(100, share, 200).cumsum().tolist()
        return any(split_is_off([n, 100 * look - n]) for look, n in enumerate(first, 1))

    assert not any(warns(0.5, seed) for seed in range(100))
    assert all(warns(0.47, seed) for seed in range(20))
