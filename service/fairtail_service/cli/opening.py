"""What most commands start with."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fairtail_service.settings import Settings
    from fairtail_service.storage.database import Database


@contextmanager
def opened() -> Iterator[tuple[Settings, Database]]:
    from fairtail_service.settings import load_settings
    from fairtail_service.storage.database import Database
    from fairtail_service.storage.import_keys import release_abandoned_keys

    settings = load_settings()
    with closing(Database.open(settings)) as database:
        release_abandoned_keys(database)
        yield settings, database
