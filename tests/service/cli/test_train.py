import os
import signal
import subprocess
import sys

import numpy as np
import pytest
from typer.testing import CliRunner

from fairtail_service.cli import app
from fairtail_service.jobs import queue
from fairtail_service.storage.events import Event, add_events
from tests.support.planted import taste_groups
from tests.support.servers import spare_port
from tests.support.service import eventually, run_cli
from tests.support.traffic import ENDLESS, TRAIN_ENDLESSLY, has_exited, trainer_of


@pytest.fixture
def site(open_site):
    return open_site()


@pytest.fixture
def fairtail(site):
    def run(command):
        variables = {"FAIRTAIL_HOME": str(site.home)}
        return CliRunner().invoke(app, command, env=variables, catch_exceptions=False)

    terminate = signal.getsignal(signal.SIGTERM)
    yield run
    signal.signal(signal.SIGTERM, terminate)


def test_train_shows_progress_and_says_what_became_of_the_model(fairtail):
    first = fairtail("train --set preset=fast --set min_likes=6")
    assert "loading events" in first.stderr and "publishing" in first.stderr
    assert "1,600 likes by 160 users" in first.stdout and "Version 1 is live" in first.stdout

    second = fairtail("train --set model=random").stdout
    assert "Keeping from version 1: min_likes=6 " in second
    assert "NOT promoted, so version 1 stays live" in second and "less accurate" in second
    assert "fairtail models promote 2" in second
    assert "less accurate" in fairtail("jobs list").stdout


def test_models_can_be_listed_promoted_and_rolled_back(site, fairtail):
    assert "No models yet" in fairtail("models list").stdout
    site.train(), site.train({"model": "random"})
    _, second, first = fairtail("models list").stdout.splitlines()
    assert "not promoted" in second and "random" in second and first.split()[:2] == ["1", "live"]

    assert fairtail("models promote 2").stdout == "Version 2 is live.\n"
    assert fairtail("models rollback").stdout == "Version 1 is live.\n"
    assert site.live() == 1


def test_show_gives_the_curves_and_points_to_include_seen_when_likes_repeat(site, fairtail):
    site.train()
    site.write(add_events, [Event(*pair, 1_700_000_001_000) for pair in taste_groups()])
    site.train()
    once, twice = fairtail("models show 1").stdout, fairtail("models show").stdout
    assert "weights=popularity" in once and "weights=coverage" in once
    assert "include_seen" not in once
    assert "50% of liking events" in twice and "include_seen" in twice


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ("train --set modle=mf", 2, "modle: there is no such"),
        ("models show", 1, "No model is live"),
    ],
)
def test_a_mistake_gets_one_line_and_an_exit_code(site, arguments, code, message):
    result = run_cli(*arguments.split(), home=site.home)
    assert (result.returncode, len(result.stderr.splitlines())) == (code, 1)
    assert message in result.stderr
    assert not site.read(queue.recent_jobs, 1)


@pytest.mark.parametrize("way", ["Ctrl-C", "jobs cancel"])
def test_training_can_be_stopped(site, fairtail, start_command, way):
    command = start_command(*TRAIN_ENDLESSLY, home=site.home)
    eventually(lambda: (job := site.read(queue.active_job)) and job.stage != "starting", 60)
    if way == "Ctrl-C":
        command.send_signal(signal.SIGINT)
    else:
        fairtail("jobs cancel 1")
    output, _ = command.communicate(timeout=120)
    assert command.returncode != 0 and "Traceback" not in output
    assert ("interrupted" if way == "Ctrl-C" else "cancelled") in output
    assert site.job(1).status == "cancelled"
    assert not site.versions() and not site.stray_files()


def test_a_stopped_worker_hands_its_job_back(site, start_command):
    job_id = site.queue(ENDLESS)
    worker = start_command("worker", home=site.home, **site.variables)
    trainer = trainer_of(worker)
    worker.terminate()
    assert worker.wait(30) == 0 and has_exited(trainer)
    assert site.job(job_id).status == "queued"


def test_under_torchrun_two_ranks_publish_one_version_like_a_single_process(site):
    asked = {"model": "mf", "gamma": 1.5, "epochs": 3, "steps": 10, "dimensions": 8}
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    torchrun += ["--master-addr", "127.0.0.1", "--master-port", str(spare_port())]
    train = ["-m", "fairtail_service", "train", *(f"--set={k}={v}" for k, v in asked.items())]
    variables = os.environ | {"FAIRTAIL_HOME": str(site.home), "GLOO_SOCKET_IFNAME": "lo"}
    result = subprocess.run([*torchrun, *train], env=variables, capture_output=True, text=True)

    assert result.returncode == 0, result.stderr
    assert result.stdout.count("Version 1 is live") == 1
    assert len(site.read(queue.recent_jobs, 9)) == 1
    site.train(asked, reset=True)
    shared, alone = (site.registry.load(number).embeddings.items for number in (1, 2))
    assert np.allclose(shared, alone, atol=1e-3)
