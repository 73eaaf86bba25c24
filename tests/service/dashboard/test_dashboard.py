"""The page, driven in Chromium against a real server."""

import pytest
from playwright.sync_api import expect

from fairtail_service.settings import Settings
from tests.support.calls import ids, list_for, ok, post_event, retrain, top
from tests.support.planted import taste_groups
from tests.support.service import Server, stock_shop
from tests.support.shoppers import bias_after, bias_of, like, post

MARKUP = '<script>alert(1)</script><img src=x onerror="alert(2)">'
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def shop(browser, tmp_path_factory):
    """Every item's title is markup. The first test needs it to have served no list yet."""
    home = tmp_path_factory.mktemp("dashboard")
    urls = {"database_url": None, "redis_url": None, "artifact_url": None}
    stock_shop(Settings(home=home, **urls))
    unset = {f"FAIRTAIL_{name.upper()}": "" for name in (*urls, "api_key", "admin_key")}
    server = Server(home / "serve.log", home, [], unset)
    try:
        server.wait_until_up()
        items = {item for _, item in taste_groups()}
        titled = [{"item_id": item, "title": f"{item} {MARKUP}", "value": 2} for item in items]
        ok(server.http.put("/items", json=titled))
        yield server
    finally:
        server.kill()


def test_the_overview_follows_the_traffic_from_nothing(page, shop):
    page.goto(shop.url)
    expect(page.get_by_text("No lists were served")).to_be_visible()

    arms = [("home", 0), ("mail", 0.5)]
    lists = [list_for(shop.http, f"u0-{n}", tag=tag, alpha=a) for tag, a in arms for n in range(35)]
    expect(page.get_by_text("No click has been credited")).to_be_visible()
    expect(page.get_by_text("Simulated traffic")).to_be_hidden()

    post(shop.http, *(like(served, ids(served)[0], type="purchase") for served in lists))
    tail = bias_after(shop.http, 70)["segments"]["tail"]
    expect(page.locator("#answers")).to_contain_text(f"won {tail['interactions']} of 70 clicks")
    expect(page.get_by_text("No click has been credited")).to_be_hidden()
    expect(page.locator("#figures")).to_contain_text("Revenue140")
    expect(page.locator("#curve .bars .point")).to_have_count(40)
    expect(page.locator("#over-served a").first).to_contain_text(MARKUP)

    page.get_by_role("combobox", name="Tag").select_option("mail")
    expect(page.locator("#figures")).to_contain_text("Lists served35")
    page.get_by_role("combobox", name="Alpha").select_option("0")
    expect(page.get_by_text("No list matches these filters")).to_be_visible()


def test_the_explorer_follows_the_keyboard_and_counts_nothing(page, shop):
    lists_before = bias_of(shop.http)["lists"]
    page.goto(f"{shop.url}/#explorer")
    expect(page.locator("#trade-off")).to_contain_text("alpha 0")
    page.get_by_label("User", exact=True).fill("u2-1 ")
    page.get_by_role("slider").press("End")
    expect(page.locator("#trade-off")).to_contain_text("alpha 1")
    for side, alpha in (("#base-list", 0), ("#mixed-list", 1)):
        titles = [f"{item} {MARKUP}" for item in top(shop.http, "u2-1", alpha=alpha, preview=True)]
        expect(page.locator(f"{side} a")).to_have_text(titles)
    expect(page.locator("#mixed-list .pill")).to_have_text(["tail"] * 10)
    assert bias_of(shop.http)["lists"] == lists_before


def test_a_placement_is_edited_previewed_and_saved(page, shop):
    ok(shop.http.put("/placements/home", json={"k": 3, "tag": "front", "pin": "i3-9"}))
    page.goto(f"{shop.url}/#explorer")
    page.get_by_role("combobox", name="Placement").select_option("home")
    expect(page.locator("#mixed-list a")).to_have_count(3)
    page.get_by_role("button", name="A stranger").click()
    page.get_by_label("Basket").fill("i1-0")
    page.get_by_label("At most").fill("two")
    page.get_by_label("Tail target").fill("80")
    expect(page.locator("#bad-options")).to_contain_text("as in max_per=brand:2")
    page.get_by_label("At most").fill("brand:2")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#saved")).to_contain_text("Saved")
    expect(page.locator("#mixed-list a")).to_contain_text(["i3-9", "i1-", "i1-"])
    expect(page.locator("#sampled")).to_contain_text("Mean value2.00")
    kept = {"name": "home", "k": 3, "tag": "front", "pin": ["i3-9"]}
    assert ok(shop.http.get("/placements/home")) == kept | {
        "max_per": ["brand:2"],
        "tail_share": 0.8,
    }


