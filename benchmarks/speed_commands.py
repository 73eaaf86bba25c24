"""Whole commands, from their start to their exit, on all cores."""

from benchmarks.data import files_of, print_row
from benchmarks.processes import FAIRTAIL, Cost, run, scratch_home, serving


def everyday_commands() -> None:
    names = "ml-latest-small", "online-retail", "tafeng", "ml-1m", "gowalla"
    _print_costs({name: _costs(name, again=True) for name in names})
    with scratch_home() as home:
        print_row("`fairtail --help`", _cell(run(home, "--help")))
        cost = run(home, "import", "events", *files_of("1m-events"))
        print_row("Import a million CSV rows", _cell(cost), f"{1e6 / cost.seconds:,.0f} rows/s")
        cost = run(home, "evaluate", *files_of("ml-1m"))
        print_row("`evaluate` of MovieLens-1M, with its six usual methods", _cell(cost))
        lightgcn = "--method=lightgcn", "--set=epochs=100", "--set=gamma=1.285"
        cost = run(home, "evaluate", *files_of("gowalla"), *lightgcn)
        print_row("`evaluate` of Gowalla, with 100 epochs of LightGCN", _cell(cost))


def growth() -> None:
    _print_costs({name: _costs(name, again=False) for name in ("2m-events", "20m-events")})


def _costs(name: str, *, again: bool) -> dict[str, Cost]:
    with scratch_home() as home:
        imports = [run(home, "import", "events", path) for path in files_of(name)]
        seconds, peaks = zip(*imports, strict=True)
        costs = {"`import events`": Cost(sum(seconds), max(peaks)), "`train`": run(home, "train")}
        if again:
            costs["`train` again"] = run(home, "train")
            costs["`recommend`, all users"] = run(home, "recommend", "--out", home / "lists.csv")
        with serving([*FAIRTAIL, "serve"], home, pinned=False) as server:
            memory = server.process.memory_info().rss / 1e9
        return costs | {"`serve`, until it answers": Cost(server.startup_seconds, memory)}


def _print_costs(by_set: dict[str, dict[str, Cost]]) -> None:
    print_row("Command", *by_set)
    for command in next(iter(by_set.values())):
        print_row(command, *(_cell(costs[command]) for costs in by_set.values()))


def _cell(cost: Cost) -> str:
    return f"{cost.seconds:.1f} s, {cost.peak_gb:.2f} GB"
