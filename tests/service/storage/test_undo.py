import itertools

import pytest

from fairtail.data.catalogue import Item
from fairtail.errors import NotFound
from fairtail_service.errors import Conflict
from fairtail_service.storage import item_import


def file_of(pairs):
    return "user,item,time\n" + "".join(f"{user},{item},1\n" for user, item in pairs)


def test_undo_takes_phantom_users_and_items_along(store):
    store.post(("a", "x", 5))
    store.put({"item_id": "listed"})
    store.import_events(file_of(["ay", "bx", "bz"]))
    assert store.undo()[1:] == (3, 1, 2)
    assert (store.pairs(), list(store.users())) == (["ax"], ["a"])
    assert list(store.catalogue()) == ["x", "listed"]


def test_what_another_import_holds_stays_in_whatever_order_they_are_undone(store):
    files = [["ax", "ay", "bx"], ["ax", "bx", "cx"], ["ax", "ay", "dz"]]
    for order in itertools.permutations(range(3)):
        entries = [store.import_events(file_of(pairs)) for pairs in files]
        for step, at in enumerate(order, 1):
            store.undo(entries[at])
            assert store.pairs() == sorted({pair for left in order[step:] for pair in files[left]})


def test_what_also_came_live_stays(store):
    store.post(("a", "x", 1000))
    store.import_events(file_of(["ax", "ay", "az"]))
    assert store.post(("a", "y", 1000)).new == [False]
    store.undo()
    assert store.pairs() == ["ax", "ay"]


def test_undo_does_not_leave_wrong_fields_under_a_later_imports_ids(store):
    text = "user,item,time,event_id\na,x,2024-01-01 12:00,e1\n"
    wrong, right = store.import_events(text), store.import_events(text, timezone="Asia/Tokyo")
    with pytest.raises(Conflict, match="Undo 2, then 1"):
        store.undo(wrong)
    store.undo(right)
    store.undo(wrong)
    assert store.events() == []


def test_there_must_be_something_to_undo(store):
    with pytest.raises(NotFound, match="no import to undo"):
        store.undo()
    entry = store.import_events(file_of(["ax"]))
    store.undo(entry)
    with pytest.raises(Conflict, match="already"):
        store.undo(entry)


def test_undoing_items_restores_all_that_nobody_has_said_since(store):
    store.import_items("item,title,price\na,Mug,1\nb,Pot,1\nc,Pan,1\ngone,Jug,1\n")
    wrong = store.import_items("item,title,price\na,?,9\nb,?,9\nc,?,9\nphantom,?,9\n", sync=True)
    store.import_items("item,price\nb,9\n")
    store.put({"item_id": "c", "title": "?"})
    assert store.catalogue()["gone"].available is False
    store.undo(wrong)
    assert store.catalogue() == {
        "a": Item("Mug", value=1),
        "b": Item("Pot", value=9),
        "c": Item("?", value=1),
        "gone": Item("Jug", value=1),
    }


def test_old_item_imports_become_final_and_keep_their_effect(store, monkeypatch):
    monkeypatch.setattr(item_import, "UNDOABLE", 1)
    store.put({"item_id": "a", "title": "Cup", "value": 1})
    old = store.import_items("item,title\na,Mug\nb,Pot\n")
    store.undo(store.import_items("item,title\na,?\nb,?\n"))
    assert store.catalogue() == {"a": Item("Mug", value=1), "b": Item("Pot")}
    with pytest.raises(Conflict, match="Only the latest"):
        store.undo(old)