def test_the_explorer_starts_from_the_defaults_and_knows_a_spreadsheets_id(
    page, start_server, shop_home
):
    server = start_server(shop_home, "--no-worker", FAIRTAIL_DEFAULT_ALPHA=0.15)
    post_event(server.http, "17850", "i3-0")
    page.goto(f"{server.url}/#explorer")
    expect(page.locator("#mixed-list h2")).to_have_text("With alpha 0.15")
    page.get_by_label("User", exact=True).fill("17850.0")
    page.keyboard.press("Tab")
    expect(page.locator("#mixed-list a")).to_have_text(top(server.http, "17850"))
    page.get_by_label("Tail target").fill("100")
    page.get_by_role("button", name="A stranger").click()
    expect(page.locator("#mixed-list")).to_contain_text(
        "10 of 10 from outside the head. This starts"
    )


def test_a_lost_model_file_is_not_shown_as_live(page, start_server, shop_home):
    retrain(Settings(home=shop_home), preset="fast", seed=2)
    max(shop_home.rglob("*.safetensors"), key=lambda path: path.stat().st_mtime).unlink()
    page.goto(f"{start_server(shop_home, '--no-worker').url}/#models")
    expect(page.locator("#stand-in")).to_contain_text("v1 serves in its place")
    page.get_by_role("button", name="Roll back to v1").click()
    expect(page.locator("#stand-in")).to_be_hidden()
    expect(page.locator("#job")).to_contain_text("has since been replaced by v1")


def test_an_item_is_found_by_title_or_by_any_id(page, shop):
    ok(shop.http.put("/items", json=[{"item_id": "a/b #1?", "available": False}]))
    page.goto(f"{shop.url}/#items")
    for text, expected in [
        ("a/b #1?", "It is marked unavailable"),
        ("no such thing", "No item has the id"),
        ("I3-1", "Titles with"),
    ]:
        page.get_by_label("Item id or title").fill(text)
        page.keyboard.press("Enter")
        expect(page.locator("#item")).to_contain_text(expected)
    page.get_by_role("link", name="i3-12").press("Enter")
    expect(page.locator("#item h2")).to_have_text(f"i3-12 {MARKUP}")


def test_retrain_roll_back_and_promote(page, shop):
    page.goto(f"{shop.url}/#models")
    page.get_by_role("button", name="Retrain now").click()
    expect(page.get_by_role("progressbar")).to_be_visible()
    expect(page.get_by_role("progressbar")).to_be_hidden(timeout=180_000)
    expect(page.locator("#job")).to_contain_text("made v2, which went live")
    for button, version in (("Roll back to v1", 1), ("Promote v2", 2)):
        page.get_by_role("button", name=button).click()
        expect(page.get_by_role("row", name=f"v{version} blend")).to_contain_text("Live")
        assert list_for(shop.http, "u0-0", preview=True)["model_version"] == version


def test_every_page_fits_a_phone_in_the_dark(page, shop):
    list_for(shop.http, "u1-0")
    page.set_viewport_size({"width": 360, "height": 740})
    page.emulate_media(color_scheme="dark")
    for address, drawn in [
        ("overview", "#curve .main-svg"),
        ("explorer", "#trade-off .main-svg"),
        ("models", "#versions table"),
        ("items/i0-0", "#item h2"),
    ]:
        page.goto(f"{shop.url}/#{address}")
        expect(page.locator(drawn).first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 360
    expect(page.locator("body")).to_have_css("background-color", "rgb(17, 22, 21)")


def test_it_asks_for_the_admin_key_and_says_when_the_service_is_gone(page, start_server, tmp_path):
    keys = {"FAIRTAIL_API_KEY": "the-key-for-the-shop", "FAIRTAIL_ADMIN_KEY": "the-key-for-admins"}
    server = start_server(tmp_path / "empty", "--no-worker", **keys)
    for path in ("dashboard/users", "dashboard/user?text=a", "metrics", "metrics/bias"):
        assert server.http.get(path).status_code == 401
    page.goto(server.url)
    for key, expected in zip(keys.values(), ["not the admin key", "No model is live"], strict=True):
        page.get_by_label("Admin key").fill(key)
        page.keyboard.press("Enter")
        expect(page.get_by_text(expected)).to_be_visible()
    page.get_by_role("button", name="Sign out").click()
    page.get_by_label("Admin key").fill(keys["FAIRTAIL_ADMIN_KEY"])
    assert page.evaluate("sessionStorage.length") == 0
    server.kill()
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("The service does not answer")
