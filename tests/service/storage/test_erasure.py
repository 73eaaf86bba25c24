from fairtail.data.fields import now
from fairtail_service.storage import changes
from fairtail_service.storage.schema import metadata
from tests.support.tables import skipped_lines

ANN = 'ann"é@example.com'
IN_CSV = '"ann""é@example.com"'


def test_no_trace_of_the_id_is_left_and_the_log_stays_whole(store, tmp_path):
    store.import_events(f"user,item\n{IN_CSV},x\n")
    store.post((ANN, "y", 1, "", None, None, "example-1"), ("bob", "y", 1))
    key = store.users()[ANN]
    assert store.erase(ANN).payload == {"user": key}

    assert store.pairs() == ["boby"]
    _, posted, _ = store.read(changes.since, 0)
    assert [event[0] for event in posted.payload["events"]] == [store.users()["bob"]]
    with store.database.read() as connection:
        for table in metadata.tables.values():
            assert "example" not in repr(connection.execute(table.select()).all())
    store.database.close()
    assert not any(b"example" in file.read_bytes() for file in tmp_path.glob("*.db*"))


def test_a_key_is_never_reused(store):
    [key] = store.post((ANN, "x", 1)).user_keys
    store.erase(ANN)
    assert store.post((ANN, "x", None)).user_keys[0] > key


def test_an_import_skips_their_earlier_and_undated_events(store):
    ahead = now() + 3_600_000
    store.post((ANN, "ahead", ahead))
    store.erase(ANN)
    store.erase(ANN)
    store.erase("never-stored")
    rows = [f"{IN_CSV},old,1", f"{IN_CSV},undated,", f"{IN_CSV},ahead,{ahead}", "never-stored,x,1"]
    text = "\n".join(["user,item,time", *rows, ""])

    assert store.import_events(text).added == 0
    assert skipped_lines(store.summary) == {"belongs to a user who was erased": [2, 3, 4, 5]}
    assert store.users() == {}
    store.import_events(text + f"{IN_CSV},later,{ahead + 1}\n")
    assert store.pairs() == [ANN + "later"]
