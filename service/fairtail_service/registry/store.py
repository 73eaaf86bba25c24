"""The registry as a whole: rows and files, kept in step."""

import logging

import sqlalchemy as sa

from fairtail.errors import DamagedModel
from fairtail.model import Model
from fairtail_service.errors import Conflict, NoLiveModel
from fairtail_service.registry import versions
from fairtail_service.registry.artifacts import Artifacts
from fairtail_service.settings import Settings
from fairtail_service.storage import changes
from fairtail_service.storage.database import Database

log = logging.getLogger(__name__)


class Registry:
    def __init__(self, database: Database, settings: Settings) -> None:
        self.database = database
        self.artifacts = Artifacts(settings)

    def load(self, number: int) -> Model:
        with self.database.read() as connection:
            version = versions.get_version(connection, number)
            wanted = _checksums_in_use(connection)
        return self.artifacts.load(version, keep=wanted)

    def load_last_good(self) -> tuple[int, Model]:
        """The live version or, if its file is damaged, the latest sound one that was live."""
        with self.database.read() as connection:
            numbers = versions.succession(connection)
        faults = []
        for number in numbers:
            try:
                model = self.load(number)
            except DamagedModel as fault:
                faults.append(fault)
                continue
            if faults:
                log.error("%s Using version %d meanwhile.", faults[0], number)
            return number, model
        raise faults[0] if faults else NoLiveModel()

    def promote(self, number: int) -> None:
        """To promote an older version that was live is a rollback: the next goes further back."""
        self.verify(number)
        with self.database.write() as connection:
            versions.lock(connection)
            if versions.get_version(connection, number).live:
                # Its file may have been restored, for servers that have had to do without it.
                changes.record(connection, "promotion", {"version": number})
            else:
                line = versions.succession(connection)
                if number in line and number < line[0]:
                    for passed in line[: line.index(number)]:
                        versions.mark_rolled_back(connection, passed)
                versions.make_live(connection, number)

    def rollback(self) -> int:
        """Return to the version that was live before this one, and give its number."""
        with self.database.read() as connection:
            pair = versions.succession(connection)[:2]
        if len(pair) < 2:
            raise Conflict(
                "There is no earlier live version to roll back to. "
                "`fairtail models list` shows the versions that you can promote."
            )
        live, earlier = pair
        self.verify(earlier)
        with self.database.write() as connection:
            versions.lock(connection)
            if versions.succession(connection)[:2] != pair:
                raise Conflict("The live version has just changed. Check it, then try again.")
            versions.mark_rolled_back(connection, live)
            versions.make_live(connection, earlier)
        return earlier

    def drop_unused_copies(self) -> None:
        with self.database.read() as connection:
            wanted = _checksums_in_use(connection)
        self.artifacts.drop_copies(keep=wanted)

    def verify(self, number: int) -> None:
        with self.database.read() as connection:
            version = versions.get_version(connection, number)
        self.artifacts.verify(version)


def _checksums_in_use(connection: sa.Connection) -> set[str]:
    return {versions.get_version(connection, n).checksum for n in versions.in_use(connection)}
