import re
import subprocess
import sys

from tests.support.calls import ok

CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_schema_conformance",
]


def test_schemathesis_finds_no_server_error_and_no_answer_outside_the_schema(
    start_server, shop_home, tmp_path
):
    server = start_server(shop_home, "--no-worker")
    # The first id that it tries, so that it meets an item as well as a 404.
    ok(server.http.put("/items", json=[{"item_id": "0", "title": "Tea", "value": 1}]))
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json"]
    command += ["--checks", ",".join(CHECKS), "--phases", "fuzzing"]
    command += ["--seed", "1", "--max-examples", "25"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_docs_page_needs_nothing_from_elsewhere(empty_client):
    links = re.findall(r'(?:src|href)="(.*?)"', empty_client.get("/docs").text)
    assert links and all(link.startswith("docs/") for link in links)
    assert all(empty_client.get(link).is_success for link in links)
