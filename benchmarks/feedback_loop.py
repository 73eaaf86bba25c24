"""Serve, click and retrain for ten rounds in a simulated shop, and print how the bias evolves.

Every method meets the same shop, and is measured against the popularity that it began with.
"""

from collections.abc import Iterator

import numpy as np

from fairtail.data.events import Events
from fairtail.metrics import bias
from fairtail.ranking.item_index import ItemIndex
from fairtail.ranking.profile import Person
from fairtail.ranking.ranker import Query, Ranker
from fairtail.settings import TrainSettings
from fairtail.training.run import train
from fairtail_service.demo.shop import SimulatedShop, user_id

SHOPPERS, ITEMS = 800, 400
ROUNDS, VISITS_PER_ROUND = 10, 4
METHODS = {"BPR": TrainSettings(model="mf", debias="none"), "default": TrainSettings()}
FIGURES = {"Clicks": "{:,}", "Tail's clicks": "{:.0%}", "DI": "{:.2f}", "Coverage": "{:.0%}"}


def play(settings: TrainSettings) -> Iterator[tuple[float | None, ...]]:
    """The `FIGURES` of each round."""
    shop = SimulatedShop(SHOPPERS, ITEMS)
    likes: dict[str, list[str]] = {user_id(shopper): [] for shopper in range(SHOPPERS)}
    for user, item in shop.past_likes():
        likes[user].append(item)
    report, first = None, None
    for _ in range(ROUNDS):
        pairs = [(user, item) for user, items in likes.items() for item in items]
        model, report = train(Events.of_pairs(*zip(*pairs, strict=True)), settings, previous=report)
        ranker = Ranker(ItemIndex(model, shop.catalogue))
        first = first or ranker
        index = first.index
        shown, clicked = (
            np.bincount(index.rows_of(items), minlength=len(index))
            for items in serve(shop, ranker, likes)
        )
        yield (
            int(clicked.sum()),
            bias.tail_share(clicked, index.segments),
            bias.deviation_of_interactions(clicked, index.popularity, first.model.gamma),
            bias.coverage(shown),
        )
    fair = bias.tail_share(bias.due(index.popularity, model.gamma), index.segments)
    print(f"model={settings.model}: gamma is {model.gamma:.2f}, and the tail is due {fair:.0%}.")


def serve(
    shop: SimulatedShop, ranker: Ranker, likes: dict[str, list[str]]
) -> tuple[list[str], list[str]]:
    """The items shown and clicked. As in the service, a click shapes the very next list."""
    shown, clicked = [], []
    for shopper in list(range(SHOPPERS)) * VISITS_PER_ROUND:
        user = user_id(shopper)
        history = ranker.with_session(Person(), likes[user]).history
        rows = ranker.rank(Person(history, ranker.model.user_rows[user]), Query()).rows
        listed = [ranker.index.item_ids[row] for row in rows]
        clicks = shop.clicks(shopper, listed)
        likes[user] += clicks
        shown += listed
        clicked += clicks
    return shown, clicked


def main() -> None:
    results = [list(play(settings)) for settings in METHODS.values()]
    headings = [f"{figure}, {method}" for figure in FIGURES for method in METHODS]
    print("\n| Round |", " | ".join(headings), "|\n" + "|---" * (len(headings) + 1) + "|")
    for number, by_method in enumerate(zip(*results, strict=True), 1):
        by_figure = zip(FIGURES.values(), zip(*by_method, strict=True), strict=True)
        cells = [form.format(value) for form, values in by_figure for value in values]
        print(f"| {number} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
