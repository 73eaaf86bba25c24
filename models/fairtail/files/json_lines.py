"""JSON Lines: one object on each line."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import orjson
import pyarrow as pa

from fairtail.errors import BadInput
from fairtail.files.table import Block, Table
from fairtail.files.text import TextFile, split_lines
from fairtail.files.typed import cell_text

_MOST_KEYS = 1000
_NAN = re.compile(r'(?<=": )NaN(?=[,}])')  # Not JSON, but how Python writes a missing number.


def json_lines_table(file: TextFile) -> Table:
    # Any line may bring a key that those before it left out.
    keys: dict[str, Any] = {}
    for records, _ in _pieces(file):
        for record in records.values():
            if record and len(keys) < _MOST_KEYS:
                keys |= record
    if not keys:
        raise BadInput(
            f"{file.path.name} is not JSON Lines, which has one whole object on each line. "
            "`jq -c '.[]'` makes that of a JSON list."
        )
    header = list(keys)

    def blocks(columns: Sequence[int]) -> Iterator[Block]:
        for records, done in _pieces(file):
            sound = {line: record for line, record in records.items() if record is not None}
            cells = {
                at: pa.array([cell_text(row.get(header[at])) for row in sound.values()], "string")
                for at in columns
            }
            left_out = [(line, "is not a JSON object") for line in records if line not in sound]
            yield Block(np.array(list(sound), np.int64), cells, done, left_out)

    return Table(file.path.name, header, [], blocks, f"{file.encoding} JSON Lines")


def _pieces(file: TextFile) -> Iterator[tuple[dict[int, dict[str, Any] | None], float]]:
    """Objects by line number."""
    first = 1
    for piece, done in file.pieces():
        lines = split_lines(piece)
        yield {at: _object(line) for at, line in enumerate(lines, first) if line.strip()}, done
        first += len(lines)


def _object(line: str) -> dict[str, Any] | None:
    try:
        value = orjson.loads(_NAN.sub("null", line) if "NaN" in line else line)
    except orjson.JSONDecodeError:
        return None
    return value if isinstance(value, dict) else None
