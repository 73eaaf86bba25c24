import json

from typer.testing import CliRunner

from fairtail_service.cli import app
from tests.support.planted import taste_groups
from tests.support.service import run_cli


def test_with_no_method_named_it_says_which_is_best_and_writes_its_files(tmp_path):
    events, out = tmp_path / "events.csv", tmp_path / "new" / "out"
    events.write_text("\n".join(f"{i};{u}" for u, i in [("who", "what"), *taste_groups(likes=14)]))
    options = ["--user", "who", "--item", "what", "--set", "preset=fast", "--k", "5"]
    result = CliRunner().invoke(app, ["evaluate", str(events), "--out", str(out), *options])

    assert result.exit_code == 0, result.output
    assert "mf+ipl lambda_f=0" in result.stdout and "blend alpha=0.5" in result.stdout
    summary = json.loads((out / "results.json").read_text())["summary"]
    ndcg = {line["method"]: line["mean"]["ndcg"] for line in summary if not line["alpha"]}
    assert min(ndcg["blend"], ndcg["mf"]) > ndcg["popular"] > ndcg["random"]
    names = {path.name for path in out.iterdir()}
    assert names == {"results.json", "split.csv", "lists.parquet", "report.html"}


def test_too_little_data_gets_one_message_and_leaves_nothing(tmp_path):
    events = tmp_path / "events.csv"
    events.write_text("user_id,item_id\nann,milk\n")
    result = run_cli("evaluate", events, "--out", tmp_path / "out", home=tmp_path / "home")
    assert result.returncode == 1 and "10 likes or more" in result.stderr
    assert "Traceback" not in result.stderr and list(tmp_path.iterdir()) == [events]
