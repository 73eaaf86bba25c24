"""Each public data set against its published counts."""

import pytest

from fairtail.errors import BadInput
from fairtail.files import read_catalogue, read_events

REPEAT, NO_USER = "repeats an earlier row", "user is empty"


@pytest.mark.parametrize(
    ("files", "rows", "users", "items", "skipped"),
    [
        ("ml-1m/ratings.csv.gz", 1_000_209, 6040, 3706, {}),
        ("gowalla/*.csv.gz", 1_027_370, 29_858, 40_981, {}),
        ("epinions/ratings.csv.gz", 922_267, 22_164, 296_277, {REPEAT: 6182}),
        ("amazon-music/ratings.csv.gz", 64_706, 5541, 3568, {}),
        ("ml-latest-small/ratings.csv", 100_836, 610, 9724, {}),
        # 386 of its 4,070 items are only in rows with no customer.
        ("online-retail/*.csv.gz", 541_909, 4372, 3684, {NO_USER: 135_080, REPEAT: 5320}),
    ],
)
def test_events_load_with_no_flags(files, rows, users, items, skipped, real_data):
    summaries = []
    parts = [read_events(path, on_summary=summaries.append) for path in real_data.glob(files)]
    assert sum(summary.rows for summary in summaries) == rows
    assert sum(map(len, parts)) == rows - sum(skipped.values())
    assert {why: s.count for summary in summaries for why, s in summary.skipped.items()} == skipped
    assert len({user for part in parts for user in part.user_ids}) == users
    assert len({item for part in parts for item in part.item_ids}) == items


def test_steam_needs_the_flags_that_the_message_gives(real_data):
    path = real_data / "steam/steam-200k.csv.gz"
    with pytest.raises(BadInput, match="--user 1 --item 2 --type 3 --quantity 4"):
        read_events(path)
    events = read_events(path, user=1, item=2, type=3, quantity=4)
    assert (len(events), len(events.user_ids), len(events.item_ids)) == (199_293, 12_393, 5155)


def test_catalogues_load_with_no_flags(real_data):
    movies = read_catalogue(real_data / "ml-1m/movies.dat")
    assert len(movies) == 3883
    assert "é" in movies["73"].title
    assert len(read_catalogue(real_data / "ml-latest-small/movies.csv")) == 9742
    shop = read_catalogue(real_data / "online-retail/online_retail.csv.gz")
    assert len(shop) == 4070
    assert shop["85123A"].value > 0
