import numpy as np
import pytest
import sqlalchemy as sa

from fairtail.errors import BadInput, Diverged, TooLittleData
from fairtail_service.errors import Conflict
from fairtail_service.jobs import leases, queue, resources, training
from fairtail_service.jobs.publishing import LeaseLost, learned_from_undone_events
from fairtail_service.registry import gate
from tests.support.planted import taste_groups
from tests.support.registry import FAST
from tests.support.service import eventually


def at(stage, action):
    """A progress callback that acts on reaching a stage."""
    return lambda reached, _: action() if reached == stage else None


def test_the_database_itself_allows_one_active_job(site):
    site.queue()
    with pytest.raises(sa.exc.IntegrityError):
        site.queue()


def test_too_little_data_fails_the_job_and_writes_nothing(open_site):
    site = open_site(likes=[("a", "x")])
    with pytest.raises(TooLittleData):
        site.train()
    assert site.job(1).status == "failed"
    assert "Too little data" in site.job(1).reason
    assert not site.versions() and not site.stray_files()


def test_a_model_that_is_not_finite_fails_the_job_and_the_old_one_stays_live(site, monkeypatch):
    def diverge(*arguments, train=training.train, **options):
        trained = train(*arguments, **options)
        trained.model.embeddings.items[0, 0] = np.nan
        return trained

    site.train()
    monkeypatch.setattr(training, "train", diverge)
    with pytest.raises(Diverged):
        site.train()
    assert (site.job(2).status, site.live(), list(site.versions())) == ("failed", 1, [1])


def test_settings_that_cannot_fit_are_refused_before_training(open_site, monkeypatch):
    monkeypatch.setattr(resources, "memory_limit", lambda: 2_000_000)
    site = open_site()
    with pytest.raises(BadInput, match=r"160 users and 100 items.*Lower dimensions"):
        site.train(FAST | {"dimensions": 512})
    assert site.train(FAST | {"dimensions": 16}).promoted


def test_the_model_after_an_undo_is_not_measured_against_one_that_learned_the_bad_import(
    store, database_url, open_site
):
    rng = np.random.default_rng(0)
    noise = [(f"u{user}", f"i{item}") for user in range(300) for item in rng.choice(200, 10)]
    site = open_site(likes=noise, database_url=database_url)
    # So easy to predict that no honest model could match its figures.
    easy = taste_groups(groups=30, users=30, items=12)
    bad = store.import_events("user,item\n" + "".join(f"{user},{item}\n" for user, item in easy))
    assert site.train().promoted
    store.undo(store.import_events("user,item\nlater,i1\n"))
    assert not site.read(learned_from_undone_events, site.versions()[1])

    store.undo(bad)
    assert site.train().promoted
    bad_model, clean = site.versions()[1], site.versions()[2]
    assert gate.objection(clean.report, bad_model.report, site.settings.gate_tolerance)
    assert not site.read(learned_from_undone_events, clean)


def test_a_second_run_is_refused_while_one_is_running(site):
    def again():
        with pytest.raises(Conflict, match="fairtail jobs cancel 1"):
            site.train()

    assert site.train(progress=at("publishing", again)).promoted


def test_a_job_that_no_worker_has_taken_does_not_block_the_command(site):
    waiting = site.queue()
    assert site.train().promoted
    assert site.job(waiting).status == "cancelled"


def test_progress_reaches_the_job(site):
    wait = lambda: eventually(lambda: site.job(1).stage == "publishing")  # noqa: E731
    assert site.train(progress=at("publishing", wait)).progress == 1


def test_a_job_cancelled_at_the_last_moment_publishes_nothing(site):
    with pytest.raises(LeaseLost):
        site.train(progress=at("publishing", lambda: site.write(queue.cancel, 1)))
    assert site.job(1).status == "cancelled"
    assert not site.versions() and not site.stray_files()


def test_a_promotion_during_training_is_not_undone(site):
    site.train(), site.train()
    job = site.train(progress=at("publishing", site.registry.rollback))
    assert (job.model_version, job.promoted, site.live()) == (3, False, 1)
    assert "Version 1 was made live" in job.reason


def test_a_retrain_keeps_the_live_settings_unless_it_is_reset(open_site):
    site = open_site()
    site.train(FAST | {"min_likes": 9, "gamma": 1.2})
    site.train({})
    site.train(FAST, reset=True)
    kept, reset = site.versions()[2].report, site.versions()[3].report
    assert (kept.settings.preset, kept.settings.min_likes, kept.gamma) == ("fast", 9, 1.2)
    assert (reset.settings.min_likes, reset.gamma) == (5, 1.5)


def test_another_hosts_job_is_taken_over_when_its_lease_ends_but_not_for_ever(site, tmp_path):
    job_id = site.queue()
    for _ in range(leases.MOST_ATTEMPTS):
        assert site.job(job_id).status == "queued"
        with leases.Lease(site.database, tmp_path / "other host") as lease:
            site.write(lease.take, site.job(job_id))
        assert site.write(leases.active_job, site.home).status == "running"
        site.write(lambda connection: queue.update(connection, job_id, lease_until=0))
        site.write(leases.active_job, site.home)
        with pytest.raises(LeaseLost):
            training.attempt(site.registry, site.settings, lease.token, lambda *_: None)
    assert site.job(job_id).status == "failed"
    assert "killed or lost. Gave up after 3 attempts" in site.job(job_id).reason
