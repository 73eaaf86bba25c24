"""The dashboard's page and files, which hold no data and need no key, and its look-ups."""

from pathlib import Path

from fastapi import APIRouter, Request, Response
from starlette.staticfiles import StaticFiles

from fairtail_service.api.access import ADMIN_KEY
from fairtail_service.api.context import ContextDep
from fairtail_service.dashboard import previews

SIMULATED = "simulated"
"""A file of this name marks the home of the demo."""
_HEADERS = {
    # Plotly adds <style> elements of its own. Scripts get no such leave.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}

router = APIRouter(include_in_schema=False)
router.include_router(previews.router)
_ours = StaticFiles(directory=Path(__file__).parent / "static")
_plotly = StaticFiles(packages=[("plotly", "package_data")])


@router.get("/")
async def page(request: Request) -> Response:
    return await _send(_ours, "index.html", request)


@router.get("/dashboard/about", dependencies=[ADMIN_KEY])
def about(context: ContextDep) -> dict[str, bool]:
    return {"simulated": (context.settings.home / SIMULATED).exists()}


@router.get("/dashboard/{name}")
async def file(name: str, request: Request) -> Response:
    return await _send(_plotly if name == "plotly.min.js" else _ours, name, request)


async def _send(files: StaticFiles, name: str, request: Request) -> Response:
    response = await files.get_response(name, request.scope)
    response.headers.update(_HEADERS)
    return response
