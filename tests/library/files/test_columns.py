import pytest

from fairtail.errors import BadInput
from fairtail.files import read_events
from tests.support.tables import read


def test_a_shops_columns_are_found_and_others_left_alone(saved):
    header = "id,InvoiceNo,StockCode,category_id,Quantity,InvoiceDate,CustomerID\n"
    rows, summary = read(saved(header + "1,5,a,3,2,2024-01-01,u\n1,5,b,3,2,2024-01-01,u\n"))
    assert len(rows) == 2
    assert summary.columns == {
        "user": "CustomerID",
        "item": "StockCode",
        "time": "InvoiceDate",
        "quantity": "Quantity",
    }
    assert summary.unused == ["id", "InvoiceNo", "category_id"]


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("ann,mug\nbob,pot\n", ("ann", "mug", None, "", None, None)),
        ("A3,B1,5\nA4,B2,4\n", ("A3", "B1", None, "", 5, None)),
        ("1::2::4.5::978300760\n", ("1", "2", 978300760000, "", 4.5, None)),
        ("1 2 3 978300760\n4 5 1 978300761\n", ("1", "2", 978300760000, "", 3, None)),
        ("1;2;4,5\n3;4;2,5\n", ("1", "2", None, "", 4.5, None)),
        ("7,game\n8,book\n", ("7", "game", None, "", None, None)),
    ],
)
def test_the_usual_layout_needs_no_header(text, first, saved):
    assert read(saved(text))[0][0] == first


def test_another_layout_names_the_flags_to_use(saved):
    path = saved('1,"Hit, The: 2",play,273.0,0\n1,Spore,purchase,1.0,0\n')
    with pytest.raises(BadInput, match="--user 1 --item 2 --type 3 --quantity 4"):
        read_events(path)
    rows, _ = read(path, user=1, item="2", type=3, quantity=4)
    assert rows[0] == ("1", "Hit, The: 2", None, "play", None, 273)


def test_a_time_is_not_taken_for_a_rating(saved):
    with pytest.raises(BadInput, match="--user 1 --item 2 --time 3"):
        read_events(saved("1,2,978300760\n"))


@pytest.mark.parametrize("flags", [{"user": "kunde", "item": "Ware"}, {"user": 2, "item": 1}])
def test_flags_choose_among_unknown_names(flags, saved):
    rows, _ = read(saved("Ware,Kunde\nA1,7\nA2,8\n"), as_type="Purchase", **flags)
    assert [row[:4] for row in rows] == [
        ("7", "A1", None, "purchase"),
        ("8", "A2", None, "purchase"),
    ]


def test_a_column_can_be_switched_off(saved):
    assert read(saved("user,item,score\na,b,high\n"), rating="none")[0][0][4] is None


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"time": "when"}, "--time when is not in"),
        ({"time": 3}, "--time 3 is not in"),
        ({"user": 1, "item": 1}, "different columns"),
        ({"timezone": "Mars/Base"}, "--timezone"),
        ({"encoding": "zip"}, "--encoding"),
        ({"decimal": ";"}, "--decimal"),
        ({"users": "a"}, "no option users"),
    ],
)
def test_a_wrong_flag_is_named(flags, message, saved):
    with pytest.raises(BadInput, match=message):
        read_events(saved("user,item\na,b\n"), **flags)
