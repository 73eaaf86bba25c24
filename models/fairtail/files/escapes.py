"""Keeping text as it is in a CSV file, both in a spreadsheet and when it is imported again.

A cell gets an apostrophe in front if a spreadsheet would run it as a formula, or if our reader
would tidy it. So does a cell that looks escaped already; other apostrophes are just text.
"""

import re

import pyarrow as pa
import pyarrow.compute as pc

from fairtail.files.grid import TOTAL

WHOLE_NUMBER = r"(-?(?:0|[1-9][0-9]*))[.,]0"
"""As a spreadsheet or pandas writes an id in a column that has gaps."""
ROUNDED_NUMBER = r"-?[0-9](?:[.,][0-9]+)?[eE]\+[0-9]+"
"""What is left of a long id that was treated as a number."""

_FORMULA = r"(?: *[-=+@＝＋－＠]|[\t\r\n]).*"
_FRAGILE = rf"(?s)^'*(?:{_FORMULA}|{WHOLE_NUMBER}|{ROUNDED_NUMBER}|{TOTAL})$"
_IS_FRAGILE = re.compile(_FRAGILE)


def escape(cells: pa.StringArray) -> pa.StringArray:
    fragile = pc.match_substring_regex(cells, _FRAGILE)
    return pc.if_else(fragile, pc.utf8_replace_slice(cells, 0, 0, "'"), cells)


def unescape(cell: str) -> str | None:
    """None if the cell is not an escaped one."""
    return cell[1:] if cell.startswith("'") and _IS_FRAGILE.fullmatch(cell) else None
