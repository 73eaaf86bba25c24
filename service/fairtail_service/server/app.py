"""The HTTP application. Its lifespan owns every resource."""

import asyncio
import gc
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from functools import partial
from importlib.metadata import version

from fastapi import Depends, FastAPI, Request
from fastapi_offline import FastAPIOffline

from fairtail.errors import BadInput
from fairtail_service.api.access import Access
from fairtail_service.api.context import Context
from fairtail_service.api.errors import EXPECTED, RESPONSES, answer_error
from fairtail_service.api.event_writer import EventWriter
from fairtail_service.api.request_metrics import RequestMetrics
from fairtail_service.api.routes import bias, events, items, monitoring, training, weights
from fairtail_service.bias.list_ids import ListIds
from fairtail_service.bias.recorder import Recorder
from fairtail_service.dashboard import routes as dashboard
from fairtail_service.lists import routes as lists
from fairtail_service.lists.fast_path import FastPath
from fairtail_service.registry.store import Registry
from fairtail_service.server.gateway import Gateway
from fairtail_service.settings import Settings
from fairtail_service.state.follower import State
from fairtail_service.storage.database import Database
from fairtail_service.storage.schema import home_secret


def create_app(settings: Settings, *, access_log: bool = False) -> Gateway:
    app = FastAPIOffline(
        title="fairtail",
        summary="Recommendations that give the long tail its fair share.",
        version=version("fairtail"),
        redoc_url=None,
        static_url="/docs/static",
        lifespan=partial(_lifespan, settings),
        exception_handlers=dict.fromkeys([*EXPECTED, Exception], answer_error),
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.access = Access(settings)
    strict = Depends(_refuse_unknown_parameters)
    for module in (lists, events, items, weights, bias, training, monitoring):
        app.include_router(module.router, dependencies=[strict], responses=RESPONSES)
    app.include_router(monitoring.probes, responses=RESPONSES)
    app.include_router(dashboard.router)
    return Gateway(app, access_log)


@asynccontextmanager
async def _lifespan(settings: Settings, app: FastAPI) -> AsyncIterator[None]:
    with closing(Database.open(settings)) as database:
        with database.read() as connection:
            list_ids = ListIds(home_secret(connection))
        state = await asyncio.to_thread(State, database, Registry(database, settings))
        recorder = Recorder(database, list_ids)
        writer = EventWriter(database, state, list_ids)
        app.state.context = Context(settings, database, state, recorder, writer, RequestMetrics())
        app.state.fast_path = FastPath(app.state.context)
        async with state.following(), recorder.running():
            # Otherwise each full collection stops all requests to visit what is here to stay.
            gc.freeze()
            yield
            gc.unfreeze()


async def _refuse_unknown_parameters(request: Request) -> None:
    """FastAPI would ignore them, and `alhpa=0.5` would quietly serve another list."""
    if not request.scope["query_string"]:
        return
    operations = request.app.openapi()["paths"][request.scope["route"].path_format]
    operation = operations.get(request.method.lower()) or operations["get"]  # For HEAD.
    known = [entry["name"] for entry in operation.get("parameters", ()) if entry["in"] == "query"]
    for name in request.query_params:
        if name not in known:
            takes = ", ".join(known) or "none"
            raise BadInput(f"There is no query parameter {name!r}. This route takes {takes}.")
