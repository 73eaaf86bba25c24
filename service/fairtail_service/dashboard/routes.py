"""The dashboard's page and files, which hold no data and need no key, and its look-ups."""

from itertools import islice
from pathlib import Path

import sqlalchemy as sa
from fastapi import APIRouter, Request, Response
from starlette.staticfiles import StaticFiles

from fairtail_service.api.access import ADMIN_KEY
from fairtail_service.api.context import ContextDep
from fairtail_service.storage.users import users

SIMULATED = "simulated"
"""A file of this name marks the home of the demo."""
SUGGESTIONS = 50
_HEADERS = {
    # Plotly adds <style> elements of its own. Scripts get no such leave.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}

router = APIRouter(include_in_schema=False)
_ours = StaticFiles(directory=Path(__file__).parent / "static")
_plotly = StaticFiles(packages=[("plotly", "package_data")])


@router.get("/")
async def page(request: Request) -> Response:
    return await _send(_ours, "index.html", request)


@router.get("/dashboard/about", dependencies=[ADMIN_KEY])
def about(context: ContextDep) -> dict[str, bool]:
    return {"simulated": (context.settings.home / SIMULATED).exists()}


@router.get("/dashboard/users", dependencies=[ADMIN_KEY])
async def sample_users(context: ContextDep) -> list[str]:
    """Some ids to try in the explorer."""
    query = sa.select(users.c.id).order_by(users.c.key).limit(SUGGESTIONS)
    return await context.read(lambda connection: list(connection.scalars(query)))


@router.get("/dashboard/items", dependencies=[ADMIN_KEY])
def find_items(context: ContextDep, text: str) -> list[dict[str, str | None]]:
    """The item with this id or, failing that, the first few with this in their title."""
    catalogue, wanted = context.state.memory.catalogue.copy(), text.strip().casefold()
    titled = (key for key, item in catalogue.items() if wanted in (item.title or "").casefold())
    found = [text] if text in catalogue else islice(titled, SUGGESTIONS)
    return [{"item_id": item_id, "title": catalogue[item_id].title} for item_id in found]


@router.get("/dashboard/{name}")
async def file(name: str, request: Request) -> Response:
    return await _send(_plotly if name == "plotly.min.js" else _ours, name, request)


async def _send(files: StaticFiles, name: str, request: Request) -> Response:
    response = await files.get_response(name, request.scope)
    response.headers.update(_HEADERS)
    return response
