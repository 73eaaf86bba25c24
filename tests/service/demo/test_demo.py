import os
import re
import subprocess
from pathlib import Path

import httpx
import psutil

from tests.support.service import FAIRTAIL, eventually
from tests.support.shoppers import bias_of


def verdict_on_the_tails_share(http):
    response = http.get("/experiments/more-long-tail")
    arms = response.json().get("arms")
    return arms and arms[1]["versus_baseline"]["tail_share"]["verdict"]


def test_the_demo_reaches_a_verdict_and_touches_nothing_of_the_users(tmp_path):
    theirs, log = tmp_path / "theirs", tmp_path / "demo.log"
    theirs.mkdir()
    (theirs / "fairtail.toml").write_text(f'database_url = "sqlite:///{theirs}/real.db"\n')
    with log.open("w") as output:
        demo = subprocess.Popen(
            [*FAIRTAIL, "demo", "--port", "0"],
            cwd=theirs,
            env=os.environ | {"FAIRTAIL_ARTIFACT_URL": str(theirs / "models")},
            stdout=output,
        )
    try:
        url = eventually(lambda: re.search(r"dashboard is at (\S+)", log.read_text()), 240)[1]
        with httpx.Client(base_url=url, trust_env=False, timeout=60) as http:
            assert eventually(lambda: verdict_on_the_tails_share(http), 180) == "higher"
            eventually(lambda: bias_of(http)["revenue"] > 0, 60)
            assert http.get("/dashboard/about").json() == {"simulated": True}
            bias = bias_of(http)
        loaded = [library.path for library in psutil.Process(demo.pid).memory_maps()]
        assert not [path for path in loaded if "libtorch" in path]
    finally:
        demo.terminate()
    assert demo.wait(30) == 0
    assert (bias["labels"]["tag"], bias["labels"]["alpha"]) == (["home"], [0, 0.15])
    assert bias["value_won"] > 0
    assert bias["over_served"][0]["title"]
    assert [path.name for path in theirs.iterdir()] == ["fairtail.toml"]
    assert not Path(re.search(r"shoppers in (.+)", log.read_text())[1]).exists()
