"""Lists as a table, for files and data frames."""

import numpy as np
import pyarrow as pa

from fairtail.ranking.ranker import Lists

LIST_SCHEMA = pa.schema(
    {"user_id": pa.string(), "rank": pa.int32(), "item_id": pa.string(), "score": pa.float32()}
)


def list_table(user_ids: pa.Array, item_ids: pa.Array, lists: Lists) -> pa.Table:
    """One id for each line of the lists, and one for each item row."""
    line, place = np.nonzero(lists.rows >= 0)
    items = item_ids.take(lists.rows[line, place])
    columns = [user_ids.take(line), place + 1, items, lists.scores[line, place]]
    return pa.table(columns, schema=LIST_SCHEMA)
