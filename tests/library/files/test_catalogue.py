import statistics

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairtail.data.catalogue import Item
from fairtail.errors import BadInput
from fairtail.files import catalogue_from_frame, read_catalogue
from fairtail.files.categories import join_categories, split_categories
from fairtail.files.item_file import open_items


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


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["Clothing, Sale"], ("Clothing", "Sale", "Clothing, Sale")),
        (["Pots, Pans", "a|b"], ("Pots, Pans",)),
        (["Home > Pots"], ("Home", "Pots", "Home > Pots")),
        (["Home>Pots,Sale"], ("Home", "Pots", "Home>Pots", "Sale", "Home>Pots,Sale")),
        (['["Home > Pots", "a, b"]'], ("Home", "Pots", "Home > Pots", "a, b")),
        (["['Drama', 'War']"], ("Drama", "War")),
        ([r"Pots\, Pans"], ("Pots, Pans",)),
        (["Under $1,000"], ("Under $1,000",)),
        (["Age >5"], ("Age >5",)),
        (["Audio/Video"], ("Audio/Video",)),
    ],
)
def test_categories_are_split_and_also_kept_whole(cells, expected):
    frame = pa.table({"item": range(len(cells)), "category": cells})
    assert catalogue_from_frame(frame)["0"].categories == expected


@given(st.lists(st.text("ab>, |['\\", min_size=1).map(str.strip).filter(bool), unique=True))
def test_exported_categories_are_read_back_as_they_were(names):
    if cell := join_categories(tuple(names)):
        assert split_categories(cell, commas=False) == names
        assert "|" in cell or split_categories(cell, commas=True) == names


def test_a_bad_cell_costs_only_itself(saved):
    text = f"sku,name,price,stock,brand\na,Mug,ask us,3,Acme\nb,Pot,2,plenty,{'x' * 300}\n"
    with open_items(saved(text), {}) as rows:
        assert next(rows.batches()) == {
            "a": Item("Mug", available=True, attributes={"brand": "Acme"}),
            "b": Item("Pot", value=2),
        }
        assert not rows.may_lack_items
        assert "1  value is not a number (line 2; such as 'ask us')" in str(rows.summary)
        assert len(rows.summary.bad_cells) == 3


@pytest.mark.parametrize(
    ("column", "cell", "expected"),
    [
        ("status", "Draft", False),
        ("status", "active", True),
        ("status", "refurbished", None),
        ("published", "1999", None),
        ("hidden", "yes", False),
        ("hidden", "0", True),
        ("discontinued", "discontinued", False),
    ],
)
def test_whether_an_item_is_on_offer(column, cell, expected, saved):
    assert read_catalogue(saved(f"sku,{column}\na,{cell}\n"))["a"].available is expected


def test_a_flag_alone_decides_availability(saved):
    path = saved("sku,stock,status\na,3,draft\n")
    assert read_catalogue(path)["a"].available is False
    assert read_catalogue(path, available="stock")["a"].available is True


def test_makers_and_sellers_are_attributes_and_a_flag_adds_others(saved):
    path = saved("sku,Brand,Supplier Name,Colour,Size\na,Acme,Big & Co,Red,\n")
    found = {"brand": "Acme", "supplier": "Big & Co"}
    assert read_catalogue(path)["a"].attributes == found
    asked = read_catalogue(path, attribute=["colour", 5])
    assert asked["a"].attributes == found | {"colour": "Red"}
    assert read_catalogue(path, attribute="none")["a"].attributes == {}
    with pytest.raises(BadInput, match="--attribute weight is not in"):
        read_catalogue(path, attribute="weight")


def test_attributes_in_json_are_taken(saved):
    path = saved('{"id": 1, "attributes": {"Size": 42, "vegan": true}}\n')
    assert read_catalogue(path)["1"].attributes == {"size": "42", "vegan": "true"}
