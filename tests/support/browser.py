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


@pytest.fixture
def page(browser):
    """Every test also shows that the page throws nothing, runs no title and calls nobody else."""
    page, faults, hosts = browser.new_page(), [], set()
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog.message))
    page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
    page.on("request", lambda request: hosts.add(request.url.split("/")[2]))
    yield page
    page.close()
    assert faults == []
    assert len(hosts) == 1
