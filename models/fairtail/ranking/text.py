"""How alike items' texts are: the TF-IDF cosine of their titles, categories and attributes."""

import re
from collections.abc import Mapping
from typing import NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from fairtail.arrays import Floats, Rows
from fairtail.blocks import Sums, add_to
from fairtail.compute import kernel
from fairtail.data.catalogue import Item
from fairtail.model import Links

# Chinese and Japanese have no spaces, so there each character counts as a word.
_CHARACTERS = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(f"[{_CHARACTERS}]|[^\\W_{_CHARACTERS}]+")
_MOST_POSTINGS = 200_000  # That one person's likes may read, beside those of rare words.
_FEW_POSTINGS = 50


class TextIndex(NamedTuple):
    by_item: Links  # To words. Each item's vector has length 1, counting the words left out.
    by_word: Links  # To items. A word that only one item has is left out.


class Words(NamedTuple):
    """Each word of each item, as a hash, so that every process numbers them alike."""

    rows: Rows = np.empty(0, np.int32)
    hashes: NDArray[np.uint32] = np.empty(0, np.uint32)

    def updated(self, items: Mapping[int, Item]) -> Words:
        """With new texts for these rows."""
        found = [[crc32(word.encode()) for word in words_of(item)] for item in items.values()]
        rows = np.fromiter(items, np.int32)
        kept = ~np.isin(self.rows, rows)
        return Words(
            np.concatenate([self.rows[kept], np.repeat(rows, list(map(len, found)))]),
            np.concatenate([self.hashes[kept], np.array([h for f in found for h in f], np.uint32)]),
        )

    def tf_idf(self) -> TextIndex:
        if not len(self.rows):
            return TextIndex(Links.none(), Links.none())
        _, word = np.unique(self.hashes, return_inverse=True)
        matrix = csr_array((np.ones(len(word), np.float32), (self.rows, word)))
        items, lengths = np.bincount(matrix.indices), np.diff(matrix.indptr)
        rarity = 1 + np.log((1 + np.count_nonzero(lengths)) / (1 + items))
        matrix.data = ((1 + np.log(matrix.data)) * rarity[matrix.indices]).astype(np.float32)
        matrix.data /= np.repeat(np.sqrt((matrix**2).sum(axis=1)), lengths)
        shared = matrix[:, items > 1]
        return TextIndex(Links.of(shared), Links.of(shared.T.tocsr()))


def words_of(item: Item) -> list[str]:
    """
    >>> words_of(Item("Tea-cup, GREEN", ("Home_Ware",), attributes={"brand": "茶碗"}))
    ['tea', 'cup', 'green', 'home', 'ware', '茶', '碗']
    """
    text = " ".join([item.title or "", *item.categories, *item.attributes.values()])
    return _WORD.findall(text.casefold())


@kernel
def add_likeness(
    sums: Sums, line: int, text: TextIndex, liked: Rows, weights: Floats, scale: float
) -> None:
    """Add each item's squared cosines with the liked ones, by their weights.

    Squares let one close match count for more than many that share only a common word. Such a word
    is passed over if it has too many items for its weight, which bounds the work.
    """
    (starts, words, values), (firsts, items, shares) = text
    squares, squares_in_use, total = sums.values[line], sums.in_use[line], weights.sum()
    cosines, cosines_in_use = np.empty_like(squares), np.zeros_like(squares_in_use)
    for at, row in enumerate(liked):
        if not weights[at] or row >= len(starts) - 1:
            continue
        weight, budget = np.float32(scale * weights[at]), _MOST_POSTINGS * weights[at] / total
        for squaring in (False, True):
            for link in range(starts[row], starts[row + 1]):
                first, last = np.uint64(firsts[words[link]]), np.uint64(firsts[words[link] + 1])
                value = values[link]
                if last - first > max(budget * value**2, _FEW_POSTINGS):
                    continue
                for posting in range(first, last):
                    item = np.uint32(items[posting])
                    if squaring:
                        add_to(squares, squares_in_use, item, weight * cosines[item] ** 2)
                        cosines[item] = 0
                    else:
                        add_to(cosines, cosines_in_use, item, value * shares[posting])
