"""`--set KEY=VALUE`."""

import json
from typing import Annotated, Any

import typer

SetOption = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        show_default=False,
        help="A training setting, such as model=mf, type_weights=view:0.5,cart:2 or "
        "seen_types=purchase,cart. Repeat it for several.",
    ),
]


def parse_assignments(assignments: list[str] | None) -> dict[str, Any]:
    """Values are JSON or plain text. `TrainSettings` checks them."""
    values: dict[str, Any] = {}
    for assignment in assignments or []:
        name, text = _split(assignment, "=", "KEY=VALUE")
        name, dotted, key = name.partition(".")
        value = {key: _value(text)} if dotted else _value(text)
        if name == "seen_types" and isinstance(value, str):
            value = [part.strip() for part in value.split(",")]
        if name == "type_weights" and isinstance(value, str):
            pairs = (_split(part, ":", "type_weights=TYPE:WEIGHT") for part in value.split(","))
            value = {type_name: _value(weight) for type_name, weight in pairs}
        if isinstance(value, dict) and isinstance(values.get(name), dict):
            value = values[name] | value
        values[name] = value
    return values


def format_assignments(values: dict[str, Any]) -> str:
    return " ".join(
        f"{name}={value if isinstance(value, str) else json.dumps(value, separators=(',', ':'))}"
        for name, value in values.items()
    )


def _split(text: str, separator: str, form: str) -> tuple[str, str]:
    from fairtail.errors import BadInput

    left, found, right = text.partition(separator)
    if not found:
        raise BadInput(f"--set takes {form}, and {text!r} has no {separator!r}.")
    return left.strip(), right.strip()


def _value(text: str) -> Any:
    try:
        return json.loads(text or "null")
    except ValueError:
        return text
