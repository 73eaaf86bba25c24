"""Times and numbers."""

from datetime import UTC, datetime

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairtail.errors import BadInput
from fairtail.files.cells import number_reader
from fairtail.files.times import TimeReader
from tests.support.tables import ms, read


@pytest.fixture
def column(saved):
    def read_column(name, cells, **options):
        lines = [f"user;item;{name}", *(f"u;{at};{cell}" for at, cell in enumerate(cells))]
        rows, _ = read(saved("\n".join(lines)), **options)
        return [row[2 if name == "time" else 5] for row in rows]

    return read_column


@pytest.mark.parametrize(
    "cell",
    [
        "1710455400",
        "1710455400000",
        "1.7104554E+09",
        "20240314223000",
        "2024-03-15T00:30:00+02:00",
        "2024-03-14 22:30:00 UTC",
        "2024-03-14 23:30:00 +0100",
        "2024/3/14 22:30",
        "14/03/2024 22:30:00.000",
        "3/14/24 10:30 PM",
        "14 Mar 2024 22:30",
        "March 14, 2024, 10:30 pm",
    ],
)
def test_one_instant_in_any_spelling(cell):
    assert TimeReader(None, None, lambda: [cell])(cell) == ms("2024-03-14T22:30")


def test_any_date_in_the_file_settles_day_or_month(column):
    assert column("time", ["01/02/2024", "13/02/2024"])[0] == ms("2024-02-01T00:00")
    assert column("time", ["01/02/2024", "02/13/2024"])[0] == ms("2024-01-02T00:00")


@pytest.mark.parametrize("others", [[], ["2024-02-13"], ["13/02/2024", "02/13/2024"]])
def test_day_or_month_is_never_guessed(others, column):
    cells = ["01/01/2024", "01/02/2024 9:30", *others]
    with pytest.raises(BadInput, match=r"Line 3 .*'01/02/2024 9:30'.*--date-format"):
        column("time", cells)


@pytest.mark.parametrize("date_format", ["%d/%m/%Y", "%d/%m/%Y %H:%M"])
def test_a_date_format_settles_it(date_format, column):
    assert column("time", ["01/02/2024 9:30"], date_format=date_format) == [ms("2024-02-01T09:30")]


def test_a_zone_applies_only_to_times_that_name_none(column):
    cells = ["2024-01-01 12:00", "2024-07-01 12:00", "2024-07-01T12:00Z", "1719835200"]
    expected = ["2024-01-01T11:00", "2024-07-01T10:00", "2024-07-01T12:00", "2024-07-01T12:00"]
    assert column("time", cells, timezone="Europe/Paris") == list(map(ms, expected))


def test_a_spreadsheets_day_counts_are_not_taken_for_1970(column):
    with pytest.raises(BadInput, match="--date-format excel"):
        column("time", ["45365,5"])
    assert column("time", ["45365,5"], date_format="excel") == [ms("2024-03-14T12:00")]
    assert column("time", ["1", "45365"]) == [1000, 45365000]


@given(
    st.lists(st.integers(-(10**12), 8 * 10**12) | st.integers(0, 10**9), min_size=1, max_size=3),
    st.sampled_from(
        ["%Y-%m-%d", "%Y-%m-%d %H:%M:%S.%f", "%Y-%m-%dT%H:%M:%S%z", "%Y%m%d", "ms", "s"]
    ),
    st.sampled_from([None, "Asia/Tokyo"]),
)
def test_the_quick_way_to_read_times_agrees_with_the_plain_one(times, spelling, zone):
    def spell(time):
        if spelling in ("ms", "s"):
            return str(time if spelling == "ms" else time // 1000)
        return datetime.fromtimestamp(time / 1000, UTC).strftime(spelling)

    cells = list(map(spell, times))
    reader = TimeReader(None, zone, lambda: cells)
    if (quick := reader.read_plain(pa.array(cells))) is not None:
        assert quick.to_pylist() == list(map(reader, cells))


@pytest.mark.parametrize(
    "cell", ["1234.5", "1,234.5", "1.234,5", "1\xa0234,5", "1'234.50", "€ 1234,5", "1.2345E+03"]
)
def test_one_number_in_any_spelling(cell):
    assert number_reader(None, list, False)(cell) == 1234.5


@pytest.mark.parametrize("cell", ["about 4", "1,2,3", "inf", "1e99", "12%", ".", "1_000"])
def test_what_is_not_a_number_is_refused(cell):
    with pytest.raises(ValueError, match="is not a number"):
        number_reader(None, list, True)(cell)


def test_a_decimal_mark_is_never_guessed(column):
    for cells in ["1.250"], ["1,250"], ["1.250", "2,5", "2.5"]:
        with pytest.raises(BadInput, match=r"Line 2 .*--decimal"):
            column("quantity", cells)
    assert column("quantity", ["1.250", "2,5"]) == [1250, 2.5]
    assert column("quantity", ["1.250", "0.125"]) == [1.25, 0.125]
    assert column("quantity", ["1.250"], decimal=",") == [1250]


def test_a_file_separated_by_commas_has_decimal_points(saved):
    assert read(saved("user,item,quantity\na,b,1.250\n"))[0][0][5] == 1.25
