import pytest

from fairtail_service.lists.fast_path import FastPath
from fairtail_service.lists.options import RankedList
from fairtail_service.settings import Settings
from tests.support.calls import ids, list_for, ok, post_event, put_item, refused, top
from tests.support.planted import group_of, taste_groups
from tests.support.service import open_client, stock_shop

USER = "u1-3"
SEEN = {item for user, item in taste_groups() if user == USER}


def posted(client, **request):
    return ok(client.post("/recommend", json=request))


def test_a_list_follows_the_users_taste_and_leaves_out_what_they_saw(client):
    answer = list_for(client, USER, k=5)
    assert RankedList(**answer).source == "personal"
    assert answer["model_version"] == 1 and answer["list_id"]
    assert {group_of(item) for item in ids(answer)} == {"1"}
    assert not SEEN & set(ids(answer))
    scores = [item["score"] for item in answer["items"]]
    assert scores == sorted(scores, reverse=True)


def test_two_pages_make_one_list(client):
    assert top(client, USER, k=2) + top(client, USER, k=2, offset=2) == top(client, USER, k=4)


def test_exclude_drops_the_item_and_ignores_an_unknown_id(client):
    first, *rest = top(client, USER, k=6)
    assert top(client, USER, k=5, exclude=[first, "no such item"]) == rest


def test_include_seen_lets_a_weekly_purchase_return(client):
    assert SEEN & set(top(client, USER, include_seen=True))


def test_a_small_catalogue_gives_a_short_list(tmp_path):
    settings = Settings(home=tmp_path)
    stock_shop(settings, [("ann", "a"), ("bob", "a"), ("bob", "b"), ("cy", "b"), ("cy", "c")])
    with open_client(settings) as client:
        assert sorted(top(client, "ann", k=10)) == ["b", "c"]


def test_lists_differ_by_group_though_everyone_has_one_item(tmp_path):
    pairs = taste_groups(groups=2)
    settings = Settings(home=tmp_path)
    stock_shop(settings, pairs + [(user, "bread") for user in dict(pairs)])
    with open_client(settings) as client:
        for group in "01":
            assert {group_of(item) for item in top(client, f"u{group}-0", k=5)} == {group}


@pytest.mark.parametrize("user", [USER, "stranger"])
def test_the_rarer_item_never_falls_as_alpha_rises(client, user):
    common, rare = "i2-0", "i2-12"
    leaders = [
        ids(posted(client, user_id=user, candidates=[common, rare], alpha=step / 10))[0]
        for step in range(11)
    ]
    assert leaders[-1] == rare
    assert leaders == sorted(leaders, key=rare.__eq__)


def test_a_session_is_served_like_its_items_and_does_not_hold_them(client):
    answer = posted(client, history=["i2-0", "i2-1", "no such item"], k=5)
    assert (answer["user_id"], answer["source"]) == (None, "personal")
    assert {group_of(item) for item in ids(answer)} == {"2"}
    assert not {"i2-0", "i2-1"} & set(ids(answer))
    assert posted(client, history=["no such item"])["source"] == "popular"


def test_a_session_adds_to_a_users_history_and_moves_their_scores(client):
    def rank_of_the_sessions_group(session):
        listed = ids(posted(client, user_id=USER, history=session, k=1000, include_seen=True))
        return sum(at for at, item in enumerate(listed) if item[1] == "2" and item not in basket)

    basket = ["i2-0", "i2-1", "i2-2"]
    assert rank_of_the_sessions_group(basket) < rank_of_the_sessions_group([])
    listed = ids(posted(client, user_id=USER, history=[*basket, "i2-0"], k=1000))
    assert len(listed) == 100 - len(SEEN) - len(basket)
    assert not {*basket, *SEEN} & set(listed)


def test_candidates_keep_the_order_of_the_whole_list(client):
    whole = top(client, USER, k=30)
    chosen = whole[::3]
    assert ids(posted(client, user_id=USER, candidates=[*reversed(chosen), "unknown"])) == chosen
    assert ids(posted(client, user_id=USER, candidates=[])) == []


def test_similar_items_share_the_group_and_never_the_id(client):
    listed = ids(ok(client.get("/similar/i3-2?k=5&include_seen=true")))
    assert {group_of(item) for item in listed} == {"3"} and "i3-2" not in listed
    assert "PUT /items" in refused(client.get("/similar/unknown"), 404)


