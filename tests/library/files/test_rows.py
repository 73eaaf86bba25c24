"""Which rows are taken, and the account of the others."""

import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairtail.errors import BadInput
from fairtail.files import read_events
from tests.support.tables import read, skipped_lines


def test_each_skipped_row_has_a_reason_and_a_line(saved):
    lines = [
        "user,item,rating,time",
        'a,"two\nlines",1,',
        "",
        ",x,1,",
        "a,x,good,",
        "a,x,1,soon",
        "a,x",
        "a,x,1,,more",
        'a,"half" quoted,1,',
        "a,1.23457E+11,1,",
        "a,x\0y,1,",
        f"a,{'x' * 257},1,",
        *(f"b,{item},1," for item in [*range(12), 0]),
    ]
    rows, summary = read(saved("\n".join(lines)))
    assert skipped_lines(summary) == {
        "user is empty": [5],
        "rating is not a number": [6],
        "time is not a date that we can read without --date-format": [7],
        "does not have 4 cells": [8, 9],
        "has a stray quote": [10],
        "item is a long number that was rounded; save that column as text": [11],
        "item holds a NUL or a broken character": [12],
        "item is longer than 256 characters": [13],
        "repeats an earlier row": [26],
    }
    assert (summary.rows, summary.taken, len(rows)) == (23, 13, 13)
    assert "1  rating is not a number (line 6; such as 'good')" in str(summary)


def test_a_mostly_unusable_file_is_refused(saved):
    with pytest.raises(BadInput, match=r"(?s)Most rows.*user is empty \(lines 3, 4\)"):
        read_events(saved("user,item\na,x\n,y\n,z\n"))


def test_ids_are_opaque_and_sorted(saved):
    ids = ["'Til", "007", "07.0", "7", "7.5", "NA", "Nan", "a/b"]
    cells = ['"quoted "', "padded ", "7.0", *reversed(ids)]
    events = read_events(saved("user,item\n" + "".join(f"u,{cell}\n" for cell in cells)))
    assert events.item_ids == [*ids, "padded", "quoted "]


@pytest.mark.parametrize("junk", ["NULL", "\\N", "(not set)", " undefined ", '"="""""'])
def test_a_placeholder_is_no_id(junk, saved):
    rows, summary = read(saved(f'user,item\n{junk},x\na,{junk}\nNA,0\n0,"=""007"""\n'))
    assert [row[:2] for row in rows] == [("NA", "0"), ("0", "007")]
    assert skipped_lines(summary) == {"user is empty": [2], "item is empty": [3]}


def test_an_event_is_its_id_or_else_its_fields(saved):
    rows, summary = read(saved("user,item,event_id\na,x,\na,x,1\na,x,2\na,y,2\na,z,\n"))
    assert [row[1] for row in rows] == ["x", "x", "z"]
    assert skipped_lines(summary) == {
        "repeats a row that has an event_id": [2],
        "has the event_id of an earlier row": [5],
    }


def test_an_order_number_is_refused_as_an_event_id(saved):
    path = saved("user,item,order\n" + "".join(f"a,{item},{item // 3}\n" for item in range(9)))
    assert len(read_events(path)) == 9
    with pytest.raises(BadInput, match="it may number orders"):
        read_events(path, event_id="order")


@pytest.mark.parametrize("below", ["b,y\n", 'b,"y"\n', "b,y\n" * 2_000_000], ids=len)
def test_a_quote_that_would_swallow_rows_is_refused(below, saved):
    with pytest.raises(BadInput, match=r"Line 4 .* quote that is never closed"):
        read_events(saved('user,item\na,x\n\na,"open\n' + below))


@settings(max_examples=40)
@given(
    st.lists(st.lists(st.text('ab,;" \n', max_size=4), max_size=3), max_size=12),
    st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_lines_count_blank_ones_and_those_inside_cells(tmp_path_factory, rows, line_end):
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_ALL, lineterminator=line_end)
    writer.writerows([("user", "item"), *(("a", n) for n in range(20)), *rows])
    line = len(text.getvalue().splitlines()) + 1
    writer.writerow(["a", "1E+20"])
    path = tmp_path_factory.getbasetemp() / "lines.csv"
    path.write_bytes(text.getvalue().encode())
    rounded = "item is a long number that was rounded; save that column as text"
    assert skipped_lines(read(path)[1])[rounded] == [line]
