def test_promoting_an_older_version_is_the_rollback(client, open_site, shop_home):
    open_site(shop_home, likes=[]).train()
    listed = client.get("/models").json()
    assert [(model["version"], model["live"]) for model in listed] == [(2, True), (1, False)]

    assert client.post("/models/1/promote").json()["live"]
    assert client.get("/recommend/u0-0").json()["model_version"] == 1


def test_a_version_carries_its_figures_and_curves(client):
    report = client.get("/models/1").json()["report"]
    assert report["validation"]["ndcg"] > report["validation"]["popular_ndcg"]
    alphas = [point["alpha"] for point in report["curves"]["popularity"]]
    assert (alphas[0], alphas[-1]) == (0, 1)


def test_an_unknown_version_is_not_found(client):
    assert client.get("/models/2").status_code == 404
    assert client.post("/models/-1/promote").status_code == 404
