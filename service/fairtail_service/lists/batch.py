"""Lists for many users at once, from the state and the ranker that the API uses."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path

import pyarrow as pa
from pydantic import ValidationError

from fairtail.data.fields import clean_id
from fairtail.errors import BadInput, describe_invalid
from fairtail.files.writer import write_csv, write_table
from fairtail.ranking.ranker import LIST_SCHEMA, Query
from fairtail_service.bias.trials import tried_items
from fairtail_service.lists.options import ListOptions, resolve
from fairtail_service.settings import Settings
from fairtail_service.state.follower import State
from fairtail_service.state.live import Live
from fairtail_service.storage.database import Database

_ROWS_AT_ONCE = 500_000


def write_lists(
    settings: Settings,
    user_ids: Sequence[str] | None,
    options: Mapping[str, object],
    out: Path | None,
) -> None:
    """To standard output if there is no file."""
    try:
        request = ListOptions.model_validate(options)
        named = [clean_id(user_id) for user_id in user_ids or ()]
    except ValidationError as error:
        raise BadInput(describe_invalid(error, "options")) from None
    except ValueError as error:
        raise BadInput(f"A user id {error}.") from None
    with closing(Database.open(settings)) as database:
        state = State(database, settings)
        state.end_trials(tried_items(database, live := state.live))
    query = resolve(request, settings, state.placements).query
    live.ranker.weights_for(query)  # A wrong name must fail before anything is written.
    if unknown := [user_id for user_id in named if live.memory.key_of(user_id) is None]:
        print(f"Unknown, so given popular items: {', '.join(unknown)}", file=sys.stderr)
    users = named or live.memory.user_ids()
    if out is None:
        write_csv(sys.stdout.buffer, LIST_SCHEMA, _tables(live, users, query))
    else:
        write_table(out, LIST_SCHEMA, _tables(live, users, query))
        print(f"Wrote the lists of {len(users):,} users to {out}, from model {live.version}.")


def _tables(live: Live, user_ids: Sequence[str], query: Query) -> Iterator[pa.Table]:
    item_ids = pa.array(live.ranker.index.item_ids, pa.string())
    step = _ROWS_AT_ONCE // max(query.k, 20)
    for start in range(0, len(user_ids), step):
        users = user_ids[start : start + step]
        people = [live.person(live.memory.key_of(user_id)) for user_id in users]
        yield live.ranker.rank_many(people, query).table(pa.array(users, pa.string()), item_ids)
