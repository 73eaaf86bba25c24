import shutil

import pytest


@pytest.fixture(scope="module")
def browser():
    """For one module only: while Playwright runs, its thread cannot start another event loop."""
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)
