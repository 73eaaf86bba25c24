"""Sources whose cells have types: JSON, Parquet and frames.

Their cells become the text that a CSV file would hold, so that one set of rules reads every kind.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import duckdb
import orjson
import pyarrow as pa

from fairtail.data.fields import EXACT_FLOATS
from fairtail.errors import BadInput
from fairtail.files.scratch import Scratch, literal
from fairtail.files.summary import Summary
from fairtail.files.table import SAMPLE_ROWS, Lines, Table, cells_query

EXACT_MARK = {b"fairtail": b"exact"}
"""In the metadata of the Parquet files that we write."""

_MOST_KEYS = 1000


def parquet_table(name: str, path: Path, scratch: Scratch) -> Table:
    link = scratch.folder / "rows.parquet"
    link.symlink_to(path.resolve())
    marks = dict(scratch.run(f"SELECT key, value FROM parquet_kv_metadata({literal(link)})"))
    exact = EXACT_MARK.items() <= marks.items()
    source = f"read_parquet({literal(link)}, hive_partitioning = false)"
    return _typed_table(name, "Parquet", source, scratch, exact=exact)


def frame_table(frame: Any, scratch: Scratch) -> Table:
    """A pandas or polars frame, or anything else that Arrow makes a table of."""
    try:
        scratch.view("frame", pa.table(frame))
        return _typed_table("the frame", "frame", "frame", scratch)
    except (pa.ArrowException, duckdb.Error, TypeError, ValueError) as error:
        raise BadInput(
            f"Pass a pandas, polars or Arrow table, with one type in each column: {error}"
        ) from None


def _typed_table(name: str, form: str, source: str, scratch: Scratch, exact: bool = False) -> Table:
    header, kinds, *_ = zip(*scratch.run(f"DESCRIBE FROM {source}"), strict=True)
    texts = [_text_of(f"#{at}", kind) for at, kind in enumerate(kinds, 1)]

    def load(columns: Sequence[int], _: Summary) -> Lines:
        scratch.run(cells_query(source, ((column, texts[column]) for column in columns)))
        return Lines()

    sample = _sample(source, texts, scratch)
    return Table(name, form, header, sample, load, exact=exact, typed=True)


def _text_of(column: str, kind: str) -> str:
    """In SQL. Whole numbers get no fraction or exponent, since they may be ids."""
    if kind in ("FLOAT", "DOUBLE"):
        whole = f"{column} = floor({column}) AND abs({column}) < {EXACT_FLOATS}"
        return f"if({whole}, {column}::BIGINT::TEXT, nullif({column}::TEXT, 'nan'))"
    if kind.endswith("]") or kind.startswith(("STRUCT", "MAP")):
        return f"to_json({column})::TEXT"
    if kind.startswith("DECIMAL"):
        return rf"regexp_replace({column}::TEXT, '\.0*$', '')"
    return f"decode({column})" if kind == "BLOB" else f"{column}::TEXT"


def _sample(source: str, texts: Sequence[str], scratch: Scratch) -> Sequence[Sequence[str]]:
    listed = ", ".join(f"coalesce({text}, '')" for text in texts)
    return scratch.run(f"SELECT {listed} FROM {source} LIMIT {SAMPLE_ROWS}")


def json_table(name: str, form: str, reader: str, lines: Lines, scratch: Scratch) -> Table:
    """`reader` gives each record as `json`. Any may bring a key that those before it left out."""
    shape = scratch.one(f"SELECT json_group_structure(json) FROM {reader} WHERE json ^@ '{{'")
    keys = orjson.loads(shape or "null")
    if not isinstance(keys, dict):
        raise BadInput(f"{name} is not JSON Lines, which has one whole object on each line.")
    header = list(keys)[:_MOST_KEYS]

    def source(columns: Sequence[int]) -> str:
        pointers = (
            literal("/" + header[at].replace("~", "~0").replace("/", "~1")) for at in columns
        )
        return (
            f"(SELECT json ^@ '{{' AS sound, json ->> [{', '.join(pointers)}] AS c FROM {reader})"
        )

    def load(columns: Sequence[int], summary: Summary) -> Lines:
        texts = [(column, f"c[{at}]") for at, column in enumerate(columns, 1)]
        scratch.run(
            cells_query(source(columns), [*texts, (len(header), "nullif(sound, false)::TEXT")])
        )
        lines.drop(scratch, f"c{len(header)} = ''", summary, "is not a JSON object")
        return lines

    everything = range(len(header))
    sample = _sample(source(everything), [f"c[{at + 1}]" for at in everything], scratch)
    return Table(name, form, header, sample, load, typed=True)
