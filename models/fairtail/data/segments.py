"""Head, long tail and distant tail."""

import numpy as np
from numpy.typing import NDArray

from fairtail.arrays import Counts

HEAD, TAIL, DISTANT = 0, 1, 2
SEGMENT_NAMES = ("head", "tail", "distant")
Segments = NDArray[np.int8]


def segment_items(popularity: Counts, head_share: float, min_likes: int) -> Segments:
    """Items under `min_likes` are distant; the top `head_share` of the rest are the head."""
    segments = np.where(popularity < min_likes, DISTANT, TAIL).astype(np.int8)
    rest = int((segments == TAIL).sum())
    head = max(round(rest * head_share), min(rest, 1))
    segments[np.argsort(-popularity, kind="stable")[:head]] = HEAD
    return segments
