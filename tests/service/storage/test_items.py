from fairtail.data.catalogue import Item
from fairtail_service.storage import changes
from fairtail_service.storage.item_import import UNDOABLE
from fairtail_service.storage.items import item_keys, items_of_change


def test_a_field_left_out_is_kept_and_none_clears_one(store):
    store.import_items("item,title,categories,price\na,Mug,Kitchen,2\nb,Pot,Garden,3\n")
    change = store.put(
        {"item_id": "a", "value": None, "available": False},
        {"item_id": "b", "categories": ()},
        {"item_id": "c"},
        {"item_id": "a", "title": "Cup"},
    )
    expected = {"a": Item("Cup", ("Kitchen",), None, False), "b": Item("Pot", (), 3), "c": Item()}
    assert store.catalogue() == expected
    [logged] = store.read(changes.since, change.revision - 1)
    keys = store.read(item_keys)
    assert list(items_of_change(logged.payload)) == [(keys[n], n, i) for n, i in expected.items()]


def test_an_empty_cell_keeps_what_is_stored(store):
    store.put({"item_id": "a", "title": "Mug", "value": 2})
    entry = store.import_items("item,title,price\na,,0\nb,Pot,\n")
    assert (entry.rows, entry.added) == (2, 1)
    assert store.catalogue() == {"a": Item("Mug", value=0), "b": Item("Pot")}


def test_sync_withdraws_absent_items_until_they_return(store):
    def unavailable():
        return {name for name, item in store.catalogue().items() if item.available is False}

    store.post(("u", "sold", 1))
    store.put({"item_id": "postage", "available": False})
    store.import_items("item\nmug\npostage\n", sync=True)
    assert unavailable() == {"sold", "postage"}
    store.import_items("item\nsold\npostage\n", sync=True)
    assert unavailable() == {"mug", "postage"}
    store.put({"item_id": "mug", "available": True})
    assert unavailable() == {"postage"}


def test_each_attribute_lies_over_earlier_imports_on_its_own(store):
    def attributes():
        return store.catalogue()["a"].attributes

    store.put({"item_id": "a", "attributes": {"size": "L", "brand": "Old"}})
    branded = store.import_items("sku,brand\na,Acme\n")
    store.import_items("sku,brand,vendor\na,,Shop\n")
    assert attributes() == {"size": "L", "brand": "Acme", "vendor": "Shop"}
    store.undo(branded)
    assert attributes() == {"size": "L", "brand": "Old", "vendor": "Shop"}
    for _ in range(UNDOABLE):  # Until the earlier ones are merged into the base layer.
        store.import_items("sku,seller\na,Ann\n")
    assert attributes() == {"size": "L", "brand": "Old", "vendor": "Shop", "seller": "Ann"}
    store.put({"item_id": "a", "attributes": {"size": "S"}})
    assert attributes() == {"size": "S"}
