"""One small table, saved in the ways that people save it."""

import gzip
import io
import json
import zipfile
from datetime import datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from fairtail.errors import BadInput
from fairtail.files import events_from_frame, read_events
from tests.support.tables import event_rows, ms, read

CSV = """user_id,item_id,timestamp,type,rating,quantity
17850,Amélie,2024-03-14 10:20:30,view,4.5,1
12,007,2024-03-02 11:00:00,Purchase,,1200
12,NA,,cart,2,-1
"""
EUROPEAN = """User ID;Item ID;Timestamp;Type;Rating;Quantity
17850,0;Amélie;14.03.2024 10:20:30;view;4,5;1
12;007;02.03.2024 11:00;Purchase;;1.200
12;NA;;cart;2;-1
"""
AMERICAN = """userId,itemId,date,type,rating,qty
17850.0,Amélie,3/14/2024 10:20:30 AM,view,4.50,1
12,007,3/2/2024 11:00 AM,Purchase,n/a,"1,200"
12,NA,,cart,2,(1)
"""
EXPECTED = [
    ("17850", "Amélie", ms("2024-03-14T10:20:30"), "view", 4.5, 1),
    ("12", "007", ms("2024-03-02T11:00"), "purchase", None, 1200),
    ("12", "NA", None, "cart", 2, -1),
]
TYPED = {
    "user_id": [17850.0, 12.0, 12.0],
    "item_id": ["Amélie", "007", "NA"],
    "timestamp": [*map(datetime.fromisoformat, ["2024-03-14 10:20:30", "2024-03-02 11:00"]), None],
    "type": ["view", "Purchase", "cart"],
    "rating": [4.5, None, 2],
    "quantity": [1, 1200, -1],
}
TYPED_ROWS = list(zip(*TYPED.values(), strict=True))

RECORDS = [{k: v for k, v in zip(TYPED, row, strict=True) if v} for row in TYPED_ROWS]


def zipped(**members):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as writing:
        for name, content in members.items():
            writing.writestr(name, content)
    return archive.getvalue()


