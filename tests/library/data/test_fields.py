import pytest

from fairtail.data import fields


@pytest.mark.parametrize(
    ("value", "expected"),
    [("007", "007"), ("1.0", "1.0"), (" a/b", " a/b"), (7, "7"), (17850.0, "17850")],
)
def test_an_id_is_its_text_or_a_whole_numbers_digits(value, expected):
    assert fields.clean_id(value) == expected


@pytest.mark.parametrize("value", ["", " ", "a\0b", "\ud800", "x" * 257, True, 1.5, 1e20, None, []])
def test_what_cannot_be_an_id_is_refused(value):
    with pytest.raises(ValueError, match=r"^(is|holds) "):
        fields.clean_id(value)


@pytest.mark.parametrize(
    "value",
    [
        1710411630,
        1710411630.0,
        "1710411630",
        1710411630000,
        1710411630000999,
        1710411630000999999,
        "2024-03-14T12:20:30+02:00",
        "2024-03-14 10:20:30",
    ],
)
def test_one_instant_in_any_spelling(value):
    assert fields.clean_time(value) == 1710411630000


@pytest.mark.parametrize(
    "value", ["01/02/2024", "0001-01-01", 1e300, float("nan"), True, "9" * 400]
)
def test_what_cannot_be_a_time_is_refused(value):
    with pytest.raises(ValueError, match=r"^is "):
        fields.clean_time(value)


@pytest.mark.parametrize("value", [20240314, "20240314", 20240314.0, "20240314000000"])
def test_digits_that_spell_a_date_are_that_date(value):
    assert fields.clean_time(value) == fields.clean_time("2024-03-14")


@pytest.mark.parametrize(
    "value",
    [["a"], {"a:b": "c"}, {"": "c"}, {"a": ["b"]}, {"a": "x" * 257}, dict.fromkeys(range(51), "")],
)
def test_what_cannot_be_attributes_is_refused(value):
    with pytest.raises(ValueError, match=r"^(is|holds|needs) "):
        fields.clean_attributes(value)


def test_text_that_looks_the_same_is_the_same():
    assert fields.clean_type(" Ｖiew\n") == "view"
    assert fields.clean_title("Ame\u0301lie\xa0 2\0") == "Amélie 2"
    assert fields.clean_categories(["b", " a", "b", ""]) == ("b", "a")
