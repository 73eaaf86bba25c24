import pytest

from fairtail.errors import BadInput
from fairtail_service.cli.assignments import format_assignments, parse_assignments


@pytest.mark.parametrize(
    "assignments",
    [
        ["type_weights=view:0.5, cart:2"],
        ['type_weights={"view": 0.5, "cart": 2}'],
        ["type_weights.view=0.5", "type_weights.cart=2"],
    ],
)
def test_type_weights_in_each_spelling(assignments):
    assert parse_assignments(assignments) == {"type_weights": {"view": 0.5, "cart": 2}}


def test_values_and_their_way_back():
    given = ["model=mf", "debias=none", "lambda_f=1e-3", "min_rating=", "seen_types=buy,cart"]
    values = parse_assignments(given)
    assert list(values.values()) == ["mf", "none", 0.001, None, ["buy", "cart"]]
    assert parse_assignments(format_assignments(values).split()) == values


@pytest.mark.parametrize("assignment", ["model", "type_weights=view"])
def test_a_malformed_one_is_shown_the_form(assignment):
    with pytest.raises(BadInput, match="--set takes"):
        parse_assignments([assignment])