SAVINGS = {
    "plain": CSV,
    "Excel's UTF-8": CSV.replace("\n", "\r\n").encode("utf-8-sig"),
    "Excel's Unicode text": CSV.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "Windows": CSV.replace("\n", "\r\n").encode("cp1252"),
    "mixed line ends": CSV.replace("\n", "\r\n").replace("\r", "", 2),
    "old Mac": CSV.replace("\n", "\r"),
    "European": EUROPEAN.encode("cp1252"),
    "American": AMERICAN,
    "sep line": "sep=;\n" + EUROPEAN,
    "double colons": CSV.replace(",", "::"),
    "bars": CSV.replace(",", "|"),
    "padded": CSV.replace(",", " , "),
    "quoted after spaces": CSV.replace(",Amélie", ', "Amélie"'),
    "quoted after many spaces": CSV.replace(",Amélie", ',   "Amélie"'),
    "title rows": "Sales for March\nExported,2024-04-01\n\n" + CSV,
    "padded title rows": "Sales;;;;;\n;;;;;\n" + EUROPEAN,
    "blank rows": CSV.replace("\n12", "\n\n  \n,,,,,\n12") + ",,,,,\n\n",
    "totals": CSV + "Total,7,,,6.5,1200\n",
    "joined files": CSV + CSV,
    "closing separators": CSV.replace("\n", ",\n"),
    "no last line end": CSV.strip(),
    "gzip": gzip.compress(CSV.encode()),
    "zip": zipped(**{"sales/": "", "sales/a.csv": CSV, "__MACOSX/._a.csv": "?", "README": "Hi"}),
    "JSON Lines": "\n".join(json.dumps(record, default=str) for record in RECORDS),
    "JSON list": json.dumps(RECORDS, default=str),
    "indented JSON list": json.dumps(RECORDS, default=str, indent=2),
    "JSON list in an object": json.dumps({"events": RECORDS}, default=str, indent=2),
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_text_files(saving, saved):
    assert read(saved(SAVINGS[saving]))[0] == EXPECTED


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yy hh:mm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for at, row in enumerate(rows):
                sheet.write_row(at, 0, row)
    return path


def test_a_workbook_with_notes_a_title_and_a_bad_row(tmp_path):
    table = [[], ["March"], TYPED, *TYPED_ROWS, [None, "x"]]
    rows, summary = read(workbook(tmp_path / "a.xlsx", notes=[["Read me"]], sales=table, empty=[]))
    assert rows == EXPECTED
    assert summary.skipped["user is empty"].lines == [7]


def test_a_workbook_with_two_tables_needs_a_choice(tmp_path):
    path = workbook(tmp_path / "a.xlsx", old=[TYPED, TYPED_ROWS[0]], new=[TYPED, *TYPED_ROWS])
    with pytest.raises(BadInput, match=r"--sheet .* 'old', 'new'"):
        read_events(path)
    assert read(path, sheet="new")[0] == EXPECTED


def test_a_stray_cell_far_from_the_table_is_named(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row("A1", ["user", "item"])
        sheet.write("XFD1048576", "x")
    with pytest.raises(BadInput, match="column XFD and row 1,048,576"):
        read_events(tmp_path / "a.xlsx")


def test_a_workbooks_day_and_time_of_day_make_one_time(tmp_path):
    day = datetime.fromisoformat("2024-03-14 09:05")
    table = [["user", "item", "Date", "Time"], ["a", "x", day.date(), day.time()]]
    assert read(workbook(tmp_path / "a.xlsx", sales=table))[0][0][2] == ms("2024-03-14T09:05")


def test_a_zip_may_hold_any_kind_of_table(saved, tmp_path):
    pq.write_table(pa.table(TYPED), tmp_path / "a.parquet")
    book = workbook(tmp_path / "a.xlsx", sales=[TYPED, *TYPED_ROWS])
    path = saved(zipped(book=book.read_bytes(), columns=(tmp_path / "a.parquet").read_bytes()))
    assert read(path, sheet="book")[0] == read(path, sheet="columns")[0] == EXPECTED


def test_a_json_list_on_one_line_may_be_long(saved):
    records = [{"user": n, "item": "x" * 200} for n in range(25_000)]
    assert len(read_events(saved(json.dumps(records)))) == 25_000


def test_json_lines_need_not_fit_in_memory(saved):
    line = '{"user": %d, "item": 1, "type": "view", "page": {"a": 1, "b": "x", "c": null}}\n'
    assert len(read_events(saved("".join(line % n for n in range(400_000))))) == 400_000


def test_an_empty_list_may_stand_for_an_empty_object(saved):
    text = '{"user": 1, "properties": []}\n{"user": 2, "properties": {"sku": 3}}\n'
    assert read_events(saved(text)).item_ids == ["3"]


def test_a_broken_line_of_json_costs_only_itself(saved):
    rows, summary = read(saved('{"user":1,"item":2}\n\n{"user":\n[3]\n{"item":4,"user":5}\n'))
    assert [row[:2] for row in rows] == [("1", "2"), ("5", "4")]
    assert summary.skipped["is not a JSON object"].lines == [3, 4]


def test_nested_json_by_a_dotted_flag(saved):
    path = saved('{"who": {"a/b": 1, "it\'s": {"ref": "mug"}}}\n')
    assert read(path, user="who.a/b", item="who.it's.ref")[0][0][:2] == ("1", "mug")


def test_parquet(tmp_path):
    for extra in [[1]] * 3, [{"a": 1}] * 3:
        pq.write_table(pa.table(TYPED | {"extra": extra}), tmp_path / "a[1].bin")
        assert read(tmp_path / "a[1].bin")[0] == EXPECTED


def test_parquet_that_is_damaged_in_the_middle(tmp_path):
    path = tmp_path / "a.parquet"
    pq.write_table(pa.table({"user": range(50_000), "item": range(50_000)}), path, 10_000)
    sound = path.read_bytes()
    path.write_bytes(sound[:200_000] + b"\xff" * 100_000 + sound[300_000:])
    with pytest.raises(BadInput, match="damaged"):
        read_events(path)


def test_columns_lined_up_with_spaces(saved):
    assert [row[:2] for row in read(saved(" 1   20\n10    2\n"))[0]] == [("1", "20"), ("10", "2")]


def test_a_quote_is_text_in_a_file_of_tabs_that_quotes_no_cell(saved):
    assert read_events(saved('user\titem\na\t"Big" mug\nb\t"pot\n')).item_ids == [
        '"Big" mug',
        '"pot',
    ]
    assert read_events(saved('user\titem\na\t"mug"\n')).item_ids == ["mug"]


def test_frames():
    import pandas as pd
    import polars as pl

    for frame in (
        pa.table(TYPED),
        pd.DataFrame(TYPED).astype({"type": "category", "rating": "float16"}).assign(x=b"\xff"),
        pl.DataFrame(TYPED, strict=False).cast({"type": pl.Categorical}),
    ):
        assert event_rows(events_from_frame(frame)) == EXPECTED


@pytest.mark.parametrize(
    ("cell", "expected"),
    [(123456789012345.0, "123456789012345"), (2**63 - 1, str(2**63 - 1)), (Decimal("70.00"), "70")],
)
def test_a_numeric_cell_means_its_digits(cell, expected):
    assert events_from_frame(pa.table({"user": [cell], "item": [1]})).user_ids == [expected]


def test_an_accent_far_down_a_file_decides_its_encoding(saved):
    text = "user,item\n" + "someone,something\n" * 10_000 + "a,Amélie\n"
    assert read_events(saved(text.encode("latin-1"))).item_ids == ["Amélie", "something"]


def test_another_alphabet_needs_its_encoding(saved):
    path = saved("user,item\na,Чайник\n".encode("cp1251"))
    with pytest.raises(BadInput, match="--encoding"):
        read_events(path)
    assert read_events(path, encoding="cp1251").item_ids == ["Чайник"]


def test_a_name_is_not_a_pattern(saved):
    saved("user,item\nother,file\n", "a1.csv")
    assert read(saved(CSV, "a[1]*'.csv"))[0] == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"\n \n", "is empty"),
        (b"user,item\n", "no rows"),
        (b"name,age\nann,3\n", "no user or item column .* 1='name', 2='age'"),
        (gzip.compress(CSV.encode() * 99)[:-20], "cut short"),
        (b"PAR1\x15\x04 and no more", "cut short"),
        (b"PK\x03\x04 and no more", "cut short"),
        (b'[\n{"user": 1,\n"item": 2}, {"user"', "cannot be read as JSON"),
        (b'<?xml version="1.0"?>\n<rss>\n<id>7</id>\n</rss>', "is XML"),
        (b"<products>\n<product id='7'/>\n</products>", "is XML"),
        ("user,item\n" + "a,b\n" * 300 + 'a,"b",c\n' * 600_000, "Too many rows"),
        (b"[]", "holds no JSON objects"),
        (b'{"user":' * 3000 + b"1" + b"}" * 3000, "nested"),
        (zipped(a=CSV, b=CSV), "--sheet which file .* 'a', 'b'"),
        (gzip.compress(b"\xe9" * 2**20), "--encoding"),
        (gzip.compress("é".encode() * 2**24), "no table"),
        (bytes(range(256)) * 9, "--encoding"),
        (CSV.encode("utf-16-le"), "--encoding utf-16-le"),
        (b"a" * 5_000_000, "no table"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_an_unreadable_file_gets_a_reason(content, message, saved):
    with pytest.raises(BadInput, match=message):
        read_events(saved(content))


def test_what_is_not_a_file(tmp_path):
    with pytest.raises(BadInput, match="There is no file"):
        read_events(tmp_path / "gone.csv")
    with pytest.raises(BadInput, match="is a folder"):
        read_events(tmp_path)
