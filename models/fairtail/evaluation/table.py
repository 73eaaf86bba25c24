"""A comparison in words and columns, for the terminal and the report alike."""

from typing import NamedTuple

from fairtail.evaluation.results import Evaluation, Summary


class Column(NamedTuple):
    name: str
    title: str
    meaning: str
    factor: int = 100
    digits: int = 2

    def cell(self, summary: Summary) -> str:
        numbers = summary.mean[self.name], summary.spread[self.name]
        shown = [f"{n * self.factor:.{self.digits}f}" for n in numbers if n is not None]
        return " ±".join(shown) or "-"


ACCURACY = (
    Column("precision", "Precision", "Share of listed items that the user went on to like."),
    Column("recall", "Recall", "Share of a user's test likes that were listed."),
    Column("ndcg", "NDCG", "Like recall, with hits near the top counting for more."),
    Column("hit_rate", "HR", "Share of lists with at least one hit."),
    Column("recall_snips", "SNIPS", "Recall with likes of rare items counting for more."),
    Column("recall_head", "R head", "Share of all test likes of head items that were listed."),
    Column("recall_tail", "R tail", "The same for all other items."),
    Column("hits_tail", "Tail hits", "Hits on items outside the head.", 1, 0),
    Column("hit_value", "Hit value", "Mean value of the listed items that were liked.", 1),
)
BIAS = (
    Column("di", "DI", "How unevenly items get their due in hits. Lower is fairer.", 1, 3),
    Column("di_floor", "DI floor", "The DI that chance alone gives a fair system.", 1, 3),
    Column("mi", "MI", "How much an item's hit rate says about its popularity, in nats.", 1, 3),
    Column("mi_paper", "MI paper", "MI as the IPL paper takes it, for comparison only.", 1, 3),
    Column("rp", "RP", "Mean popularity of the listed items.", 1, 0),
    Column("apl", "APL", "Share of slots that went to the long tail.", 100, 1),
    Column("lcc", "LCC", "Share of long-tail items that were listed at all.", 100, 1),
    Column("gini", "Gini", "Inequality of exposure, from 0 to 1.", 1, 3),
    Column("coverage", "Coverage", "Share of all items that were listed at all.", 100, 1),
)


def tables(evaluation: Evaluation) -> dict[str, list[Column]]:
    """By title, without the columns that have no figure."""
    lines = evaluation.summaries
    return {
        title: [c for c in columns if any(line.mean[c.name] is not None for line in lines)]
        for title, columns in (("Accuracy", ACCURACY), ("Bias", BIAS))
    }


def setting(evaluation: Evaluation) -> str:
    data, seeds = evaluation.data, len(evaluation.splits)
    repeats = " with repeats" if next(iter(evaluation.splits.values())).tested.include_seen else ""
    return (
        f"Protocol {evaluation.protocol}: {data['users']:,} users, {data['items']:,} items; "
        f"{data['train']:,} train, {data['validation']:,} validation and {data['test']:,} test "
        f"likes. The test has {data['lists']:,} lists of {evaluation.query.k}{repeats}, and "
        f"{data['strangers']:,} of them ({data['strangers'] / data['lists']:.0%}) are for "
        "strangers, of whom no like is known. "
        f"Gamma is {evaluation.gamma:g}. Shares are in percent"
        + (f", as mean ±standard deviation over {seeds} seeds." if seeds > 1 else ".")
    )


def verdict(evaluation: Evaluation) -> str:
    """Which method to pick, among those asked for, at alpha = 0."""
    plain = (s for s in evaluation.summaries if not s.variant.alpha and s.variant.lambda_f is None)
    figures = {s.variant.method: (s.mean["ndcg"] or 0, s.mean["di"] or 0) for s in plain}
    best = max(figures, key=lambda method: figures[method][0])
    if len(figures) < 2 or not figures[best][0]:
        return ""
    budget = evaluation.settings.accuracy_budget
    close = (method for method in figures if figures[method][0] >= (1 - budget) * figures[best][0])
    fairest = min(close, key=lambda method: figures[method][1])
    if fairest == best:
        return (
            f"Best: {best}. It has the highest NDCG, and none within {budget:.0%} has a lower DI."
        )
    return f"Most accurate: {best}. Within {budget:.0%} of its NDCG, {fairest} has the lowest DI."


def as_text(evaluation: Evaluation) -> str:
    blocks = ["\n".join([setting(evaluation), *evaluation.notes])]
    for title, columns in tables(evaluation).items():
        rows = [[title, *(column.title for column in columns)]] + [
            [line.variant.label, *(column.cell(line) for column in columns)]
            for line in evaluation.summaries
        ]
        first, *widths = (max(map(len, cells)) for cells in zip(*rows, strict=True))
        lines = (
            "  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths, strict=True)])
            for row in rows
        )
        blocks.append("\n".join(lines))
    return "\n\n".join([*blocks, verdict(evaluation)]).rstrip()
