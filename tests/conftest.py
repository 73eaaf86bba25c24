import os
from pathlib import Path

import pytest
from hypothesis import settings

pytest.register_assert_rewrite("tests.support")
pytest_plugins = [
    f"tests.support.{path.stem}" for path in sorted(Path(__file__).parent.glob("support/*.py"))
]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _no_outside_settings(monkeypatch):
    """A developer's own FAIRTAIL_DATABASE_URL must never receive test data."""
    for name in list(os.environ):
        if name.startswith("FAIRTAIL_") and not name.startswith("FAIRTAIL_TEST_"):
            monkeypatch.delenv(name)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """With FAIRTAIL_TEST_NO_SKIPS set, a missing server, browser or data set is a failure."""
    report = yield
    if report.skipped and os.getenv("FAIRTAIL_TEST_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"This test may not be skipped here. {report.longrepr[2]}"
    return report
