import json
from statistics import stdev

import pandas as pd
import pytest

from fairtail.data.catalogue import Item
from fairtail.errors import BadInput
from fairtail.evaluation.charts import sections
from fairtail.evaluation.compare import evaluate
from fairtail.evaluation.methods import candidates
from fairtail.evaluation.output import save
from fairtail.evaluation.table import as_text
from tests.support.planted import events_of, taste_groups, timed_shop

EVENTS = events_of(taste_groups(users=60, likes=14))
QUICK = {"epochs": 10, "steps": 5, "dimensions": 4, "gamma": 1.5}


@pytest.fixture(scope="module")
def evaluation():
    return evaluate(
        EVENTS,
        methods=["mf+ipl", "popular"],
        settings=QUICK,
        seeds=2,
        lambda_fs=[0.5],
        alphas=[0.9],
        weights=["popularity", "value"],
        k=5,
        catalogue={name: Item(value=float(name.split("-")[1])) for name in EVENTS.item_ids},
    )


@pytest.fixture(scope="module")
def folder(evaluation, tmp_path_factory):
    folder = tmp_path_factory.mktemp("evaluation")
    save(evaluation, folder, "<script>alert(1)</script>.csv")
    return folder


def test_sweeps_seeds_and_the_verdict(evaluation):
    lines = {line.variant.label: line for line in evaluation.summaries}
    assert list(lines)[:4] == ["mf+ipl", "mf+ipl lambda_f=0", "mf+ipl lambda_f=0.5", "popular"]
    plain = lines["mf+ipl"]
    assert plain.mean["recall"] > 2 * lines["popular"].mean["recall"]
    assert lines["mf+ipl alpha=0.9 popularity"].mean["rp"] < plain.mean["rp"]
    assert lines["mf+ipl alpha=0.9 value"].mean["hit_value"] > plain.mean["hit_value"]
    recalls = [run.measures["recall"] for run in evaluation.runs if run.variant == plain.variant]
    assert plain.spread["recall"] == stdev(recalls) > 0
    assert "Best: mf+ipl." in as_text(evaluation)


def test_timed_events_are_replayed_by_default_and_strangers_are_counted():
    evaluation = evaluate(timed_shop(), methods=["own", "recent", "popular"], include_seen=True)
    own, recent, popular = (line.mean["ndcg"] for line in evaluation.summaries)
    assert evaluation.protocol == "replay" and min(own, recent) > 1.2 * popular
    assert f"{evaluation.data['strangers']} of them (" in as_text(evaluation)


def test_a_method_scores_the_same_alone_as_after_one_that_shares_its_first_stage():
    alone, after = (
        evaluate(EVENTS, methods=methods, settings=QUICK).runs[-1].measures
        for methods in (["mf+po"], ["mf+ipw", "mf+dpr", "mf+po"])
    )
    assert alone == after


def test_the_saved_split_and_lists_give_the_saved_figures(folder):
    split, lists = pd.read_csv(folder / "split.csv"), pd.read_parquet(folder / "lists.parquet")
    run = json.loads((folder / "results.json").read_text())["runs"][0]
    mine = lists[(lists.method == "mf+ipl") & lists.lambda_f.isna() & (lists.alpha == 0)]
    found = mine[mine.seed == 0].merge(split, on=["seed", "user_id", "item_id"])
    assert set(found.part) == {"test"}
    likes = split[(split.seed == 0) & (split.part == "test")].groupby("user_id").size()
    assert (found.groupby("user_id").size() / likes).fillna(0).mean() == pytest.approx(
        run["recall"]
    )


def test_the_report_draws_every_chart_from_one_file(folder, browser):
    page, faults, requests = browser.new_page(), [], []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda request: requests.append(request.url))
    page.goto((folder / "report.html").as_uri())
    page.wait_for_function("document.querySelectorAll('.chart:has(.trace)').length == 11")
    assert "<script>alert(1)</script>.csv" in page.inner_text("h1")
    assert (faults, len(requests)) == ([], 1)


def test_charts_are_in_the_tables_percent_and_name_each_lambda_f(evaluation):
    frontier, price, *_ = sections(evaluation)
    plain = next(line for line in evaluation.summaries if line.variant[:3] == ("popular", None, 0))
    drawn = next(trace for trace in frontier.charts[0].traces if trace["name"] == "popular")
    assert drawn["y"] == pytest.approx([100 * plain.mean["ndcg"]])
    swept = price.charts[0].traces[0]
    assert "text" in swept["mode"] and "λ 0.5" in swept["text"]


@pytest.mark.parametrize(
    ("methods", "values", "planned"),
    [
        ([], {"model": "mf"}, [("mf+ipl", None), ("mf+ipl", 0)]),
        (["mf", "mf+none", "blend"], {}, [("mf", None), ("blend", None)]),
        (["mf+ipl"], {"lambda_f": 0}, [("mf+ipl", 0)]),
    ],
)
def test_what_is_trained(methods, values, planned):
    found = candidates(methods, values, [], timed=False)
    assert [(c.method, c.settings.lambda_f) for c in found] == planned


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"methods": ["svd"]}, "no method 'svd'"),
        ({"methods": ["popular+ipl"]}, "no method"),
        ({"methods": ["popular"], "lambda_fs": [1]}, "needs a method with IPL"),
        ({"lambda_fs": [-1]}, "lambda_f"),
        ({"alphas": [2]}, "alpha must"),
        ({"weights": ["value"]}, "needs items with a value"),
        ({"weights": ["margin"]}, "no weights named"),
        ({"seeds": 0}, "seeds"),
        ({"cut_off": "soon"}, "The cut-off is neither"),
        ({"protocol": "ipl", "include_seen": True}, "for protocol replay"),
    ],
)
def test_refusals(options, says):
    with pytest.raises(BadInput, match=says):
        evaluate(EVENTS, **options)
