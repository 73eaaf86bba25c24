import statistics

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairtail.data.catalogue import Item
from fairtail.errors import BadInput
from fairtail.files import catalogue_from_frame, read_catalogue


def test_a_shops_columns(saved):
    text = """SKU;Product Name;Category;Price (EUR);Stock
b;Mug;Kitchen| Gifts;1.234,50 €;3
a;;"[""x|y""]";-2;out of stock
c;Pot;;;
Total;;;1.232,50;3
"""
    assert list(read_catalogue(saved(text)).items()) == [
        ("a", Item(None, ("x|y",), -2, False)),
        ("b", Item("Mug", ("Kitchen", "Gifts"), 1234.5, True)),
        ("c", Item("Pot")),
    ]


def test_movielens_layout_needs_no_header(saved):
    path = saved('1::"Misérables", Les::Drama|War\n2::Heat::Action\n'.encode("latin-1"))
    assert read_catalogue(path)["1"] == Item('"Misérables", Les', ("Drama", "War"))
    with pytest.raises(BadInput, match="--item 1 --title 2 --value 3"):
        read_catalogue(saved("1,Mug,2.5\n2,Pot,3\n"))


def test_one_column_of_ids(saved):
    assert list(read_catalogue(saved("item id\nred mug\npot\n"))) == ["pot", "red mug"]


def test_repeated_ids_merge(saved):
    text = "item,title,price\na,Mug,2\na,Mug,3\na,,9\na,damaged,0\n"
    assert read_catalogue(saved(text)) == {"a": Item("Mug", value=3)}


@settings(max_examples=15)
@given(st.lists(st.lists(st.integers(-2, 4), min_size=1, max_size=7), min_size=3, max_size=9))
def test_the_value_is_the_median_of_the_positive_ones(prices):
    rows = [{"item": item, "price": price} for item, some in enumerate(prices) for price in some]
    values = [item.value for item in catalogue_from_frame(pa.Table.from_pylist(rows)).values()]
    assert values == [statistics.median([p for p in some if p > 0] or some) for some in prices]


def test_a_frame_may_hold_lists_of_categories():
    frame = pa.table({"item_id": [1, 2], "genres": [["a", "b"], None], "available": [False, None]})
    assert catalogue_from_frame(frame) == {"1": Item(None, ("a", "b"), None, False), "2": Item()}
