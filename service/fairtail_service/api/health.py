"""Probes. Both answer from memory, since lists keep coming while the database is away."""

from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel

from fairtail_service.api.context import ContextDep

router = APIRouter(tags=["health"])


class Alive(BaseModel):
    status: Literal["ok"] = "ok"


class Ready(Alive):
    model_version: int


@router.get("/healthz")
async def healthz() -> Alive:
    """The process answers."""
    return Alive()


@router.get("/readyz")
async def readyz(context: ContextDep) -> Ready:
    """A model is live, and lists can be served. Otherwise 503."""
    return Ready(model_version=context.state.live.version)
