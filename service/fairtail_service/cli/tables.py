"""The tables that commands print."""

from collections.abc import Iterable, Sequence


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], indent: str = "") -> None:
    """Plain columns that are never cut to the terminal's width, so that scripts can read them."""
    lines = [header, *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print(indent + "  ".join(map(str.ljust, line, widths, strict=True)).rstrip())
