import csv

import pyarrow as pa
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from fairtail.errors import BadInput, FairtailError
from fairtail.files.writer import write_table
from tests.support.tables import read

SCHEMA = pa.schema({"user_id": pa.string(), "item_id": pa.string()})
AWKWARD = [
    "=1+1",
    "'=1",
    "''-",
    "'a",
    "@a",
    " =a",
    "\ta",
    "1.0",
    "'1.0",
    "1,0",
    "1E+9",
    "a ",
    "Total",
    "NULL",
    "\\N",
    '="7"',
]


@given(st.lists(st.text("'=+-@ \t\r\n\xa0\",;.01Ea", min_size=1).filter(str.strip), min_size=1))
@example(AWKWARD)
def test_any_id_stays_text_and_comes_back(tmp_path_factory, ids):
    ids = list(dict.fromkeys(ids))
    path = tmp_path_factory.getbasetemp() / "ids.csv"
    write_table(path, SCHEMA, [pa.table([ids, ["7"] * len(ids)], schema=SCHEMA)])
    with path.open(newline="", encoding="utf-8") as text:
        assert not any(row[0].lstrip(" ")[0] in "=+-@\t\r" for row in csv.reader(text))
    assert [row[0] for row in read(path)[0]] == ids


@pytest.mark.parametrize("name", ["a.parquet", "a.CSV.gz"])
def test_other_formats_come_back_too(name, tmp_path):
    part = pa.table([AWKWARD, AWKWARD], schema=SCHEMA)
    assert write_table(tmp_path / name, SCHEMA, [part[:3], part[:0], part[3:]]) == len(AWKWARD)
    assert [row[0] for row in read(tmp_path / name)[0]] == AWKWARD


def test_a_failure_leaves_the_old_file_and_no_other(saved, tmp_path):
    def parts():
        yield pa.table([["a"], ["b"]], schema=SCHEMA)
        raise OSError(28, "No space left on device")

    path = saved("old")
    with pytest.raises(FairtailError, match=r"Cannot write .*No space"):
        write_table(path, SCHEMA, parts())
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_an_unknown_extension_is_refused(tmp_path):
    with pytest.raises(BadInput, match=r"\.parquet"):
        write_table(tmp_path / "a.xlsx", SCHEMA, [])
