import re
import subprocess
from pathlib import Path

import sqlalchemy as sa
import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.support.calls import list_for
from tests.support.servers import program
from tests.support.shoppers import bias_after, like, post

ALERTS = Path(__file__).parents[3] / "docs" / "alerts.yml"


def scrape(client):
    """By name, then the values of its labels."""
    families = text_string_to_metric_families(client.get("/metrics").raise_for_status().text)
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


def test_gauges_repeat_the_bias_answer_and_every_alert_names_a_real_metric(client):
    served = list_for(client, "u0-0")
    post(client, like(served, served["items"][0]["item_id"]))
    bias, samples = bias_after(client, 1), scrape(client)
    assert samples["fairtail_bias_ctr",] == 0.1
    assert samples["fairtail_bias_fair_share", "tail"] == bias["segments"]["tail"]["fair_share"]
    assert ("fairtail_bias_di",) not in samples
    assert samples["fairtail_model_version",] == samples["fairtail_serving_version",] == 1
    assert samples["fairtail_jobs", "succeeded"] == 1
    assert samples["fairtail_last_job_unpromoted",] == 0
    assert set(re.findall(r"fairtail_\w+", ALERTS.read_text())) <= {name for name, *_ in samples}


def test_prometheus_accepts_the_rules_and_pages_for_a_dead_server(tmp_path):
    def alerting(minutes, *labels):
        query = 'count by (instance) (ALERTS{alertname="FairtailServerDown", alertstate="firing"})'
        samples = [{"labels": each, "value": 1} for each in labels]
        return {"expr": query, "eval_time": f"{minutes}m", "exp_samples": samples}

    series = {
        'up{job="fairtail", instance="a"}': "1x20",
        'up{job="fairtail", instance="b"}': "1x5 0x14",
        'fairtail_database_up{job="fairtail", instance="a"}': "1x20",
    }
    case = {
        "input_series": [{"series": name, "values": values} for name, values in series.items()],
        "promql_expr_test": [alerting(5), alerting(10, '{instance="b"}')],
    }
    tests = {"rule_files": [str(ALERTS)], "tests": [{"interval": "1m"} | case]}
    (tmp_path / "test.yml").write_text(yaml.safe_dump(tests))
    subprocess.run([program("promtool"), "test", "rules", tmp_path / "test.yml"], check=True)


def test_callers_cannot_multiply_the_labels(empty_client):
    for number in range(3):
        empty_client.get(f"/recommend/user-{number}")
        empty_client.request(f"ODD{number}", f"/nowhere/{number}")
    counts = {key[1:]: n for key, n in scrape(empty_client).items() if key[0].endswith("_count")}
    assert sorted((method, status, n) for (method, _, status), n in counts.items()) == [
        ("GET", "503", 3),
        ("other", "404", 3),
    ]


def test_a_scrape_still_answers_while_the_database_is_down(client, shop_home):
    database = client.app.state.context.database
    working, database.engine = database.engine, sa.create_engine(f"sqlite:///{shop_home}/no/such")
    samples = scrape(client)
    database.engine = working
    assert (samples["fairtail_database_up",], samples["fairtail_serving_version",]) == (0, 1)
    assert scrape(client)["fairtail_database_up",] == 1
