from contextlib import closing

import pytest

from fairtail.data.events import NO_TIME
from fairtail_service.storage.database import Database
from fairtail_service.storage.exports import export_events, export_items
from tests.support.stored import Store


@pytest.mark.parametrize("extension", ["csv", "parquet"])
def test_an_export_imported_into_an_empty_home_is_the_same_data(extension, store, saved, tmp_path):
    store.post(
        ("=cmd()", "1.0", 1_700_000_000_123, "=x", 1.234, -2.0, "-7", 0.125, "=#1"),
        ("007", "'=a", NO_TIME, "", None, 1e21, "1.0"),
        (" a\r\nb ", "NA", 5, "view", 0.1 + 0.2),
        ("Amélie", "1.0", -86_400_001),
    )
    store.put(
        {"item_id": "1.0", "title": '=A1&"x"', "categories": ("a|b", "c"), "value": 1.234},
        {"item_id": "'=a", "title": "'Til", "categories": ("-a", "b"), "available": True},
        {"item_id": "z", "title": "2.0", "categories": ("[1]",), "available": False},
        {"item_id": "NULL", "categories": ("a > b", "c, d"), "attributes": {"size": '=4"'}},
    )
    events, items = tmp_path / f"events.{extension}", tmp_path / f"items.{extension}"
    assert (store.read(export_events, events), store.read(export_items, items)) == (4, 5)

    with closing(Database(f"sqlite:///{tmp_path / 'copy.db'}")) as database:
        database.migrate()
        copy = Store(database, saved)
        copy.import_events(events)
        copy.import_items(items)
        assert (copy.events(), copy.catalogue()) == (store.events(), store.catalogue())
    assert store.import_events(events).added == 0


def test_an_empty_home_exports_a_header(store, tmp_path):
    assert store.read(export_items, tmp_path / "items.csv") == 0
    assert (
        tmp_path / "items.csv"
    ).read_text() == "item_id,title,categories,value,available,attributes\n"
