import psycopg
import pytest

from fairtail.files.event_file import open_events
from fairtail_service.errors import Busy, OutOfSpace
from fairtail_service.storage import changes
from fairtail_service.storage.event_import import import_events
from fairtail_service.storage.import_keys import release_abandoned_keys
from fairtail_service.storage.imports import list_imports
from tests.support.service import eventually, run_cli

JANUARY = "user,item,time,rating\na,x,1,0.1\na,y,,\nb,x,2,4\n"
LARGE = "user,item\n" + "".join(f"u{n % 99},i{n}\n" for n in range(20_000))


def test_importing_again_or_a_longer_export_adds_only_what_is_new(store):
    assert store.import_events(JANUARY).added == 3
    revision = store.read(changes.latest_revision)
    assert store.import_events(JANUARY).added == 0
    assert store.read(changes.latest_revision) == revision
    longer = store.import_events(JANUARY + "a,x,3,0.1\nc,z,3,\n")
    assert (longer.rows, longer.added) == (5, 2)
    assert store.pairs() == ["ax", "ax", "ay", "bx", "cz"]


def test_a_live_event_found_again_counts_once_whichever_side_has_the_id(store):
    store.post(
        ("a", "same-id", 1234, "", None, None, "e1"),
        ("a", "id-only-live", 2000, "", None, None, "e2"),
        ("a", "id-only-in-file", 3000),
        ("a", "no-id", 4000),
    )
    before = store.events()
    nightly = "a,same-id,1,e1\na,id-only-live,2,\na,id-only-in-file,3,e3\na,no-id,4,\n"
    assert store.import_events("user,item,time,event_id\n" + nightly).added == 0
    assert store.events() == before


def test_a_stored_id_under_another_user_adds_nothing(store):
    store.post(("a", "x", 1, "", None, None, "e1"))
    assert store.import_events("user,item,event_id\nb,y,e1\n").added == 0
    assert store.pairs() == ["ax"]


def test_an_interrupted_import_leaves_nothing(store, saved):
    def interrupt(_):
        raise KeyboardInterrupt

    with open_events(saved(JANUARY), {}) as rows, pytest.raises(KeyboardInterrupt):
        store.write(import_events, rows, interrupt)
    release_abandoned_keys(store.database)
    assert not (store.events() or store.users() or store.catalogue() or store.read(list_imports))


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_a_full_database_gives_a_clear_error_and_leaves_nothing(store):
    store.import_events(JANUARY)
    store.write(lambda connection: connection.exec_driver_sql("PRAGMA max_page_count = 250").all())
    with pytest.raises(OutOfSpace, match="disk is full"):
        store.import_events(LARGE)
    assert (store.pairs(), list(store.catalogue())) == (["ax", "ay", "bx"], ["x", "y"])


def test_during_an_import_reads_go_on_and_only_sqlite_turns_writes_away(store, saved):
    def meanwhile(_):
        assert "bx" not in store.pairs()
        if store.database.is_sqlite:
            with pytest.raises(Busy):
                store.post(("a", "x", 9))
        else:
            assert store.post(("a", "x", 9), ("c", "w", 9)).new == [True, True]

    store.post(("a", "x", 8), ("b", "y", 8))
    with open_events(saved(JANUARY), {}) as rows:
        assert store.write(import_events, rows, meanwhile).added == 3


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_events_that_a_running_import_also_holds_are_stored_once_without_waiting(store, saved):
    rows = ["a,x,1,", "new,fresh,2,", "a,x,3,e3", "a,x,4,e4", "a,x,5,", "a,only-in-file,6,"]
    posted = [
        ("a", "x", 1000),
        ("new", "fresh", 2000),
        ("a", "x", 3000, "", None, None, "e3"),
        ("a", "x", 4001, "", None, None, "e4"),
        ("a", "x", 5000, "", None, None, "id-only-live"),
        ("unrelated", "fresh", 7000),
    ]

    def meanwhile(done):
        release_abandoned_keys(store.database)  # As any other command would.
        if done == 1:
            assert all(store.post(*posted).new)

    with open_events(saved("\n".join(["user,item,time,event_id", *rows, ""])), {}) as file:
        assert store.write(import_events, file, meanwhile).added == 1
    assert [event.time for event in store.events()] == [6000, 1000, 3000, 4001, 5000, 2000, 7000]
    store.undo()
    assert len(store.events()) == len(posted)


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_a_killed_import_leaves_nothing_for_the_next_command(
    store, database_url, saved, start_command, tmp_path
):
    place = {"home": tmp_path, "FAIRTAIL_DATABASE_URL": database_url}
    with psycopg.connect(database_url) as blocker:
        blocker.execute("LOCK TABLE imports IN SHARE MODE")  # Its last step waits here.
        importing = start_command("import", "events", saved(JANUARY), **place)
        eventually(store.catalogue, 120)
        importing.kill()
    run_cli("import", "list", **place).check_returncode()
    assert not (store.events() or store.users() or store.catalogue())


def test_a_price_is_kept_but_never_decides_whether_a_row_is_stored(store):
    text = "user,item,date,paid\n" + "".join(
        f"ann,{item},2024-03-14,{paid}\n"
        for item, paid in [("a", "£2.50"), ("a", "3"), ("b", "free"), ("c", "-1"), ("d", "")]
    )
    assert store.import_events(text, price="paid").added == 4
    assert [event.price for event in store.events()] == [2.5, None, None, None]
    assert store.import_events(text).added == 0
