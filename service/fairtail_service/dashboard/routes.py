"""The dashboard's page and files. They hold no data, so they need no key."""

from pathlib import Path

import sqlalchemy as sa
from fastapi import APIRouter, Request, Response
from starlette.staticfiles import StaticFiles

from fairtail_service.api.access import ADMIN_KEY
from fairtail_service.api.context import ContextDep
from fairtail_service.storage.users import users

SAMPLE_USERS = 50
# Plotly adds an empty <style> element and then fills it by script. This is the hash of nothing.
_EMPTY = "'sha256-47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU='"
_HEADERS = {
    "Content-Security-Policy": f"default-src 'self'; style-src 'self' {_EMPTY}; "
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


@router.get("/dashboard/users", dependencies=[ADMIN_KEY])
async def sample_users(context: ContextDep) -> list[str]:
    """Some ids to try in the explorer."""
    query = sa.select(users.c.id).order_by(users.c.key).limit(SAMPLE_USERS)
    return await context.read(lambda connection: list(connection.scalars(query)))


@router.get("/dashboard/{name}")
async def file(name: str, request: Request) -> Response:
    return await _send(_plotly if name == "plotly.min.js" else _ours, name, request)


async def _send(files: StaticFiles, name: str, request: Request) -> Response:
    response = await files.get_response(name, request.scope)
    response.headers.update(_HEADERS)
    return response
