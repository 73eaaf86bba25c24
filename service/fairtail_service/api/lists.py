"""From a request's options to a counted list, for every route that gives one."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, NamedTuple

import orjson

from fairtail.compute import cpu_count
from fairtail.ranking.ranker import Query
from fairtail.ranking.reasons import explain
from fairtail_service.api.list_schemas import ListOptions
from fairtail_service.bias.recorder import Recorder
from fairtail_service.settings import Settings
from fairtail_service.state.live import Live

# Past these, a list takes long enough to be worth a thread, so that other requests go on meanwhile.
_QUICK_DEPTH = 200
_EXPLAIN_COST = 5
_QUICK_IDS = 500
_QUICK_HISTORY = 5000
_SLOW_LANE = ThreadPoolExecutor(cpu_count(), "lists")


class Order(NamedTuple):
    """Checked options, with the defaults filled in."""

    query: Query
    explain: bool
    tag: str | None
    preview: bool
    session: Sequence[str]
    slow: bool

    @staticmethod
    def of(
        options: ListOptions,
        settings: Settings,
        session: Sequence[str] = (),
        candidates: Sequence[str] | None = None,
    ) -> "Order":
        query = options.query(settings, candidates)
        ids = len(session) + len(options.exclude) + len(candidates or ())
        depth = options.k * (_EXPLAIN_COST if options.explain else 1) + options.offset
        slow = depth > _QUICK_DEPTH or ids > _QUICK_IDS
        return Order(query, options.explain, options.tag, options.preview, session, slow)

    def similar_to(self, item_id: str) -> "Order":
        query = replace(self.query, include_seen=False, similar=True)
        return self._replace(session=[item_id], query=query)


async def serve_list(live: Live, recorder: Recorder, user_id: str | None, order: Order) -> bytes:
    """The JSON of a `RankedList`."""
    key = None if user_id is None else live.memory.key_of(user_id)
    if order.slow or (key and live.memory.histories.size(key) > _QUICK_HISTORY):
        work = _SLOW_LANE.submit(_make_list, live, recorder, user_id, key, order)
        return await asyncio.wrap_future(work)
    return _make_list(live, recorder, user_id, key, order)


def _make_list(
    live: Live, recorder: Recorder, user_id: str | None, user_key: int | None, order: Order
) -> bytes:
    ranker, query = live.ranker, order.query
    user_row, history = live.person(user_key, order.session)
    ranking = ranker.rank(user_row, history, query)
    ids = ranker.shelf.item_ids
    items: list[dict[str, Any]] = [
        {"item_id": ids[row], "score": score}
        for row, score in zip(ranking.rows.tolist(), ranking.scores.tolist(), strict=True)
    ]
    if order.explain:
        for item, reason in zip(items, explain(ranker, ranking, history, query), strict=True):
            item |= reason._asdict()
    answer: dict[str, Any] = {"user_id": user_id}
    if not order.preview:
        keys = live.item_keys.take(ranking.rows)
        answer["list_id"] = recorder.record(
            live.version, query.alpha, query.weights, order.tag, ranking.source, keys
        )
    answer |= {
        "model_version": live.version,
        "alpha": query.alpha,
        "weights": query.weights,
        "source": ranking.source,
        "items": items,
    }
    return orjson.dumps(answer)
