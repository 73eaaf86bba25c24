import gzip
import os
import subprocess

import pytest
from typer.testing import CliRunner

from fairtail.errors import BadInput
from fairtail.files import read_catalogue
from fairtail_service.cli import app
from tests.support.service import FAIRTAIL, eventually, run_cli

ORDERS = """InvoiceNo,StockCode,Description,InvoiceDate,UnitPrice,CustomerID
1,MUG,Red mug,2024-03-14 10:20,2.5,17850.0
1,POST,Postage,2024-03-14 10:20,18,17850.0
2,MUG,Red mug,2024-03-15 09:00,2.5,
"""


@pytest.fixture
def home(tmp_path):
    return tmp_path / "home"


@pytest.fixture
def fairtail(home):
    def run(*arguments, input=None):
        variables = {"FAIRTAIL_HOME": str(home)}
        runner = CliRunner(env=variables)
        return runner.invoke(app, list(map(str, arguments)), input, catch_exceptions=False).stdout

    return run


def test_import_list_export_and_undo(fairtail, saved, tmp_path):
    orders, out = saved(ORDERS, "orders.csv"), tmp_path / "out.csv"
    said = fairtail("import", "events", orders, "--as-type", "purchase", "--timezone", "+01:00")
    assert "user = CustomerID, item = StockCode, time = InvoiceDate" in said
    assert "3 read, 2 taken, 1 skipped" in said
    assert "user is empty (line 4)" in said
    assert "Added 2 events" in said

    said = fairtail("import", "items", orders)
    assert said.index("POST  Postage") < said.index("MUG   Red mug")
    assert fairtail("import", "list").count("done   orders.csv") == 2

    fairtail("export", "events", out)
    assert out.read_text().splitlines()[1] == "17850,MUG,2024-03-14T09:20:00.000Z,purchase,,,,2.5,"
    assert "Removed 2 events, 1 users" in fairtail("import", "undo", 1)
    assert "Wrote 0 events" in fairtail("export", "events", out)


@pytest.mark.parametrize("kind", ["events", "items"])
def test_a_dry_run_shows_rows_and_does_not_even_make_a_home(kind, fairtail, saved, home):
    assert "POST" in fairtail("import", kind, saved(ORDERS), "--dry-run")
    assert not home.exists()


def test_an_import_says_how_each_type_is_read(fairtail, saved):
    events = saved("user,item,type\na,x,Order Refunded\na,y,view\nb,y,view\nc,y,\n")
    for flags in [], ["--dry-run"]:
        said = " ".join(fairtail("import", "events", events, *flags).split())
        assert "view 2 a view" in said
        assert "order refunded 1 a refund" in said
        assert "(none) 1 a plain like" in said


def test_standard_input(fairtail):
    said = fairtail("import", "events", "-", input=gzip.compress(ORDERS.encode()))
    assert "Added 2 events" in said
    assert "standard input" in fairtail("import", "list")


def test_attributes_by_flag_are_exported(fairtail, saved, tmp_path):
    path = saved("sku,Vendor,Size,Colour\na,Acme,L,Red\n")
    fairtail("import", "items", path, "--attribute", "size", "--attribute", "colour")
    fairtail("export", "items", tmp_path / "out.csv")
    expected = {"colour": "Red", "size": "L", "vendor": "Acme"}
    assert read_catalogue(tmp_path / "out.csv")["a"].attributes == expected


def test_sync_does_not_withdraw_the_item_of_a_broken_row(fairtail, saved):
    with pytest.raises(BadInput, match="without --sync"):
        fairtail("import", "items", saved("item,price\na,1\nb,2\nc,3,4\n"), "--sync")


def test_a_bad_file_gets_one_message_and_exit_code_2(saved, home):
    result = run_cli("import", "events", saved("name,age\nann,3\n"), home=home)
    assert result.returncode == 2
    assert result.stderr.count("\n") == 1
    assert "--user COLUMN and --item COLUMN" in result.stderr
    assert not home.exists()


def test_a_killed_import_leaves_nothing(fairtail, saved, home, tmp_path):
    fairtail("import", "list")
    rows = "".join(f"user{n},item{n % 999},{'x' * 200}{n}\n" for n in range(150_000))
    command = [*FAIRTAIL, "import", "events", saved("user,item,event_id\n" + rows)]
    variables = os.environ | {"FAIRTAIL_HOME": str(home), "TMPDIR": str(tmp_path)}
    log = home / "fairtail.db-wal"
    with subprocess.Popen(command, env=variables) as process:
        eventually(lambda: log.exists() and log.stat().st_size > 1e6, 120)
        process.kill()
    assert "Nothing has been imported" in fairtail("import", "list")
    assert "Wrote 0 items" in fairtail("export", "items", tmp_path / "items.csv")
    assert "Wrote 0 events" in fairtail("export", "events", tmp_path / "events.csv")
