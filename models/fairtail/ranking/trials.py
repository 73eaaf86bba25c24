"""A small share of slots for items that are new to the catalogue, until each has had its trial.

Nothing is random. A person's *keenness*, from 0 to 1, is how well the best new item fits them,
against a sample of users. The keener they are, the earlier in their list it comes, so that any
first k slots hold the share on average, and short lists have one only for the keenest.
"""

from collections.abc import Sequence

import numpy as np

from fairtail.arrays import Doubles, Flags, Floats, Rows
from fairtail.blocks import no_sums, sum_of
from fairtail.compute import kernel
from fairtail.data.feedback import NO_HISTORY, Feedback
from fairtail.ranking.item_index import ItemIndex
from fairtail.ranking.profile import ALL, Profile
from fairtail.ranking.retrieval import Mix
from fairtail.ranking.text import TextIndex, add_likeness

_FIRST_SLOT = 2  # The top two are never given away.


class Trials:
    def __init__(
        self, index: ItemIndex, rows: Rows, share: float, sample: Sequence[Profile]
    ) -> None:
        """`rows` are the items on trial, in order, and `sample` stands for all users."""
        self.rows, self._share = rows, share
        self._text = index.arrays.text.among(rows)
        fits = (self._fits(profile, NO_HISTORY, index.available) for profile in sample)
        self._usual = np.sort([fit.max() for fit in fits])

    def placed(
        self, best: Doubles, profile: Profile, history: Feedback, allowed: Flags, mix: Mix
    ) -> Doubles:
        """The list with new items in its trial slots. Each takes the score of the slot."""
        if not len(profile.liked) or not mix.relevance_share:
            return best
        fits = self._fits(profile, history, allowed)
        keenness = (np.searchsorted(self._usual, fits.max()) + 0.5) / (len(self._usual) + 1)
        slot, turn = _FIRST_SLOT - 1, 1
        while (slot := max(int((turn - keenness) / self._share), slot + 1)) < len(best):
            if fits[pick := fits.argmax()] < 0:
                break
            row, final, fits[pick], turn = self.rows[pick], best[slot, 0], -1, turn + 1
            if row not in best[: slot + 1, 2]:
                score = (final - mix.push * mix.weights[row]) / mix.relevance_share
                best = np.insert(best[best[:, 2] != row], slot, [final, score, row], 0)[: len(best)]
        return best

    def _fits(self, profile: Profile, history: Feedback, allowed: Flags) -> Floats:
        weights = profile.weights[ALL]
        return _fits(self._text, self.rows, profile.liked, weights, history, allowed)


@kernel
def _fits(
    text: TextIndex, rows: Rows, liked: Rows, weights: Floats, history: Feedback, allowed: Flags
) -> Floats:
    """How like each item's text is to the person's likes, or -1 if they may not be shown it.

    A hash of both moves that a little, so that alike items share the slots, and none has all.
    """
    fits, person = np.empty(len(rows), np.float32), np.uint64(liked.sum() * 31 + liked[-1])
    likeness = no_sums(1, len(rows))
    add_likeness(likeness, 0, text, liked, weights, 1.0)
    for at, row in enumerate(rows):
        bits = (person + np.uint64(row) * np.uint64(0x9E3779B9)) * np.uint64(0xBF58476D1CE4E5B9)
        bits = (bits ^ (bits >> np.uint64(29))) * np.uint64(0x94D049BB133111EB)
        luck = (bits >> np.uint64(40)) / 2**24
        fits[at] = (sum_of(likeness, 0, at) + 1e-6) * (1 + luck / 2) if allowed[row] else -1
    for record in history:
        at = np.searchsorted(rows, record["item"])
        if record["seen"] and at < len(rows) and rows[at] == record["item"]:
            fits[at] = -1
    return fits
