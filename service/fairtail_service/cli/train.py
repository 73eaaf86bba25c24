"""`fairtail train`, `worker` and `jobs`."""

import signal
import time
from typing import Annotated, Any

import typer

from fairtail_service.cli.assignments import SetOption, format_assignments, parse_assignments
from fairtail_service.cli.opening import opened

commands = typer.Typer()
jobs = typer.Typer(help="List training jobs, or cancel one.", no_args_is_help=True)
commands.add_typer(jobs, name="jobs")


@commands.command()
def train(
    assignments: SetOption = None,
    reset: Annotated[
        bool, typer.Option("--reset", help="Leave out the settings given to the live version.")
    ] = False,
) -> None:
    """Train a model, register it and, if it passes the gate, make it live.

    Settings given to the live version are repeated, with those of --set on top.
    """
    from fairtail.training import distributed
    from fairtail_service.jobs.training import assist

    requested = parse_assignments(assignments)
    for stop in (signal.SIGINT, signal.SIGTERM):  # A shell's background job starts deaf to SIGINT.
        signal.signal(stop, signal.default_int_handler)
    with distributed.joined():
        if distributed.rank() == 0:
            _train(requested, reset)
        else:
            assist()


def _train(requested: dict[str, Any], reset: bool) -> None:
    from fairtail_service.cli import describe
    from fairtail_service.cli.progress import stages
    from fairtail_service.jobs.effective_settings import combine
    from fairtail_service.jobs.training import train_now
    from fairtail_service.registry import versions

    with opened() as (settings, database):
        with database.read() as connection:
            live = None if reset else versions.get_live(connection)
        kept = combine(settings.train, live, requested).inherited
        if live and kept:
            print(
                f"Keeping from version {live.version}: {format_assignments(kept)} "
                "(--reset leaves these out).",
                flush=True,
            )
        try:
            with stages() as progress:
                job = train_now(database, settings, requested, reset=reset, progress=progress)
        except KeyboardInterrupt:
            typer.echo("Training was interrupted.", err=True)
            raise
        with database.read() as connection:
            version = versions.get_version(connection, job.model_version or 0)
            describe.outcome(version, versions.live_version(connection))


@commands.command()
def worker() -> None:
    """Run queued and scheduled training jobs, with no API."""
    from fairtail_service.jobs.worker import working
    from fairtail_service.logs import configure_logs
    from fairtail_service.settings import load_settings

    configure_logs()
    received: list[int] = []
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda number, _: received.append(number))
    with working(load_settings()):
        print("Waiting for training jobs.", flush=True)
        while not received:  # A signal that lands on another thread would never end a plain wait.
            time.sleep(0.2)


@jobs.command("list")
def list_jobs() -> None:
    """Show the latest 20 jobs."""
    from fairtail_service.cli import describe
    from fairtail_service.jobs import queue

    with opened() as (_, database), database.read() as connection:
        describe.job_list(queue.recent_jobs(connection, 20))


@jobs.command()
def cancel(job_id: int) -> None:
    """Stop a queued or running job. It publishes nothing."""
    from fairtail_service.jobs import queue

    with opened() as (_, database), database.write() as connection:
        queue.cancel(connection, job_id)
    print(f"Job {job_id} is cancelled.")
