"""Short ways to say the commonest requests. `client` is in-process, or a real server's `http`."""

from urllib.parse import quote


def ok(response):
    assert response.is_success, response.text
    return response.json() if response.content else None


def refused(response, status):
    """The detail of an error."""
    assert response.status_code == status, response.text
    return response.json()["detail"]


def ids(answer):
    return [item["item_id"] for item in answer["items"]]


def list_for(client, user, **options):
    return ok(client.get(f"/recommend/{quote(user, safe='')}", params=options))


def top(client, user, **options):
    return ids(list_for(client, user, **options))


def post_event(client, user, item, **fields):
    return ok(client.post("/events", json={"user_id": user, "item_id": item, **fields}))


def put_item(client, item, **fields):
    return ok(client.put("/items", json=[{"item_id": item, **fields}]))


def retrain(settings, **overrides):
    """Train in this process, as `fairtail train` would, and make the result live."""
    from contextlib import closing

    from fairtail_service.jobs.training import train_now
    from fairtail_service.registry.store import Registry
    from fairtail_service.storage.database import Database

    with closing(Database.open(settings)) as database:
        version = train_now(database, settings, overrides).model_version
        Registry(database, settings).promote(version)
    return version
