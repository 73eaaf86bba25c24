"""An installation that tests can train and inspect, with no server."""

import pytest

from tests.support.planted import taste_groups

FAST = {"preset": "fast"}


class Site:
    def __init__(self, home, **settings):
        from fairtail_service.registry.store import Registry
        from fairtail_service.settings import Settings
        from fairtail_service.storage.database import Database

        self.home = home
        self.variables = {f"FAIRTAIL_{name.upper()}": value for name, value in settings.items()}
        self.settings = Settings(home=home, **settings)
        self.database = Database.open(self.settings)
        self.registry = Registry(self.database, self.settings)

    def close(self):
        self.database.close()

    def read(self, query, *arguments):
        with self.database.read() as connection:
            return query(connection, *arguments)

    def write(self, change, *arguments):
        with self.database.write() as connection:
            return change(connection, *arguments)

    def like(self, pairs):
        from fairtail_service.storage.events import Event, add_events

        self.write(add_events, [Event(user, item, 1_700_000_000_000) for user, item in pairs])

    def train(self, requested=FAST, **options):
        from fairtail_service.jobs.training import train_now

        return train_now(self.database, self.settings, requested, **options)

    def queue(self, requested=FAST):
        from fairtail_service.jobs import queue

        return self.write(queue.add, "api", requested, False).job_id

    def job(self, job_id):
        from fairtail_service.jobs import queue

        return self.read(queue.get_job, job_id)

    def live(self):
        from fairtail_service.registry import versions

        return self.read(versions.live_version)

    def versions(self):
        from fairtail_service.registry import versions

        return {version.version: version for version in self.read(versions.list_versions)}

    def file_of(self, number):
        return self.home / "models" / self.versions()[number].artifact

    def stray_files(self):
        """Model files that belong to no version."""
        return set((self.home / "models").glob("*")) - set(map(self.file_of, self.versions()))


@pytest.fixture
def open_site(tmp_path):
    """`open_site(keep_models=2)` gives a site with the planted likes and no model."""
    sites = []

    def open_site(home=tmp_path / "site", likes=None, **settings):
        sites.append(Site(home, **settings))
        sites[-1].like(taste_groups() if likes is None else likes)
        return sites[-1]

    yield open_site
    for site in sites:
        site.close()


@pytest.fixture
def site(database_url, open_site):
    """On each backend in turn."""
    return open_site(database_url=database_url)
