import pytest

from fairtail.errors import BadInput
from fairtail.files import read_events
from tests.support.tables import ms, read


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
    assert {row[3] for row in rows} == {"purchase"}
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


def test_a_full_id_column_beats_a_half_empty_one(saved):
    rows, _ = read(saved("user_id,client_id,sku,item_code\n7,a,x,1\n,b,,2\n"))
    assert [row[:2] for row in rows] == [("a", "1"), ("b", "2")]


def test_a_visitors_id_fills_the_few_gaps_of_the_users(saved):
    lines = [f"{n or ''},v{n},x\n" for n in range(5)]
    rows, summary = read(saved("userId,anonymousId,sku\n" + "".join(lines)))
    assert [row[0] for row in rows] == ["v0", "1", "2", "3", "4"]
    assert summary.columns["user"] == "userId or anonymousId"


@pytest.mark.parametrize(
    ("guest", "emails", "flags", "users"),
    [
        ("0", 2, {}, 2),
        ("0", 1, {}, 1),
        ("99", 4, {}, 4),
        ("99", 3, {}, 1),
        ("0", 4, {"user": "customer_id"}, 4),
        ("99", 4, {"user": "customer_id"}, 1),
    ],
)
def test_guests_who_share_an_id_are_kept_apart(guest, emails, flags, users, saved):
    lines = [f"{guest},g{n % emails}@example.com,i{n}\n" for n in range(8)]
    text = "customer_id,billing_email,sku\n5,m@example.com,x\n" + "".join(lines)
    rows, _ = read(saved(text), **flags)
    assert rows[0][0] == "5"
    assert len({row[0] for row in rows[1:]}) == users


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["track,tasted", "track,smelled"], ["tasted", "smelled"]),
        (["track,Product Viewed"], ["product viewed"]),
        (["view,a", "view,b"], ["view", "view"]),
        (["click,view", "click,buy"], ["view", "buy"]),
    ],
)
def test_the_type_is_the_column_that_says_what_happened(cells, expected, saved):
    lines = [f"u,{item},{row}\n" for item, row in enumerate(cells)]
    assert [row[3] for row in read(saved("user,item,type,event\n" + "".join(lines)))[0]] == expected


@pytest.mark.parametrize(
    ("header", "first", "second"),
    [
        ("when", "2024-03-14 09:05", "2024-03-14 15:40"),
        ("t", "1710407100", "1710430800"),
        ("Kaufdatum,Uhrzeit", "14.03.2024,09:05", "14.03.2024,15:40"),
        ("Time,Note,Date", "9:05 AM,,3/14/2024", "3:40 PM,,3/14/2024"),
        ("event_date,event_time", "20240314,2024-03-14 09:05", "20240314,2024-03-14 15:40"),
        ("born,seen", "2001-01-01,2024-03-14 09:05", "2001-01-02,2024-03-14 15:40"),
        ("timestamp,logged", ",2024-03-14 09:05", ",2024-03-14 15:40"),
    ],
)
def test_times_are_found_under_any_name_so_repeats_are_kept(header, first, second, saved):
    rows, _ = read(saved(f"user,item,{header}\na,x,{first}\na,x,{second}\n"))
    assert [row[2] for row in rows] == [ms("2024-03-14T09:05"), ms("2024-03-14T15:40")]


@pytest.mark.parametrize(
    ("name", "cell"),
    [("session_id", "1710407100"), ("app", "1.2.24"), ("release_date", "2020-01-01"), ("n", "7")],
)
def test_what_only_looks_like_a_time_is_left_alone(name, cell, saved):
    assert read(saved(f"user,item,{name}\na,x,{cell}\n"))[0][0][2] is None
