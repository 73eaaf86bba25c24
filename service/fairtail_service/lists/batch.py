"""Lists for many users at once, from the state and the ranker that the API uses."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
import pyarrow as pa
from pydantic import ValidationError

from fairtail.data.fields import clean_id
from fairtail.errors import BadInput, describe_invalid
from fairtail.files.writer import write_csv, write_table
from fairtail.ranking.ranker import LIST_SCHEMA, Lists
from fairtail_service.bias.list_ids import ListIds
from fairtail_service.bias.recorder import Recorder
from fairtail_service.bias.trials import tried_items
from fairtail_service.lists.options import ListOptions, ListSpec, resolve
from fairtail_service.lists.routes import count_list, rank_list
from fairtail_service.settings import Settings
from fairtail_service.state.follower import State
from fairtail_service.state.live import Live
from fairtail_service.storage.database import Database
from fairtail_service.storage.schema import home_secret

_ROWS_AT_ONCE = 500_000


def write_lists(
    settings: Settings,
    user_ids: Sequence[str] | None,
    options: Mapping[str, object],
    out: Path | None,
    *,
    titles: bool = False,
    list_ids: bool = False,
) -> None:
    """To standard output if there is no file. With `list_ids` they count as served."""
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
        spec = resolve(request, settings, state.placements)._replace(preview=False)
        live.ranker.weights_for(spec.query)  # A wrong name must fail before anything is written.
        if unknown := [user_id for user_id in named if live.memory.key_of(user_id) is None]:
            print(f"Unknown, so given popular items: {', '.join(unknown)}", file=sys.stderr)
        users = named or live.memory.user_ids()
        with database.read() as connection:
            signer = ListIds(home_secret(connection))
        recorder = Recorder(database, signer, live.is_tail) if list_ids else None

        extra = [name for name, wanted in (("title", titles), ("list_id", list_ids)) if wanted]
        schema = pa.schema([*LIST_SCHEMA, *((name, pa.string()) for name in extra)])
        tables = _tables(live, users, spec, recorder, titles)
        if out is None:
            write_csv(sys.stdout.buffer, schema, tables)
        else:
            write_table(out, schema, tables)
        if recorder:  # Only now, so that a file which could not be written counts for nothing.
            recorder.flush()
    if out is not None:
        print(f"Wrote the lists of {len(users):,} users to {out}, from model {live.version}.")


def _tables(
    live: Live, user_ids: Sequence[str], spec: ListSpec, recorder: Recorder | None, titles: bool
) -> Iterator[pa.Table]:
    index = live.ranker.index
    item_ids = pa.array(index.item_ids, pa.string())
    all_titles = pa.array([item.title for item in index.items] if titles else [], pa.string())
    step = _ROWS_AT_ONCE // max(spec.query.k, 20)
    for start in range(0, len(user_ids), step):
        users = user_ids[start : start + step]
        lists, list_ids = _lists(live, users, spec, recorder)
        table = lists.table(pa.array(users, pa.string()), item_ids)
        line, place = np.nonzero(lists.rows >= 0)
        if titles:
            table = table.append_column("title", all_titles.take(lists.rows[line, place]))
        if recorder:
            table = table.append_column("list_id", pa.array(list_ids, pa.string()).take(line))
        yield table


def _lists(
    live: Live, user_ids: Sequence[str], spec: ListSpec, recorder: Recorder | None
) -> tuple[Lists, list[str]]:
    people = [live.person(live.memory.key_of(user_id)) for user_id in user_ids]
    if not (recorder or spec.target):
        return live.ranker.rank_many(people, spec.query), []
    # One by one, as the API does: each list has its own id, or moves the next one's alpha.
    rankings, list_ids = [], []
    for user_id, person in zip(user_ids, people, strict=True):
        query, ranking = rank_list(live, person, spec)
        rankings.append(ranking)
        if recorder:
            list_ids.append(count_list(live, recorder, user_id, query, spec.tag, ranking))
    return Lists.of(rankings, spec.query.k), list_ids
