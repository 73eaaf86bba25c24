import pytest

from fairtail.files.event_file import open_events
from fairtail_service.storage.event_import import import_events
from fairtail_service.storage.first_release import drop_stored_earlier, first_release
from fairtail_service.storage.imports import last_serial
from tests.support.tables import ms


@pytest.fixture
def upgrade(store):
    def mark(connection):
        reach = {"last_serial": last_serial(connection), "time": ms("2024-06-01T00:00")}
        connection.execute(first_release.insert(), reach)

    return lambda: store.write(mark)


@pytest.fixture
def added_by(store, saved):
    def run(text):
        with open_events(saved(text), {}) as rows, store.database.write() as connection:
            drop_stored_earlier(connection, rows)
            return import_events(connection, rows).added

    return run


@pytest.mark.parametrize(
    ("text", "as_first_read"),
    [
        (
            "Name,Email,Financial Status,Created at,Lineitem quantity,Lineitem sku\n"
            "#1,a,paid,2024-01-01,1,x\n#2,b,refunded,2024-01-02,1,x\n",
            "user,item,time\na,x,2024-01-01\nb,x,2024-01-02\n",
        ),
        ("user,item,when\na,x,2024-01-01\nb,x,2024-01-02\n", "user,item\na,x\nb,x\n"),
        (
            "user,item,type,event\na,x,track,view\nb,x,track,buy\n",
            "user,item,type\na,x,track\nb,x,track\n",
        ),
    ],
    ids=["status and quantity", "time", "type"],
)
def test_its_rows_are_stored_again_only_after_an_undo(
    text, as_first_read, store, upgrade, added_by
):
    old = store.import_events(as_first_read)
    upgrade()
    assert added_by(text) == 0
    store.undo(old)
    assert added_by(text) == 2


def test_a_repeat_after_its_last_import_is_new(store, upgrade, added_by):
    store.import_events("user,item\na,x\n")
    upgrade()
    assert added_by("user,item,when\na,x,2024-01-01\na,x,2024-07-01\n") == 1


def test_an_event_stored_since_the_upgrade_hides_no_row(store, upgrade, added_by):
    store.import_events("user,item\nb,y\n")
    upgrade()
    store.import_events("user,item\na,x\n")
    assert added_by("user,item,when\na,x,2024-01-01\n") == 1
