import os
from datetime import timedelta

import psutil

from fairtail_service.jobs import queue
from fairtail_service.jobs.worker import working
from tests.support.registry import FAST
from tests.support.service import TRAINING_SECONDS, eventually
from tests.support.traffic import ENDLESS, has_exited, trainer_of


def test_a_retrain_is_due_after_the_period_and_only_with_new_data(open_site, database_url):
    site = open_site(database_url=database_url, likes=[])
    now, hourly = timedelta(0), timedelta(hours=1)
    assert not site.read(queue.retrain_is_due, hourly)

    site.like([("a", "x"), ("b", "y")])
    assert site.read(queue.retrain_is_due, hourly)
    assert not site.read(queue.retrain_is_due, None)

    site.train(), site.train(), site.registry.rollback()
    assert not site.read(queue.retrain_is_due, now)

    site.like([("b", "x")])
    assert site.read(queue.retrain_is_due, now)
    assert not site.read(queue.retrain_is_due, hourly)


def test_the_worker_retrains_on_schedule_with_the_live_settings(open_site):
    site = open_site(retrain_every="1s")
    site.train(FAST | {"min_likes": 9})
    site.like([("newcomer", "i0-0")])
    with working(site.settings):
        eventually(lambda: site.live() == 2, TRAINING_SECONDS)
    assert site.job(2).origin == "schedule"
    report = site.versions()[2].report
    assert (report.data.users, report.settings.min_likes) == (161, 9)


def test_a_failure_reaches_the_job_in_words(open_site):
    site = open_site(likes=[])
    job_id = site.queue()
    with working(site.settings):
        eventually(lambda: site.job(job_id).status == "failed", TRAINING_SECONDS)
    assert "Too little data" in site.job(job_id).reason


def test_the_trainer_yields_to_serving_and_stops_with_its_worker_or_its_job(open_site):
    site = open_site()
    job_id = site.queue(ENDLESS)
    with working(site.settings):
        trainer = trainer_of(psutil.Process())
        eventually(lambda: trainer.nice() == min(os.nice(0) + 10, 19))
    assert has_exited(trainer)
    assert site.job(job_id).status == "queued"

    with working(site.settings):
        trainer = trainer_of(psutil.Process())
        site.write(queue.cancel, job_id)
        eventually(lambda: has_exited(trainer))
    assert site.job(job_id).status == "cancelled"
    assert not site.versions() and not site.stray_files()
