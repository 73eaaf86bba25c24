"""Telling the kinds of file apart, by their first bytes rather than by their names."""

import re
from os import PathLike
from pathlib import Path

from fairtail.errors import BadInput
from fairtail.files.delimited import delimited_table
from fairtail.files.grid import IsName
from fairtail.files.json_lines import json_lines_table
from fairtail.files.table import Table
from fairtail.files.text import TextFile
from fairtail.files.typed import parquet_table
from fairtail.files.workbook import workbook_table

FileName = str | PathLike[str]

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON = re.compile(r'(.*\n){0,2}\s*(\[\s*)?\{\s*"')  # Perhaps below a comment.


def open_table(name: FileName, is_name: IsName, encoding: str | None, sheet: str | None) -> Table:
    path = Path(name)
    if not path.exists():
        raise BadInput(f"There is no file {path}. Check its name and folder.")
    if not path.is_file():
        raise BadInput(f"{path} is a folder or a pipe. Name one saved file.")
    with path.open("rb") as stream:
        start = stream.read(5)
    if start.startswith(b"PAR1") and not start[4:].decode("latin-1").isalnum():
        return parquet_table(path)
    if start.startswith(_WORKBOOKS):
        return workbook_table(path, sheet, is_name)
    file = TextFile.open(path, encoding)
    return json_lines_table(file) if _JSON.match(file.head()) else delimited_table(file, is_name)
