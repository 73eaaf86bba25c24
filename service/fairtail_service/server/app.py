"""The HTTP application. Its lifespan owns every resource."""

import gc
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager, closing
from functools import partial
from importlib.metadata import version
from operator import call

from fastapi import Depends, FastAPI, Request, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi_offline import FastAPIOffline

from fairtail.errors import BadInput
from fairtail_service.api.access import Access
from fairtail_service.api.context import Context
from fairtail_service.api.errors import EXPECTED, RESPONSES, answer_error
from fairtail_service.api.event_writer import EventWriter
from fairtail_service.api.request_metrics import RequestMetrics
from fairtail_service.api.routes import bias, events, items, monitoring, training, users, weights
from fairtail_service.bias.list_ids import ListIds
from fairtail_service.bias.recorder import Recorder
from fairtail_service.bias.trials import watching_trials
from fairtail_service.dashboard import routes as dashboard
from fairtail_service.errors import Unavailable
from fairtail_service.experiments.assignment import Experiments
from fairtail_service.experiments.enrolment import Enrolment
from fairtail_service.lists import experiments, placements
from fairtail_service.lists import routes as lists
from fairtail_service.lists.fast_path import FastPath
from fairtail_service.server.gateway import Gateway
from fairtail_service.settings import Settings
from fairtail_service.state.follower import State
from fairtail_service.storage.database import Database
from fairtail_service.storage.import_keys import release_abandoned_keys
from fairtail_service.storage.schema import home_secret

logger = logging.getLogger(__name__)

Start = Callable[[Callable[[], Context]], Context]
"""Calls the function that loads a worker's state, perhaps more than once."""


def create_app(settings: Settings, *, access_log: bool = False, start: Start = call) -> Gateway:
    app = FastAPIOffline(
        title="fairtail",
        summary="Recommendations that give the long tail its fair share.",
        version=version("fairtail"),
        docs_url=None,
        redoc_url=None,
        static_url="/docs/static",
        servers=[{"url": "."}],
        lifespan=partial(_lifespan, settings, start),
        exception_handlers=dict.fromkeys([*EXPECTED, Exception], answer_error),
        generate_unique_id_function=lambda route: route.name,
    )
    app.add_api_route("/docs", _docs, include_in_schema=False)
    app.state.access = Access(settings)
    strict = Depends(_refuse_unknown_parameters)
    for module in (lists, placements, events, users, items, weights, bias, training, monitoring):
        app.include_router(module.router, dependencies=[strict], responses=RESPONSES)
    app.include_router(experiments.router, dependencies=[strict], responses=RESPONSES)
    app.include_router(monitoring.probes, responses=RESPONSES)
    app.include_router(dashboard.router)
    return Gateway(app, access_log)


@asynccontextmanager
async def _lifespan(settings: Settings, start: Start, app: FastAPI) -> AsyncIterator[None]:
    app.state.context = context = start(partial(_load, settings))
    app.state.fast_path = FastPath(context)
    with closing(context.database):
        try:
            context.require_default_weights()
        except Unavailable as error:
            logger.error("This worker is not ready. %s", error)
        trials = watching_trials(context.database, context.state)
        async with (
            context.state.following(),
            context.recorder.running(),
            context.experiments.running(),
            placements.storing_steering(context),
            trials,
        ):
            # Otherwise each full collection stops all requests to visit what is here to stay.
            gc.freeze()
            yield
            gc.unfreeze()


def _load(settings: Settings) -> Context:
    with ExitStack() as on_failure:
        database = on_failure.enter_context(closing(Database.open(settings)))
        release_abandoned_keys(database)
        with database.read() as connection:
            list_ids = ListIds(home_secret(connection))
        state = State(database, settings)
        on_failure.pop_all()
    recorder = Recorder(database, list_ids, state.is_tail)
    writer = EventWriter(database, state, recorder)
    arms = Experiments(database, settings, state, Enrolment(database, recorder.is_tail))
    return Context(settings, database, state, recorder, writer, RequestMetrics(), arms)


async def _docs() -> Response:
    """Every address is relative, so the page works under whatever prefix a proxy gives it."""
    return get_swagger_ui_html(
        openapi_url="openapi.json",
        title="fairtail",
        swagger_js_url="docs/static/swagger-ui-bundle.js",
        swagger_css_url="docs/static/swagger-ui.css",
        swagger_favicon_url="docs/static/favicon.png",
    )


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
