"""Every failure as `{"detail": "the cause and the next step"}`."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from fairtail.errors import BadInput, FairtailError, NotFound
from fairtail_service.errors import Unavailable

EXPECTED = (FairtailError, HTTPException, RequestValidationError, ClientDisconnect)
_FINDINGS_SHOWN = 5
_LONGEST_DETAIL = 1000
_ROUTING = {
    "Not Found": "There is no such route. /docs lists them.",
    "Method Not Allowed": "This route does not take that method. /docs lists the routes.",
}


class Problem(BaseModel):
    detail: str = Field(description="The cause and the next step.")


RESPONSES: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Problem, "description": "The request is wrong, and nothing was changed."},
    503: {"model": Problem, "description": "Try again after `Retry-After` seconds."},
}


async def answer_error(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException) and error.status_code == 405:
        allowed = ", ".join(_methods_at(request))
        error = HTTPException(405, headers={"Allow": allowed}) if allowed else HTTPException(404)
    return error_response(error)


def error_response(error: Exception) -> Response:
    match error:
        case HTTPException():
            detail = _ROUTING.get(error.detail, error.detail)
            return _problem(error.status_code, detail, error.headers)
        case RequestValidationError():
            findings = "; ".join(map(_describe, error.errors()[:_FINDINGS_SHOWN]))
            return _problem(422, f"{findings}. /docs describes the request.")
        case ClientDisconnect():
            return _problem(400, "The connection closed before the body had arrived.")
        case BadInput():
            return _problem(422, str(error))
        case NotFound():
            return _problem(404, str(error))
        case Unavailable():
            return _problem(503, str(error), {"Retry-After": "1"})
        case FairtailError():
            return _problem(409, str(error))
    return _problem(500, "The service failed. Its log has the cause, under this X-Request-Id.")


def _methods_at(request: Request) -> Iterator[str]:
    """The router takes `/models/rollback` for `/models/{version}`, though it is no such path."""
    path = request.scope["raw_path"].decode("latin-1")
    for template, operations in request.app.openapi()["paths"].items():
        for method, operation in operations.items():
            patterns = {
                entry["name"]: r"\d+" if entry["schema"].get("type") == "integer" else "[^/]+"
                for entry in operation.get("parameters", ())
            }
            if re.fullmatch(template.format_map(patterns), path):
                yield method.upper()


def _describe(finding: Mapping[str, Any]) -> str:
    if finding["type"] == "json_invalid":
        return f"The body is not JSON: {finding['ctx']['error']} at character {finding['loc'][1]}"
    place, *path = finding["loc"]
    unknown = finding["type"] == "extra_forbidden"
    problem = "there is no such name" if unknown else finding["msg"].removeprefix("Value error, ")
    return f"{'.'.join(map(str, path)) or place}: {problem.rstrip('.')}"


def _problem(status: int, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    # The detail may quote the request, and only `json` can write a lone surrogate.
    body = json.dumps({"detail": detail[:_LONGEST_DETAIL]})
    return Response(body, status, headers, "application/json")
