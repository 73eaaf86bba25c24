"""The registry."""

import asyncio

from fastapi import APIRouter

from fairtail_service.api.access import ADMIN_KEY
from fairtail_service.api.context import ContextDep
from fairtail_service.registry import versions
from fairtail_service.registry.store import Registry
from fairtail_service.registry.versions import Version

router = APIRouter(tags=["models"], dependencies=[ADMIN_KEY])


@router.get("/models")
async def list_models(context: ContextDep) -> list[Version]:
    """Newest first."""
    return await context.read(versions.list_versions)


@router.get("/models/{version}")
async def get_model(context: ContextDep, version: int) -> Version:
    """Its settings, data, validation figures and trade-off curves."""
    return await context.read(versions.get_version, version)


@router.post("/models/{version}/promote")
async def promote(context: ContextDep, version: int) -> Version:
    """Make this version live, whatever the gate said. Promoting an older one is the rollback."""
    await asyncio.to_thread(Registry(context.database, context.settings).promote, version)
    await context.state.settle()
    return await context.read(versions.get_version, version)
