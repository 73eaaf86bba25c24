"""Versions and jobs, for people to read."""

from collections.abc import Sequence
from datetime import datetime

from fairtail.report import BASELINES, CurvePoint, Report
from fairtail.training.figures import CURVE_K
from fairtail_service.cli.assignments import format_assignments
from fairtail_service.cli.tables import print_table
from fairtail_service.jobs.queue import Job
from fairtail_service.registry.versions import Version

_MANY_REPEATS = 0.2


def outcome(version: Version, live: int | None) -> None:
    """The end of `fairtail train`."""
    _summary(version.report)
    number = version.version
    if version.reason is None:
        print(
            f"\nVersion {number} is live. `fairtail models show` gives its trade-offs over alpha."
        )
    else:
        print(f"\nVersion {number} is registered but NOT promoted, so version {live} stays live.")
        print(f"{version.reason}\nTo serve it anyway: fairtail models promote {number}")


def version_in_full(version: Version) -> None:
    report = version.report
    _field(
        "Version", f"{version.version} ({_status(version)}), trained {_time(version.created_at)}"
    )
    if version.reason:
        _field("Gate", version.reason)
    _summary(report)
    if report.tuned:
        _field("Tuned", " ".join(f"{name}={value:.4g}" for name, value in report.tuned.items()))
    _field("File", f"{version.artifact}, {version.size_bytes / 1e6:,.1f} MB")
    _field("SHA-256", version.checksum)
    for weights, points in report.curves.items():
        print(f"\nTrade-off with weights={weights}: {report.curve_users:,} lists of {CURVE_K}")
        _curve(points)
    if report.curves:
        print(
            "\nAPL is the long tail's share of all slots, and LCC the share of its items shown."
            "\nDI is how unevenly items get their due: lower is fairer."
        )


def version_list(versions: Sequence[Version]) -> None:
    if not versions:
        print("No models yet. Import events, then run `fairtail train`.")
        return
    rows = []
    for version in versions:
        report, figures = version.report, version.report.validation
        numbers = [getattr(figures, name, None) for name in ("ndcg", "recall", "di", "apl", "lcc")]
        about = version.version, _status(version), _time(version.created_at), _method(report)
        rows.append([*about, f"{report.data.likes:,}", *map(_number, numbers)])
    print_table(
        ["Version", "Status", "Trained", "Model", "Likes", "NDCG", "Recall", "DI", "APL", "LCC"],
        rows,
    )


def job_list(jobs: Sequence[Job]) -> None:
    if not jobs:
        print("No jobs yet. Run `fairtail train`, or POST /retrain.")
        return
    rows = []
    for job in jobs:
        doing = f"{job.stage} {job.progress:.0%}" if job.status == "running" else ""
        about = job.job_id, job.status, job.origin, _time(job.created_at), job.model_version or ""
        rows.append([*about, "Promoted." if job.promoted else job.reason or doing])
    print_table(["Job", "Status", "From", "Created", "Version", "Outcome"], rows)


def _summary(report: Report) -> None:
    data, figures = report.data, report.validation
    _field("Model", _method(report))
    if chosen := report.settings.model_dump(mode="json", exclude_defaults=True):
        _field("Settings", format_assignments(chosen))
    rule = (
        "" if data.min_rating is None else f" (a rating of {data.min_rating:g} or more is a like)"
    )
    _field("Data", f"{data.likes:,} likes by {data.users:,} users, in {data.events:,} events{rule}")
    segments = ", ".join(f"{count:,} {name}" for name, count in data.segments.items())
    _field("Items", f"{data.items:,} ({segments})")
    named = [f"{name} ({meaning})" for name, meaning in data.types.items() if name]
    if named:
        _field("Types", ", ".join(name if name.isprintable() else ascii(name) for name in named))
    _field("Repeats", f"{data.repeat_share:.0%} of liking events repeat an earlier like")
    if data.repeat_share >= _MANY_REPEATS:
        _field("", "Lists leave out what a user has seen; include_seen=true lets it return.")
    if figures:
        _field(
            "Accuracy",
            f"NDCG@{figures.k} {figures.ndcg:.3f} "
            f"({BASELINES[figures.baseline]}: {figures.baseline_ndcg:.3f}), "
            f"recall {figures.recall:.3f}, precision {figures.precision:.3f}",
        )
        _field(
            "Bias",
            f"DI {_number(figures.di)} (noise floor {_number(figures.di_floor)}, gamma "
            f"{report.gamma:.2f}), APL {_number(figures.apl)}, LCC {_number(figures.lcc)}",
        )
        basis = f"{figures.likes:,} likes held out at random"
        if figures.split == "time":
            basis = (
                f"a replay of the latest tenth of the events ({figures.users:,} lists, "
                f"{figures.strangers:,} of them for strangers)"
            )
        _field("", f"Both on {basis}, before the refit on everything.")
    for note in report.notes:
        _field("Note", note)


def _curve(points: Sequence[CurvePoint]) -> None:
    names = "precision", "recall", "ndcg", "apl", "lcc", "di", "mean_value"
    rows = [[f"{p.alpha:g}", *(_number(getattr(p, name)) for name in names)] for p in points]
    print_table(["Alpha", "Precision", "Recall", "NDCG", "APL", "LCC", "DI", "Mean value"], rows)


def _status(version: Version) -> str:
    if version.live:
        return "live"
    return "was live" if version.promoted_at else "not promoted"


def _method(report: Report) -> str:
    settings = report.settings
    return settings.model + ("" if settings.debiasing == "none" else f"+{settings.debiasing}")


def _time(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M} UTC"


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:,.3f}"


def _field(name: str, text: str) -> None:
    print(f"{name:<9} {text}")
