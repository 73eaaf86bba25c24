from collections import Counter
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairtail.data.catalogue import Item
from fairtail.errors import BadInput
from fairtail.ranking.item_index import ItemIndex
from fairtail.ranking.profile import Person
from fairtail.ranking.ranker import Query, Ranker
from fairtail.ranking.rules import parse_rules
from tests.support.models import person_liking, random_model

ITEMS, NEW = 120, 10
CATALOGUE = {
    f"i{n}": Item(
        title=f"thing {n % 9}",
        categories=(f"c{n % 3}", f"d{n % 4}")[: n % 5],
        value=None if n % 7 == 0 else float(n % 20),
        available=n % 11 != 0,
        attributes={"brand": f"B{n % 5}", "size": f"s{n % 2}"} if n % 6 else {},
    )
    for n in range(ITEMS + NEW)
}
SOME_IDS = st.lists(st.sampled_from([*CATALOGUE, "unknown"]), max_size=12)
RULES = st.fixed_dictionaries(
    {},
    optional={
        "min_value": st.integers(0, 9),
        "max_value": st.integers(9, 20),
        "where": st.lists(st.sampled_from(["brand:b0", "Brand:B1", "size:s1", "category:c1"])),
        "max_per": st.lists(st.sampled_from(["brand:1", "category:3", "size:9"]), unique=True),
        "pin": SOME_IDS,
        "only_liked": st.booleans(),
        "personal": st.booleans(),
    },
)


@cache
def ranker():
    """Half of its slots go to trials, and it has a second stage."""
    made = Ranker(ItemIndex(random_model(ITEMS, timed=True), CATALOGUE))
    new = np.arange(ITEMS, ITEMS + NEW, dtype=np.int32)
    made.start_trials(new, 0.5, [person_liking([n, n + 1]) for n in range(20)])
    return made


def listed(person, query):
    return [ranker().index.item_ids[row] for row in ranker().rank(person, query).rows]


def groups_of(item_id):
    item = CATALOGUE[item_id]
    texts = [*item.attributes.items(), *(("category", name) for name in item.categories)]
    return {(name, text.lower()) for name, text in texts}


def passes(item_id, options, likes):
    item, where = (
        CATALOGUE[item_id],
        {tuple(w.lower().split(":")) for w in options.get("where", ())},
    )
    low, high = options.get("min_value", -np.inf), options.get("max_value", np.inf)
    ranged = options.keys() & {"min_value", "max_value"}
    return (
        item.available
        and (not ranged or (item.value is not None and low <= item.value <= high))
        and {name for name, _ in where & groups_of(item_id)} == {name for name, _ in where}
        and (item_id in likes or not options.get("only_liked"))
    )


@settings(max_examples=300)
@given(RULES, SOME_IDS, SOME_IDS, st.integers(2, 60), st.sampled_from([0, 0.5, 1]))
def test_no_mix_of_rules_lets_an_ineligible_item_through(options, likes, exclude, k, alpha):
    person = person_liking(np.unique(ranker().index.rows_of(likes)))
    query = Query(k, alpha, "value:2,coverage:1", exclude=exclude, rules=parse_rules(**options))
    found = listed(person, query)

    passing = {i for i in CATALOGUE if passes(i, options, likes) and i not in exclude}
    pins = [i for i in dict.fromkeys(options.get("pin", ())) if i in passing][:k]
    keeps_seen = options.get("only_liked") or not options.get("personal", True)
    eligible = passing if keeps_seen else passing - set(likes)
    assert found[: len(pins)] == pins
    assert set(found[len(pins) :]) <= eligible and len(set(found)) == len(found)

    caps = {name: int(n) for name, n in (cap.split(":") for cap in options.get("max_per", ()))}
    taken = Counter()

    def has_room(item_id):
        return all(taken[group] < caps.get(group[0], k) for group in groups_of(item_id))

    for item_id in found:
        assert item_id in pins or has_room(item_id)
        taken.update(groups_of(item_id))
    assert len(found) == k or not any(map(has_room, eligible - set(found)))

    pages = replace(query, k=k // 2), replace(query, k=k - k // 2, offset=k // 2)
    assert listed(person, pages[0]) + listed(person, pages[1]) == found
    batch = ranker().rank_many([person], query).rows[0]
    assert batch[batch >= 0].tolist() == ranker().index.rows_of(found).tolist()


def test_the_impersonal_list_is_a_strangers():
    query = Query(rules=parse_rules(personal=False))
    popular = listed(Person(), Query())
    assert listed(person_liking(ranker().index.rows_of(popular[:3])), query) == popular


def test_a_mix_has_its_parts_in_proportion():
    def weights(text):
        query = Query(alpha=0.8, weights=text)
        return (found := ranker().weights_for(query)).values * found.easing(0.8)

    expected = 0.75 * weights("value") + 0.25 * weights("coverage")
    assert weights("value:3,coverage:1") == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    "text", ["value:0", "value:-1,coverage:2", "value:nan", "value,value", "a:1"]
)
def test_a_bad_mix_is_refused(text):
    with pytest.raises(BadInput, match="weights"):
        ranker().weights_for(Query(weights=text))


@pytest.mark.parametrize(
    "options", [{"where": ["Acme"]}, {"max_per": ["brand:0"]}, {"min_value": 2, "max_value": 1}]
)
def test_a_bad_rule_is_refused(options):
    with pytest.raises(BadInput, match=next(iter(options))):
        parse_rules(**options)
