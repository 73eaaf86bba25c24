"""Sources whose cells have types: JSON, Parquet and frames.

Their cells become the text that a CSV file would hold, so that one set of rules reads every kind.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import duckdb
import orjson
import pyarrow as pa

from fairtail.data.fields import EXACT_FLOATS
from fairtail.errors import BadInput
from fairtail.files.column_names import name_key, names_of
from fairtail.files.scratch import Scratch, literal
from fairtail.files.summary import Summary
from fairtail.files.table import SAMPLE_ROWS, Lines, Table, cells_query

EXACT_MARK = {b"fairtail": b"exact"}
"""In the metadata of the Parquet files that we write."""

_MOST_KEYS = 1000
_Path = tuple[str, ...]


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
        table = pa.table(frame)
        wider = (f.with_type(pa.float32()) if f.type == pa.float16() else f for f in table.schema)
        scratch.view("frame", table.cast(pa.schema(wider)))  # DuckDB has no 16-bit floats.
        return _typed_table("the frame", "frame", "frame", scratch)
    except (pa.ArrowException, duckdb.Error, TypeError, ValueError) as error:
        raise BadInput(
            f"Pass a pandas, polars or Arrow table, with one type in each column: {error}"
        ) from None


def _typed_table(name: str, form: str, source: str, scratch: Scratch, exact: bool = False) -> Table:
    header, kinds, *_ = zip(*scratch.run(f"DESCRIBE FROM {source}"), strict=True)
    if any(kind.startswith("STRUCT") for kind in kinds):
        records = f"(SELECT to_json(record) AS json FROM {source} AS record)"
        return json_table(name, form, records, Lines(), scratch)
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
    if kind.endswith("]") or kind.startswith("MAP"):
        return f"to_json({column})::TEXT"
    if kind.startswith("DECIMAL"):
        return rf"regexp_replace({column}::TEXT, '\.0*$', '')"
    return f"try(decode({column}))" if kind == "BLOB" else f"{column}::TEXT"


def _sample(source: str, texts: Sequence[str], scratch: Scratch) -> Sequence[Sequence[str]]:
    listed = ", ".join(f"coalesce({text}, '')" for text in texts)
    return scratch.run(f"SELECT {listed} FROM {source} LIMIT {SAMPLE_ROWS}")


def json_table(name: str, form: str, reader: str, lines: Lines, scratch: Scratch) -> Table:
    """`reader` gives each record as `json`. Any may bring a key that those before it left out.

    A nested key is a column with a dotted name. Each entry of a list of products is a row.
    """
    shape = None
    shapes = f"""SELECT json_structure(json) AS shape, row_number() OVER () AS record
        FROM {reader} WHERE json ^@ '{{'"""
    try:
        for (one,) in scratch.rows(f"SELECT shape FROM ({shapes}) GROUP BY 1 ORDER BY min(record)"):
            shape = _merged(shape, orjson.loads(one))
        leaves = dict(_leaves(shape, ()))
    except orjson.JSONDecodeError, RecursionError:
        raise BadInput(f"{name} is nested hundreds of levels deep: it is no table.") from None
    if not any(leaves):
        raise BadInput(f"{name} holds no JSON objects. Put one on each line, or all in a list.")
    paths, entries = list(leaves)[:_MOST_KEYS], "[NULL::JSON]"
    inner: list[_Path] = []
    lists = [path for path in paths if isinstance(leaves[path], list)]
    path = next((path for path in lists if name_key(path[-1]) in names_of("list")), ())
    if path:
        paths.remove(path)
        inner = [key for key, _ in islice(_leaves(leaves[path][0], ()), _MOST_KEYS)]
        found = f"try_cast(json -> {_pointer(path)} AS JSON[])"
        entries = f"if(len({found}) > 0, {found}, {entries})"
    header = [".".join(key) for key in paths + [path + key for key in inner]]
    listed = range(len(paths), len(header))

    def select(columns: Sequence[int]) -> tuple[str, dict[int, str]]:
        """What to select from, and each column's text. A record is parsed once for all keys."""
        outer = [column for column in columns if column not in listed]
        pointers = ", ".join(_pointer(paths[column]) for column in outer) or "'$'"
        texts = {column: f"c[{at}]" for at, column in enumerate(outer, 1)}
        within = {at: inner[at - len(paths)] for at in columns if at in listed}
        texts |= {at: f"(entry ->> {_pointer(path)})" for at, path in within.items()}
        rows = entries if within else "[NULL]"
        records = f"""SELECT row_number() OVER () AS record, json ^@ '{{' AS sound,
            json ->> [{pointers}] AS c, {rows} AS entries FROM {reader}"""
        return f"(SELECT record, sound, c, unnest(entries) AS entry FROM ({records}))", texts

    def load(columns: Sequence[int], summary: Summary) -> Lines:
        source, texts = select(columns)
        texts[len(header)] = "if(sound, 'sound', '')"
        scratch.run(cells_query(source, texts.items(), row="record"))
        lines.drop(scratch, f"c{len(header)} = ''", summary, "is not a JSON object")
        return lines

    source, texts = select(range(len(header)))
    sample = _sample(source, [texts[column] for column in sorted(texts)], scratch)
    return Table(name, form, header, sample, load, typed=True, listed=set(listed))


def _merged(shape: Any, other: Any) -> Any:
    """DuckDB's own `json_group_structure` holds every record in memory. This changes `shape`.

    >>> _merged({"a": ["NULL"], "b": "NULL"}, {"a": {"c": "DOUBLE"}, "b": [{"d": "VARCHAR"}]})
    {'a': {'c': 'DOUBLE'}, 'b': [{'d': 'VARCHAR'}]}
    """
    if isinstance(shape, dict) and isinstance(other, dict):
        for key in other if len(shape) < _MOST_KEYS else other.keys() & shape.keys():
            shape[key] = _merged(shape.get(key), other[key])
    elif isinstance(shape, list) and isinstance(other, list):
        return [_merged(shape[0], other[0])]
    return other if shape in (None, "NULL", ["NULL"]) else shape


def _leaves(shape: Any, path: _Path) -> Iterator[tuple[_Path, Any]]:
    """
    >>> list(_leaves({"id": "VARCHAR", "user": {"id": "UBIGINT"}}, ()))
    [(('id',), 'VARCHAR'), (('user', 'id'), 'UBIGINT')]
    """
    if isinstance(shape, dict) and shape:
        for key, inner in shape.items():
            yield from _leaves(inner, (*path, key))
    else:
        yield path, shape


def _pointer(path: _Path) -> str:
    steps = "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in path)
    return literal(steps or "$")
