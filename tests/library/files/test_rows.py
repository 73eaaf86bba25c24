"""Which rows are taken, and the account of the others."""

import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairtail.errors import BadInput
from fairtail.files import read_events
from fairtail.files.delimited import delimited_table
from fairtail.files.text import TextFile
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
        'a,"open,1,',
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
        "has a quote that is never closed": [10],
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
    ids = ["'Til", "007", "07.0", "7", "7.5", "NA", "a/b", "null"]
    cells = ['"quoted "', "padded ", "7.0", *reversed(ids)]
    events = read_events(saved("user,item\n" + "".join(f"u,{cell}\n" for cell in cells)))
    assert events.item_ids == [*ids, "padded", "quoted "]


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


@given(
    rows=st.lists(st.tuples(*[st.text('ab,;" \n', max_size=4)] * 2), max_size=30),
    piece=st.integers(10, 60),
)
def test_rows_and_lines_do_not_depend_on_where_a_piece_ends(rows, piece, tmp_path_factory):
    class InSmallPieces(TextFile):
        def pieces(self, size=piece):
            return super().pieces(size)

    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_ALL, lineterminator="\n")
    expected = []
    for row in [("user", "item"), *rows]:
        expected.append((text.getvalue().count("\n") + 1, *row))
        writer.writerow(row)
    path = tmp_path_factory.getbasetemp() / "pieces.csv"
    path.write_text(text.getvalue())

    table = delimited_table(InSmallPieces(path, "utf-8"), {"user", "item"}.__contains__)
    found = [
        row
        for block in table.blocks([0, 1])
        for row in zip(block.lines, *(c.to_pylist() for c in block.cells.values()), strict=True)
    ]
    assert found == expected[1:]
