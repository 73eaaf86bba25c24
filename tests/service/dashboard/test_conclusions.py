"""What the Overview and the Experiments page conclude, in Chromium against a real server."""

import pytest
from playwright.sync_api import expect

from tests.support.calls import ids, list_for, ok
from tests.support.shoppers import bias_after, like, post

LONG_TAG = "simulated-" + "x" * 20
expect.set_options(timeout=30_000)


@pytest.fixture
def server(start_server, shop_home):
    return start_server(shop_home, "--no-worker")


def serve(http, users, clicks, **options):
    """`clicks(served)` gives the items that its user likes."""
    lists = [list_for(http, f"v{user}", **options) for user in users]
    post(http, *(like(served, item) for served in lists for item in clicks(served)))


def first(count):
    return lambda served: ids(served)[:count]


def fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 740})
    page.wait_for_function("() => document.documentElement.scrollWidth === 360")


def test_the_overview_compares_like_with_like_and_keeps_its_view(page, server):
    http, cost = server.http, page.locator(".answer").nth(2)
    serve(http, range(40), first(2), tag="old")
    serve(http, range(40, 80), first(1), tag="new", alpha=0.3)
    serve(http, range(80, 120), first(2), tag=LONG_TAG)
    serve(http, range(40), first(8), tag="basket")
    list_for(http, "stray", alpha=1, tag="old")
    bias_after(http, 161)

    page.goto(server.url)
    expect(cost).to_contain_text("−49% click-throughFewer clicks")
    expect(cost).to_contain_text("with the baseline, old")
    expect(page.get_by_text("Simulated traffic")).to_be_hidden()
    expect(page.locator("#share-trend .xtick").first).to_be_visible()
    assert not any("." in tick for tick in page.locator("#share-trend .xtick").all_text_contents())

    page.get_by_label("Baseline").select_option("old@0")
    page.get_by_label("Compared with").select_option(f"{LONG_TAG}@")
    page.get_by_text("7 days").click()
    page.reload()
    expect(cost).to_contain_text("0% click-throughNo clear difference")
    expect(page.get_by_role("radio", name="7 days")).to_be_checked()
    expect(page.get_by_role("columnheader", name=LONG_TAG)).to_be_visible()
    fits_a_phone(page)

    tags = page.get_by_role("combobox", name="Tag").first
    tags.select_option("new")
    expect(cost).to_contain_text("100% of these lists use popularity weights at alpha 0.3")
    tags.select_option("old")
    expect(cost).to_contain_text("Nothing is pushed")

    server.kill()
    expect(page.locator("#status")).to_contain_text("Stale: last figures at")
    expect(cost).to_be_visible()
    tags.select_option("new")
    expect(cost).to_be_hidden()
    page.get_by_role("link", name="Items").click()
    expect(page.locator("#loading")).to_be_hidden()
    expect(page.locator("#status")).to_contain_text("Stale: last figures at")


def test_a_greedy_head_is_a_warning_though_the_long_tail_has_its_due(page, server):
    page.goto(server.url)
    shares = {
        "head": {"verdict": "over", "interaction_share": 0.68, "fair_share": 0.09},
        "tail": {"verdict": "fair", "interaction_share": 0.32, "fair_share": 0.33},
        "distant": {"verdict": "under", "interaction_share": 0, "fair_share": 0.58},
    }
    script = "async (bias) => (await import('./dashboard/answers.js')).shareAnswer(bias).innerHTML"
    card = page.evaluate(script, {"segments": shares, "interactions": 1000})
    assert '<span class="pill warn">The head takes too much' in card
    assert "The distant tail took 0%, and is due 58%." in card


def test_an_experiment_is_started_read_and_adopted(page, server):
    http = server.http
    ok(http.put("/placements/home", json={}))
    page.goto(f"{server.url}/#experiments")
    page.locator("#new-experiment").get_by_label("Name").fill("x" * 40)
    page.get_by_role("button", name="Start").click()
    expect(page.locator(".arm").nth(1)).to_contain_text("Too few users so far")

    serve(http, range(120), lambda each: first(1 + (each["arm"] == "tail"))(each), placement="home")
    page.reload()
    expect(page.locator(".arm dl").nth(3)).to_contain_text("20%Higher+100% against the baseline")
    fits_a_phone(page)
    page.evaluate("window.confirm = () => true")
    page.get_by_role("button", name="and adopt tail").click()
    expect(page.locator("#experiment")).to_contain_text("The arm tail was adopted")
    assert list_for(http, "v0", placement="home")["alpha"] == 0.3


def test_a_key_that_is_not_set_is_named(page, start_server, tmp_path):
    server = start_server(tmp_path / "empty", "--no-worker", FAIRTAIL_API_KEY="the-shops-own-key")
    page.goto(server.url)
    expect(page.locator("#problem")).to_contain_text("FAIRTAIL_ADMIN_KEY is not set")
