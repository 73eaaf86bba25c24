"""The ways to split events into what a method may learn from and what it is judged on."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fairtail.arrays import Counts, Flags
from fairtail.data.clock import times_are_useful
from fairtail.data.events import NO_TIME, Events
from fairtail.data.interactions import Interactions
from fairtail.data.like_rule import LikeRule
from fairtail.errors import BadInput, TooLittleData
from fairtail.settings import TrainSettings
from fairtail.splits.holdout import Holdout, Split, shuffled_places, split_by_user
from fairtail.splits.replay import Log, without_repeats

IPL_CORE = 10
LONG_TAIL_CORE = 30
RANDOM_K = 20
HOLDOUT_SHARE = 0.125  # The IPL paper's validation-to-train ratio, 1 to 7.
LEAST_HELD_OUT = {"random": 100, "time": 60}
TIMED_PROTOCOLS = "replay", "last-out", "temporal"
VALIDATION_SHARE = 0.1


class SplitSpec(NamedTuple):
    """What a protocol is to split, and how."""

    files: Sequence[Events]
    settings: TrainSettings
    include_seen: bool = False  # For a replay: whether repeats stay in the lists and the truth.
    cut_off: int | None = None  # For a replay: the time at which the test begins.

    @property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.settings.seed)


def training_split(events: Events, everything: Interactions, seed: int) -> Split:
    """By time if the events have useful times, and otherwise at random. It has no test part."""
    if times_are_useful(events.user, events.item, events.time):
        log = Log(events, everything.rule)
        trained = log.before_latest_likes(VALIDATION_SHARE)
        split = log.split(trained, ~trained, seed)
    else:
        train, held = split_by_user(everything, HOLDOUT_SHARE, np.random.default_rng(seed))
        split = Split("random", train, Holdout.of_users(train, held, RANDOM_K))
    lists = split.validation  # One list can find no more than k of its likes.
    held_out = np.diff(lists.truth.indptr).clip(max=lists.k).sum() if lists else 0
    if min(held_out, split.train.likes.nnz) < LEAST_HELD_OUT[split.kind]:
        return Split(split.kind, everything, None)
    return replace(split, refit_on=everything)


def usual_protocol(files: Sequence[Events]) -> str:
    events = pool(files)
    return "replay" if times_are_useful(events.user, events.item, events.time) else "ipl"


def split_events(protocol: str, spec: SplitSpec) -> Split:
    """`given` takes a train and a test file. The others pool all their files."""
    if protocol not in PROTOCOLS:
        raise BadInput(f"There is no protocol {protocol!r}. Use one of: {', '.join(PROTOCOLS)}.")
    if protocol != "replay" and (spec.include_seen or spec.cut_off is not None):
        raise BadInput(f"Repeats and a cut-off are for protocol replay, and this is {protocol}.")
    split = PROTOCOLS[protocol](spec)
    if not (split.train.liked.any() and split.validation and split.test):
        raise TooLittleData(
            f"Protocol {protocol} leaves no likes to train, validate or test on. Give it more data"
            + ("." if spec.cut_off is None else ", or a cut-off within the events' times.")
        )
    return split


def _replay(spec: SplitSpec) -> Split:
    """Test on the last tenth by time, and tune on the tenth before it."""
    log, seed = _timed_log(spec, "replay"), spec.settings.seed
    known = log.before(0.9) if spec.cut_off is None else log.events.time < spec.cut_off
    trained = log.before(known.mean() * 8 / 9) & known
    split, refit_on = log.split(trained, known & ~trained, seed), log.interactions(known)
    test = log.replay(refit_on, known, ~known, seed)
    parts = _parts(split.train, log.interactions(known & ~trained), log.interactions(~known))
    test = test if spec.include_seen else without_repeats(test)
    return replace(split, refit_on=refit_on, test=test, parts=parts)


def _last_out(spec: SplitSpec) -> Split:
    """Each user's last like is the test, and the one before it validation."""
    log = _timed_log(spec, "last-out")
    events = log.events.select(log.likes)
    events = events.select(np.lexsort((events.time, events.user)))  # Ties keep the file's order.
    place = np.arange(len(events))
    tied = np.r_[False, (np.diff(events.user) == 0) & (np.diff(events.time) == 0)]
    log = Log(
        replace(events, time=events.time + place - np.maximum.accumulate(place * ~tied)), log.rule
    )
    left = np.searchsorted(events.user, events.user, "right") - place
    left[np.bincount(events.user)[events.user] < 3] = 3
    train = log.interactions(left > 2)
    validation, test = (log.last_out(train, left > n, left == n) for n in (2, 1))
    parts = _parts(train, log.interactions(left == 2), log.interactions(left == 1))
    return Split("time", train, validation, test=test, parts=parts)


