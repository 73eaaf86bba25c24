from fairtail_service.settings import Settings
from tests.support.calls import ids, list_for, ok, refused, top
from tests.support.service import open_client

USER = "u1-3"


def place(client, name="home", **options):
    return ok(client.put(f"/placements/{name}", json=options))


def test_a_placement_gives_its_options_on_every_route_and_the_request_wins(client):
    assert place(client, k=3, alpha=0.8) == {"name": "home", "k": 3, "alpha": 0.8}
    assert top(client, USER, placement="home") == top(client, USER, k=3, alpha=0.8)
    assert top(client, USER, placement="home", k=10, alpha=0) == top(client, USER)
    assert len(ids(ok(client.get("/similar/i0-0?placement=home")))) == 3
    assert len(ids(ok(client.post("/recommend", json={"placement": "home", "alpha": None})))) == 3


def test_what_a_placement_excludes_stays_out_when_the_request_excludes_more(client):
    first, second, *rest = top(client, USER, k=5)
    place(client, k=3, exclude=[first])
    assert top(client, USER, placement="home", exclude=second) == rest


def test_an_edit_shows_at_once_with_the_same_ranker(client):
    ranker = client.app.state.context.state.live.ranker
    for k in (2, 4):
        place(client, k=k)
        assert len(top(client, USER, placement="home")) == k
    assert client.app.state.context.state.live.ranker is ranker
    ok(client.delete("/placements/home"))
    assert "no placement 'home'" in refused(client.get("/recommend/u?placement=home"), 422)
    refused(client.get("/placements/home"), 404)
    refused(client.delete("/placements/home"), 404)


def test_a_placement_outlasts_a_restart_and_is_its_lists_tag(shop_home):
    with open_client(Settings(home=shop_home)) as client:
        place(client, k=2)
        list_for(client, USER, placement="home")
        list_for(client, USER, placement="home", tag="other")
    with open_client(Settings(home=shop_home)) as client:
        assert ok(client.get("/placements")) == [{"name": "home", "k": 2}]
        assert len(top(client, USER, placement="home", preview=True)) == 2
        assert ok(client.get("/metrics/bias?tag=home"))["lists"] == 1


def test_a_placement_cannot_name_weights_that_do_not_exist(client):
    assert "margin" in refused(client.put("/placements/home", json={"weights": "margin"}), 422)
    ok(client.put("/weights/margin", json={"i0-0": 1}))
    place(client, weights="margin")
    assert "home" in refused(client.delete("/weights/margin"), 409)


def test_an_option_with_one_value_may_not_come_twice(client):
    assert "alpha is given twice" in refused(client.get("/recommend/u?alpha=0&alpha=1"), 422)
