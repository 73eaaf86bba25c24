"""fairtail against its peers, in one run and on the same cores: `make bench ARGS="serve fit"`."""

from benchmarks import speed_api, speed_commands, speed_library
from benchmarks.data import chosen, print_row

PARTS = {
    "serve": speed_api.against_the_peer,
    "routes": speed_api.other_routes,
    "events": speed_api.posting_events,
    "items": speed_api.editing_items,
    "retrain": speed_api.during_a_retrain,
    "fit": speed_library.fit_against_implicit,
    "bpr": speed_library.fit_against_cornac,
    "sasrec": speed_library.fit_against_sasrec,
    "batch": speed_library.batch_against_implicit,
    "exact": speed_library.agreement_with_exact,
    "commands": speed_commands.everyday_commands,
    "growth": speed_commands.growth,
}

if __name__ == "__main__":
    for name in chosen(list(PARTS)):
        print_row(f"**{name}**")
        PARTS[name]()
