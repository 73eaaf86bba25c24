"""One person's data: a copy of it, a merge at login, and its erasure."""

from datetime import datetime

from fastapi import APIRouter
from pydantic import BaseModel, Field

from fairtail.errors import NotFound
from fairtail_service.api.access import ADMIN_KEY, API_KEY
from fairtail_service.api.context import ContextDep
from fairtail_service.api.fields import Closed, Id, TextId
from fairtail_service.storage.exports import events_of_user
from fairtail_service.storage.merges import erase_person, merge_users

router = APIRouter(tags=["users"])


class StoredEvent(BaseModel):
    item_id: str
    timestamp: datetime | None
    type: str | None
    rating: float | None
    quantity: float | None
    event_id: str | None
    price: float | None
    order_id: str | None


class UserCopy(BaseModel):
    user_id: str
    events: list[StoredEvent] = Field(description="Oldest first.")


class Merge(Closed):
    visitor: Id = Field(alias="from", description="The id that they had before they logged in.")


class Merged(BaseModel):
    moved: int = Field(description="How many events. An unknown visitor has none.")


@router.get("/users/{user:id}", dependencies=[ADMIN_KEY])
async def get_user(context: ContextDep, user: TextId) -> UserCopy:
    """A copy of a user's data."""
    if not (events := await context.read(events_of_user, user)):
        raise NotFound("No events are stored for this user.")
    return UserCopy.model_validate({"user_id": user, "events": events})


@router.post("/users/{user:id}/merge", dependencies=[API_KEY])
async def merge(context: ContextDep, user: TextId, body: Merge) -> Merged:
    """Make a visitor's events this user's. It is safe to repeat."""
    await context.experiments.flush()  # The visitor may only just have joined one.
    moved = await context.commit(merge_users, body.visitor, user)
    await context.state.catch_up()
    return Merged(moved=moved)


@router.delete("/users/{user:id}", status_code=204, dependencies=[ADMIN_KEY])
async def erase(context: ContextDep, user: TextId) -> None:
    """Erase a user, known or not. No rollback, import or resend brings their events back."""
    await context.commit(erase_person, user)
    await context.state.catch_up()
