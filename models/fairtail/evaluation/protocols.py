"""The four ways to split events into what a method may learn from and what it is judged on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fairtail.arrays import Counts, Flags, Rows
from fairtail.data.events import NO_TIME, Events
from fairtail.data.interactions import Interactions
from fairtail.data.likes import LikeRule, Signals, summarise
from fairtail.errors import BadInput, TooLittleData
from fairtail.settings import TrainSettings

IPL_CORE = 10
LONG_TAIL_CORE = 30
_VALIDATION_SHARE = 0.1


@dataclass(frozen=True)
class Split:
    """Three parts under the same rows, with no pair in two of them."""

    train: Interactions
    validation: Interactions
    test: Interactions
    k: int
    refit: bool  # Whether the tuned method trains again, on train and validation together.
    sample: Flags | None = None  # Which validation pairs to tune on, if not all.

    @cached_property
    def tuning(self) -> Interactions:
        return self.validation if self.sample is None else self.validation.select(self.sample)

    @property
    def parts(self) -> dict[str, Interactions]:
        return {"train": self.train, "validation": self.validation, "test": self.test}

    @cached_property
    def known(self) -> Interactions:
        """What the ranker is told. With no refit, validation items are masked but are no likes."""
        extra = self.validation.pairs
        if not self.refit:
            extra = extra._replace(weight=np.zeros_like(extra.weight))
        user = np.concatenate([self.train.user, self.validation.user])
        starts, pairs = summarise(
            user, Signals.join([self.train.pairs, extra]), self.train.shape[0]
        )
        return replace(self.train, starts=starts, pairs=pairs)


def split_events(protocol: str, files: Sequence[Events], settings: TrainSettings) -> Split:
    """`given` takes a train and a test file. The others pool all their files."""
    if protocol not in PROTOCOLS:
        raise BadInput(f"There is no protocol {protocol!r}. Use one of: {', '.join(PROTOCOLS)}.")
    split = PROTOCOLS[protocol](files, settings, np.random.default_rng(settings.seed))
    if not all(part.liked.any() for part in split.parts.values()):
        raise TooLittleData(
            f"Protocol {protocol} leaves no likes to train, validate or test on. Give it more data."
        )
    return split


def _ipl(files: Sequence[Events], settings: TrainSettings, rng: np.random.Generator) -> Split:
    """Liu et al.: an iterated 10-core of the likes; each item's users go 70/10/20."""
    events = pool(files)
    rule = LikeRule.for_events(events, settings)
    if settings.min_rating is None and np.nan_to_num(events.rating).max(initial=0) == 5:
        rule = replace(rule, min_rating=float(events.rating[events.rating > 3].min()))
    likes = _likes(events, rule)
    while not (keep := _well_connected(likes, IPL_CORE)).all():
        likes = likes.select(keep)
    likes = _core_or_refusal(likes, IPL_CORE)
    place, users = _shuffled_places(likes.pairs.item, rng), likes.popularity[likes.pairs.item]
    train = place < users * 7 // 10
    test = place >= users - users * 2 // 10
    # Rounding leaves a rare item up to three times its tenth for validation. To tune on all of
    # those would make a push to the tail look cheaper than it is.
    held = ~train & ~test
    sample = (place - users * 7 // 10 + rng.random(len(place)) < users * 7 // 10 / 7)[held]
    return Split(likes.select(train), likes.select(held), likes.select(test), 20, False, sample)


def _long_tail(files: Sequence[Events], settings: TrainSettings, rng: np.random.Generator) -> Split:
    """Abdollahpouri et al.: every rating is a like; one pass of a 30-core; a random 80/20."""
    events = pool(files)
    rule = replace(LikeRule.for_events(events, settings), min_rating=settings.min_rating)
    likes = _likes(events, rule)
    likes = _core_or_refusal(likes.select(_well_connected(likes, LONG_TAIL_CORE)), LONG_TAIL_CORE)
    test = _random_share(likes, 0.2, rng)
    return Split(*_hold_out(likes.select(~test), rng), likes.select(test), k=10, refit=True)


def _temporal(files: Sequence[Events], settings: TrainSettings, rng: np.random.Generator) -> Split:
    """Cut all events at 70% and 80% by time. Events with no time count as the oldest."""
    events = pool(files)
    first_cut, second_cut = np.quantile(events.time, [0.7, 0.8], method="lower")
    if first_cut == NO_TIME:
        raise BadInput("Protocol temporal needs event times. Name their column, or use ipl.")
    early, late = events.time <= first_cut, events.time > second_cut
    rule = LikeRule.for_events(events.select(early), settings)
    train, middle, last = (
        Interactions.from_events(events.select(part), rule)
        for part in (early, ~early & ~late, late)
    )
    return Split(train, _unseen(middle, train), _unseen(last, train, middle), k=20, refit=False)


def _given(files: Sequence[Events], settings: TrainSettings, rng: np.random.Generator) -> Split:
    if len(files) != 2:
        raise BadInput("Protocol given takes two files: the training events, then the test events.")
    events, rule = pool(files), LikeRule.for_events(files[0], settings)
    first = np.arange(len(events)) < len(files[0])
    known, test = (Interactions.from_events(events.select(part), rule) for part in (first, ~first))
    return Split(*_hold_out(known, rng), _unseen(test, known), k=20, refit=True)


PROTOCOLS: dict[str, Callable[[Sequence[Events], TrainSettings, np.random.Generator], Split]] = {
    "ipl": _ipl,
    "long-tail": _long_tail,
    "temporal": _temporal,
    "given": _given,
}


def pool(files: Sequence[Events]) -> Events:
    """The events of all files, in order, under shared rows."""
    if not sum(map(len, files)):
        raise TooLittleData("There are no events to evaluate on.")
    columns = {
        name: np.concatenate([getattr(file, name) for file in files])
        for name in ("time", "rating", "quantity")
    }
    names = {}
    for column, labels in (("user", "user_ids"), ("item", "item_ids"), ("type", "type_names")):
        names[labels] = sorted({label for file in files for label in getattr(file, labels)})
        row_of = {label: row for row, label in enumerate(names[labels])}
        rows = (np.array([row_of[x] for x in getattr(file, labels)], np.int32) for file in files)
        columns[column] = np.concatenate(
            [shared[getattr(file, column)] for shared, file in zip(rows, files, strict=True)]
        )
    return Events(**names, **columns)  # type: ignore[arg-type]


def _likes(events: Events, rule: LikeRule) -> Interactions:
    everything = Interactions.from_events(events, rule)
    return everything.select(everything.liked)


def _well_connected(likes: Interactions, least: int) -> Flags:
    busy_users, busy_items = np.diff(likes.starts) >= least, likes.popularity >= least
    keep: Flags = busy_users[likes.user] & busy_items[likes.pairs.item]
    return keep


def _core_or_refusal(core: Interactions, least: int) -> Interactions:
    if not len(core.user):
        raise TooLittleData(
            f"This protocol keeps users and items with {least} likes or more, and none is left. "
            "Use protocol temporal or given, which keep everything."
        )
    return core.compact()


def _shuffled_places(group: Rows, rng: np.random.Generator) -> Counts:
    """Each entry's place, from 0, in a random order of its group."""
    order = np.lexsort((rng.random(len(group)), group))
    places = np.empty(len(group), np.int64)
    places[order] = np.arange(len(group)) - np.searchsorted(group[order], group[order])
    return places


def _random_share(data: Interactions, share: float, rng: np.random.Generator) -> Flags:
    return rng.permutation(len(data.user)) < round(share * len(data.user))


def _hold_out(data: Interactions, rng: np.random.Generator) -> tuple[Interactions, Interactions]:
    held = _random_share(data, _VALIDATION_SHARE, rng)
    return data.select(~held), data.select(held)


def _unseen(later: Interactions, *earlier: Interactions) -> Interactions:
    """Drop the pairs that the user had already seen or liked."""

    def keys(data: Interactions) -> Counts:
        return data.user.astype(np.int64) << 32 | data.pairs.item

    seen = np.concatenate([keys(data)[data.pairs.seen | data.liked] for data in earlier])
    return later.select(~np.isin(keys(later), seen))