def _temporal(spec: SplitSpec) -> Split:
    """Cut all events at 70% and 80% by time. The test is one list for each user."""
    log = _timed_log(spec, "temporal")
    first_cut, second_cut = np.quantile(log.time, [0.7, 0.8], method="lower")
    early, late = log.time <= first_cut, log.time > second_cut
    log = Log(log.events, LikeRule.for_events(log.events.select(early), spec.settings))
    split = log.split(early, ~early & ~late, spec.settings.seed)
    middle = _unseen(log.interactions(~early & ~late), split.train)
    last = _unseen(log.interactions(late), split.train, middle)
    test = Holdout.of_users(split.train.joined(middle, as_likes=False), last, RANDOM_K)
    return replace(split, test=test, parts=_parts(split.train, middle, last))


def _timed_log(spec: SplitSpec, protocol: str) -> Log:
    events = pool(spec.files)
    if np.mean(events.time == NO_TIME) > 0.7:
        raise BadInput(f"Protocol {protocol} needs event times. Name their column, or use ipl.")
    return Log(events, LikeRule.for_events(events, spec.settings))


def _ipl(spec: SplitSpec) -> Split:
    """Liu et al.: an iterated 10-core of the likes; each item's users go 70/10/20."""
    events, settings, rng = pool(spec.files), spec.settings, spec.rng
    rule = LikeRule.for_events(events, settings)
    if settings.min_rating is None and np.nan_to_num(events.rating).max(initial=0) == 5:
        rule = replace(rule, min_rating=float(events.rating[events.rating > 3].min()))
    likes = _likes(events, rule)
    while not (keep := _well_connected(likes, IPL_CORE)).all():
        likes = likes.select(keep)
    likes = _core_or_refusal(likes, IPL_CORE)
    place, users = shuffled_places(likes.item, rng), likes.popularity[likes.item]
    train = place < users * 7 // 10
    test = place >= users - users * 2 // 10
    # Rounding leaves a rare item up to three times its tenth for validation. To tune on all of
    # those would make a push to the tail look cheaper than it is.
    held = ~train & ~test
    sample = (place - users * 7 // 10 + rng.random(len(place)) < users * 7 // 10 / 7)[held]
    parts = likes.select(train), likes.select(held), likes.select(test)
    known, tuning = parts[0].joined(parts[1], as_likes=False), parts[1].select(sample)
    validation = Holdout.of_users(parts[0], tuning, RANDOM_K)
    tested = Holdout.of_users(known, parts[2], RANDOM_K)
    return Split("random", parts[0], validation, test=tested, parts=_parts(*parts))


def _long_tail(spec: SplitSpec) -> Split:
    """Abdollahpouri et al.: every rating is a like; one pass of a 30-core; a random 80/20."""
    events, settings, rng = pool(spec.files), spec.settings, spec.rng
    rule = replace(LikeRule.for_events(events, settings), min_rating=settings.min_rating)
    likes = _likes(events, rule)
    likes = _core_or_refusal(likes.select(_well_connected(likes, LONG_TAIL_CORE)), LONG_TAIL_CORE)
    test = _random_share(likes, 0.2, rng)
    return _tuned_then_refitted(likes.select(~test), likes.select(test), 10, rng)


def _given(spec: SplitSpec) -> Split:
    files = spec.files
    if len(files) != 2:
        raise BadInput("Protocol given takes two files: the training events, then the test events.")
    events, rule = pool(files), LikeRule.for_events(files[0], spec.settings)
    first = np.arange(len(events)) < len(files[0])
    known, test = (Interactions.from_events(events.select(part), rule) for part in (first, ~first))
    return _tuned_then_refitted(known, _unseen(test, known), RANDOM_K, spec.rng)


PROTOCOLS: dict[str, Callable[[SplitSpec], Split]] = {
    "replay": _replay,
    "last-out": _last_out,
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
    keep: Flags = busy_users[likes.user] & busy_items[likes.item]
    return keep


def _core_or_refusal(core: Interactions, least: int) -> Interactions:
    if not len(core.user):
        raise TooLittleData(
            f"This protocol keeps users and items with {least} likes or more, and none is left. "
            "Use protocol replay, temporal or given, which keep everything."
        )
    return core.compact()


def _random_share(data: Interactions, share: float, rng: np.random.Generator) -> Flags:
    return rng.permutation(len(data.user)) < round(share * len(data.user))


def _tuned_then_refitted(
    known: Interactions, test: Interactions, k: int, rng: np.random.Generator
) -> Split:
    held = _random_share(known, VALIDATION_SHARE, rng)
    parts = _parts(known.select(~held), known.select(held), test)
    validation = Holdout.of_users(parts["train"], parts["validation"], RANDOM_K)
    tested = Holdout.of_users(known, test, k)
    return Split("random", parts["train"], validation, known, test=tested, parts=parts)


def _parts(*parts: Interactions) -> dict[str, Interactions]:
    return dict(zip(("train", "validation", "test"), parts, strict=True))


def _unseen(later: Interactions, *earlier: Interactions) -> Interactions:
    """Drop the pairs that the user had already seen or liked."""

    def keys(data: Interactions) -> Counts:
        return data.user.astype(np.int64) << 32 | data.item

    seen = np.concatenate([keys(data)[data.pairs["seen"] | data.liked] for data in earlier])
    return later.select(~np.isin(keys(later), seen))
