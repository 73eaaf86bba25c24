"""What one event says about an item: a like, a withdrawal, or nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fairtail.arrays import Flags, Floats, Rows
from fairtail.data.event_types import Meaning, Place, meaning_of, place_of
from fairtail.data.events import Events
from fairtail.settings import TrainSettings

# A look is a like too, but it does not restore one that was withdrawn: people often open an item
# again in order to return or review it.
NOTHING, LOOK, APPROVAL, RETURN, REJECTION, IMPRESSION, CART, UNCART, UNSAVE = range(9)
WITHDRAWALS = RETURN, REJECTION, UNCART, UNSAVE
ALL = 1e20  # The units of a withdrawal that names none.

TYPE_WEIGHTS: dict[Meaning, float] = {"purchase": 3.0, "intent": 2.0, "view": 1.0, "other": 1.0}
_TOPS = (1, 5, 10, 20, 100)
_ENOUGH_RATINGS = 100


class Signals(NamedTuple):
    """One entry for each event."""

    effect: NDArray[np.int8]
    weight: Floats  # Of the event's type.
    units: Floats  # Bought or put in the cart; negative if returned or taken out.
    amount: Floats  # Plays or units of a like, and at least 1.
    rating: Floats  # 0 for none.
    seen: Flags

    def take(self, part: slice) -> Signals:
        return Signals(*(column[part] for column in self))  # type: ignore[arg-type]

    @property
    def likes(self) -> Flags:
        likes: Flags = (self.effect == LOOK) | (self.effect == CART) | (self.effect == APPROVAL)
        return likes


@dataclass(frozen=True)
class LikeRule:
    """Saved with each model, so that fresh events are read as its training events were."""

    min_rating: float | None = 4.0  # Five stars, until there are ratings. None: all are likes.
    type_weights: Mapping[str, float] = field(default_factory=dict)  # Those that the user gave.
    seen_types: Sequence[str] | None = None  # None: every type but impressions.
    thumbs: bool = False  # Whether a rating of 0 is a thumb down. Otherwise it is no rating.

    @classmethod
    def for_events(cls, events: Events, settings: TrainSettings, top: float | None = None) -> Self:
        """`top` is the top of the rating scale that the last training found."""
        weights = {name.lower(): weight for name, weight in settings.type_weights.items()}
        seen_types = settings.seen_types and [name.lower() for name in settings.seen_types]
        scale = rating_scale(events.rating, top)
        min_rating = scale.min_rating if settings.min_rating is None else settings.min_rating
        return cls(min_rating, weights, seen_types, scale.thumbs)

    def meaning(self, type_name: str) -> Meaning:
        """A weight that the user gives a type overrules its name."""
        meaning, given = meaning_of(type_name), self.type_weights.get(type_name)
        if given is None or (given > 0) == (meaning in TYPE_WEIGHTS):
            return meaning
        return "other" if given else "neutral"

    def type_weight(self, type_name: str) -> float:
        return self.type_weights.get(type_name, TYPE_WEIGHTS.get(meaning_of(type_name), 0.0))

    def marks_seen(self, type_name: str) -> bool:
        if self.seen_types is None:
            return meaning_of(type_name) != "impression"
        return type_name in self.seen_types

    def read_events(self, events: Events) -> Signals:
        return self._read(events.type_names, events.type, events.rating, events.quantity)

    def read(
        self,
        types: Sequence[str],
        ratings: Sequence[float | None],
        quantities: Sequence[float | None],
    ) -> Signals:
        """Events that are not in columns yet.

        >>> types = "view", "purchase", "purchase", "", "dislike"
        >>> LikeRule().read(types, [None, None, None, 2, None], [0, 2, -1, None, None]).likes
        array([ True,  True, False, False, False])
        """
        rows: dict[str, int] = {}
        type_rows = np.array([rows.setdefault(name, len(rows)) for name in types], np.int32)
        rating, quantity = np.array([ratings, quantities], np.float32)
        return self._read(list(rows), type_rows, rating, quantity)

    def _read(self, names: Sequence[str], type: Rows, rating: Floats, quantity: Floats) -> Signals:
        # One pass over the names, so that each is cut into words once however many there are.
        by_type = np.array([self._reading(name) for name in names], np.float32).reshape(-1, 10)
        effects, unit, weight, seen = by_type[:, :4], by_type[:, 4:8], by_type[:, 8], by_type[:, 9]
        sign = np.where(np.isnan(quantity), 3, np.sign(quantity) + 1).astype(np.int8)
        effect = effects.astype(np.int8)[type, sign]
        amount = np.where(sign % 2 == 0, np.abs(quantity), np.float32(1))

        rated = ~np.isnan(rating) & ((rating != 0) | self.thumbs)
        low = rating < np.float32(-np.inf if self.min_rating is None else self.min_rating)
        effect[rated & (effect == LOOK)] = APPROVAL
        effect[rated & low] = REJECTION
        return Signals(
            effect=effect,
            weight=weight[type],
            units=unit[type, sign] * amount,
            amount=np.where(sign == 2, amount.clip(1), np.float32(1)),
            rating=np.nan_to_num(rating),
            seen=(seen > 0)[type],
        )

    def _reading(self, name: str) -> tuple[float, ...]:
        meaning = self.meaning(name)
        effects, units = _BY_MEANING.get(meaning) or _BY_PLACE[meaning, place_of(name)]
        return *effects, *units, self.type_weight(name), self.marks_seen(name)


# An event's effect, and the units that it moves for each of its own. Both go by its quantity:
# negative, 0, positive, or none.
_Reading = tuple[tuple[int, ...], tuple[float, ...]]
_NO_UNITS = (0, 0, 0, 0)
_BY_MEANING: dict[Meaning, _Reading] = {
    "purchase": ((RETURN, NOTHING, APPROVAL, APPROVAL), (-1, 0, 1, 1)),
    "other": ((RETURN, NOTHING, APPROVAL, APPROVAL), (-1, 0, 1, 0)),
    "view": ((LOOK,) * 4, _NO_UNITS),
    "impression": ((IMPRESSION,) * 4, _NO_UNITS),
    "neutral": ((NOTHING,) * 4, _NO_UNITS),
    "dislike": ((REJECTION,) * 4, _NO_UNITS),
    "refund": ((RETURN,) * 4, (-1, 0, -1, -ALL)),
}
_BY_PLACE: dict[tuple[Meaning, Place], _Reading] = {
    ("intent", "cart"): ((UNCART, UNCART, CART, CART), (-1, -ALL, 1, 1)),
    # A checkout's steps repeat the quantities that are in the cart already.
    ("intent", "checkout"): ((UNCART, UNCART, CART, CART), (-1, -ALL, 0, 0)),
    ("intent", "list"): ((UNSAVE, UNSAVE, APPROVAL, APPROVAL), _NO_UNITS),
    ("removal", "cart"): ((UNCART,) * 4, (-1, -ALL, -1, -ALL)),
    ("removal", "checkout"): ((UNCART,) * 4, (-1, -ALL, -1, -ALL)),
    ("removal", "list"): ((UNSAVE,) * 4, _NO_UNITS),
}


class RatingScale(NamedTuple):
    top: float | None  # None with too few ratings to be sure of it.
    min_rating: float  # The first step past the middle.
    thumbs: bool = False


def rating_scale(ratings: Floats, known_top: float | None = None) -> RatingScale:
    """The smallest usual scale that holds most of the ratings, so that strays do not move it.

    >>> rating_scale(np.float32([1, 2, 3, 4, 5] * 6 + [10, -5])).min_rating
    4.0
    >>> [rating_scale(np.float32(r)).min_rating for r in ([4, 5], [0.5, 2.5, 4], [2, 7, 9])]
    [4.0, 3.0, 6.0]
    >>> rating_scale(np.float32([0, 1, 1]))
    RatingScale(top=None, min_rating=1.0, thumbs=True)
    """
    given = ratings[~np.isnan(ratings) & (ratings != 0)]
    positive = given[given > 0]
    if not len(positive):
        return RatingScale(None, 4.0)

    def fits(top: float) -> bool:
        """It takes more to leave the known scale than to find one."""
        least = 0.85 if known_top is None or top > known_top else 0.6 if top == known_top else 0.98
        return bool(np.mean(positive <= top) >= least)

    top = float(next(filter(fits, _TOPS), None) or np.quantile(positive, 0.95))
    levels, enough = positive[positive <= top], len(given) >= _ENOUGH_RATINGS
    found = top if enough else None
    # As with -1 and 1, where 0 is the middle. A code of -1 beside five stars is no such scale.
    if len(positive) < 0.85 * len(given) and -2 * np.quantile(given, 0.01) >= levels.max():
        return RatingScale(found, float(levels.min()))
    fractional = np.mean(levels % 1 != 0) >= 0.1
    if top == 1:
        if not enough and len(given) < 0.05 * np.count_nonzero(ratings == 0):
            return RatingScale(None, 4.0)  # A shop's first reviews, where 0 stands for none.
        return RatingScale(found, 0.5 if fractional else 1.0, thumbs=True)
    step = 0.5 if fractional else 1.0
    lowest = step if levels.min() < 1 else 1.0
    # With enough ratings to go by, a scale can also end at 3 or 7.
    highest = float(np.quantile(levels, 0.995, method="higher")) if enough else top
    return RatingScale(found, min(((lowest + highest) / 2 // step + 1) * step, highest))