def test_categories_narrow_a_list_whatever_their_case(client):
    for item, category in [("i0-1", "Tea"), ("i2-1", "Cups"), ("i3-1", "Pots")]:
        put_item(client, item, categories=[category])
    assert sorted(top(client, USER, category=["tea", " Cups "])) == ["i0-1", "i2-1"]
    assert ids(posted(client, user_id=USER, category="Pots")) == ["i3-1"]


def test_explain_gives_the_terms_of_the_score_and_the_likes_behind_it(client):
    put_item(client, top(client, USER, alpha=0.25)[0], title="Teapot")
    first = list_for(client, USER, alpha=0.25, explain=True)["items"][0]
    assert first["score"] == pytest.approx(0.75 * first["relevance"] + 0.25 * first["weight"])
    assert first["title"] == "Teapot" and first["popularity"] > 0
    assert first["because"] and set(first["because"]) <= SEEN


def test_a_preview_is_the_same_list_with_no_id(client):
    preview = list_for(client, USER, preview=True)
    assert "list_id" not in preview and ids(preview) == top(client, USER)


def test_settings_give_the_defaults_and_requests_override_them(shop_home):
    defaults = {"default_alpha": 0.5, "default_weights": "coverage", "default_include_seen": True}
    with open_client(Settings(home=shop_home, **defaults)) as client:
        answer = list_for(client, USER, k=100)
        assert (answer["alpha"], answer["weights"], len(answer["items"])) == (0.5, "coverage", 100)
        answer = list_for(client, USER, k=100, alpha=0, include_seen=False)
        assert (answer["alpha"], len(answer["items"])) == (0, 100 - len(SEEN))


def test_the_fast_path_answers_as_the_framework_does(client, monkeypatch):
    post_event(client, "a/b\n", "i0-0")
    queries = ["", "k=3&k=4", "k=1000&explain=1", "exclude=i1-0&exclude=i0-1&alpha=.5&scale=raw"]
    queries += ["alpha=", "k=", "tag=", "category=", "weights=none", "x=1", "include_seen=yes"]
    queries += [
        "alpha=0.25",
        "alpha=0.6&k=3",
        "alpha=0.2&alpha=0.3",
        "exclude=alpha=0.5",
        "alpha=0.1x",
    ]
    paths = [f"/recommend/{USER}", "/recommend/a%2Fb%0A", "/recommend/", "/similar/i0-0"]
    bodies = [{}, {"user_id": USER, "history": ["i1-0", 7]}, {"candidates": []}, {"kk": 1}]

    def answers():
        urls = [f"{path}?preview=true&{query}" for path in paths for query in queries]
        responses = list(map(client.get, urls))
        responses += [client.post("/recommend", json={"preview": True} | body) for body in bodies]
        return [(response.status_code, response.text) for response in responses]

    async def counting(self, scope, receive):
        found, receive = await match(self, scope, receive)
        matched.append(found is not None)
        return found, receive

    async def never(self, scope, receive):
        return None, receive

    match, matched = FastPath.match, []
    monkeypatch.setattr(FastPath, "match", counting)
    direct = answers()
    monkeypatch.setattr(FastPath, "match", never)
    assert answers() == direct
    assert {status for status, _ in direct} == {200, 422}
    # Every request that gets a list gets it on the fast path.
    assert all(hit for hit, (status, _) in zip(matched, direct, strict=True) if status == 200)


def test_the_answer_to_head_is_not_counted_as_a_list(shop_home):
    with open_client(Settings(home=shop_home)) as client:
        for path in (f"/recommend/{USER}", "/similar/i0-0"):
            assert client.head(path).is_success and client.get(path).is_success
    with open_client(Settings(home=shop_home)) as client:
        assert ok(client.get("/metrics/bias"))["lists"] == 2


def test_the_shared_shop_serves_a_model_with_offsets(client):
    assert any(ok(client.get(f"/items/i0-{number}"))["offset"] for number in range(5))


def test_before_any_model_lists_say_what_to_do(empty_client):
    assert ok(empty_client.get("/healthz")) == {"status": "ok"}
    for path in ["/recommend/ann", "/similar/tea", "/readyz"]:
        response = empty_client.get(path)
        assert "fairtail train" in refused(response, 503)
        assert response.headers["Retry-After"]
