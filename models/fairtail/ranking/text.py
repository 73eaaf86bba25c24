"""How alike items' texts are: the TF-IDF cosine of their titles, categories and attributes."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from fairtail.arrays import Counts, Flags, Floats, Rows
from fairtail.blocks import BLOCK, Sums, add_to, no_sums, place_for
from fairtail.compute import kernel
from fairtail.data.catalogue import Item
from fairtail.model import Links

# Chinese and Japanese have no spaces, so there each character counts as a word.
_CHARACTERS = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(f"[{_CHARACTERS}]|[^\\W_{_CHARACTERS}]+")
_MOST_POSTINGS = 200_000  # That one person's likes may read, beside those of rare words.
_FEW_POSTINGS = 50
_WORDS, _NEW_WORDS = 40, 4  # The room for each item that is yet to come.


class Postings(NamedTuple):
    """For each word, the items that have it, with its weight in each."""

    spans: Counts  # For each word: where its items start, and how many they are.
    items: Rows
    weight: Floats

    @staticmethod
    def of(by_item: csr_array) -> Postings:
        starts, items, weight = Links.of(by_item.T.tocsr())
        return Postings(np.column_stack([starts[:-1], np.diff(starts)]), items, weight)


class TextIndex(NamedTuple):
    by_item: Links  # To words. Each item's vector has length 1.
    by_word: Postings  # A word that only one item has counts as having none.

    def among(self, rows: Rows) -> TextIndex:
        """With postings for these items alone, each under its place in `rows`."""
        starts, words, weight = self.by_item
        shape = len(starts) - 1, len(self.by_word.spans)
        return self._replace(by_word=Postings.of(csr_array((weight, words, starts), shape)[rows]))

    def shares_a_word(self, first: int, stop: int) -> Flags:
        """For each of these rows, whether another item has one of its words."""
        starts = self.by_item.starts[first : stop + 1]
        words = self.by_item.target[starts[0] : starts[-1]]
        shared = np.append(0, np.cumsum(self.by_word.spans[words, 1] > 0))
        sharing: Flags = np.diff(shared[starts - starts[0]]) > 0
        return sharing


class Words(NamedTuple):
    """Each word of each item, as a hash, so that every process numbers them alike."""

    rows: Rows = np.empty(0, np.int32)
    hashes: NDArray[np.uint32] = np.empty(0, np.uint32)

    def updated(self, items: Mapping[int, Item]) -> Words:
        """With new texts for these rows."""
        found = [_hashes_of(item) for item in items.values()]
        rows = np.fromiter(items, np.int32)
        kept = ~np.isin(self.rows, rows)
        return Words(
            np.concatenate([self.rows[kept], np.repeat(rows, list(map(len, found)))]),
            np.concatenate([self.hashes[kept], np.array([h for f in found for h in f], np.uint32)]),
        )


class Texts:
    """A `TextIndex` that takes further items in place. The weights of the others stay the same."""

    def __init__(self, words: Words, items: int, spare: int) -> None:
        """The last `spare` of so many items are yet to come."""
        self._hashes, word = np.unique(words.hashes, return_inverse=True)
        cells = np.ones(len(word), np.float32), (words.rows, word)
        matrix = csr_array(cells, (items, len(self._hashes) + _NEW_WORDS * spare))
        self._items_with = np.bincount(matrix.indices, minlength=matrix.shape[1])
        lengths = np.diff(matrix.indptr)
        self._texts = int(np.count_nonzero(lengths))
        matrix.data = self._weights(matrix.data, matrix.indices)
        matrix.data /= np.repeat(np.sqrt((matrix**2).sum(axis=1)), lengths)

        (starts, target, weight), (spans, *postings) = Links.of(matrix), Postings.of(matrix)
        spans[self._items_with == 1, 1] = 0
        more = _WORDS * spare
        annex = 2 * (matrix.nnz + more) if spare else 0
        self.index = TextIndex(
            Links(starts, _with_room(target, more), _with_room(weight, more)),
            Postings(spans, *(_with_room(column, annex) for column in postings)),
        )
        self._newer_words: dict[int, int] = {}
        self._room: dict[int, int] = {}  # Of the words whose postings have moved to the annex.
        self._postings_used = matrix.nnz

    def __len__(self) -> int:
        return len(self.index.by_item.starts) - 1

    def add(self, row: int, item: Item) -> Rows | None:
        """For the first row that is yet to come. Gives the rows that now share a word for it.

        With None, there is no room, and nothing has changed.
        """
        (starts, target, weight), (spans, items, _) = self.index
        hashes, repeats = np.unique(np.array(_hashes_of(item), np.uint32), return_counts=True)
        words, unmet = self._number(hashes)
        links = slice(starts[row], starts[row] + len(words))
        if links.stop > len(target) or words.max(initial=-1) >= len(spans):
            return None
        full = [
            word for word in words.tolist() if self._items_with[word] >= self._room.get(word, 0)
        ]
        if self._postings_used + _room_for(self._items_with[full]).sum() > len(items):
            return None

        self._newer_words |= unmet
        for word in full:
            self._move_to_annex(word)
        self._items_with[words] += 1
        self._texts += bool(len(words))
        values = self._weights(repeats, words)
        # Each count comes after what it counts, because other threads are reading.
        target[links], weight[links] = words, values / np.sqrt(values @ values)
        starts[row + 1 :] = links.stop
        counts = self._items_with[words]
        places = spans[words, 0] + counts - 1
        items[places], self.index.by_word.weight[places] = row, weight[links]
        spans[words, 1] = np.where(counts > 1, counts, 0)
        first_others = items[spans[words[counts == 2], 0]]
        return np.append(first_others, [row] * (counts > 1).any().item()).astype(np.int32)

    def _weights(self, repeats: Floats | Counts, words: Rows) -> Floats:
        rarity = 1 + np.log((1 + self._texts) / (1 + self._items_with[words]))
        return np.asarray((1 + np.log(repeats)) * rarity, np.float32)

    def _number(self, hashes: NDArray[np.uint32]) -> tuple[Rows, dict[int, int]]:
        """The words' numbers, and by hash those of them that no item had."""
        words, unmet = np.searchsorted(self._hashes, hashes).astype(np.int32), dict[int, int]()
        for at, (word, key) in enumerate(zip(words.tolist(), hashes.tolist(), strict=True)):
            if key in self._newer_words:
                words[at] = self._newer_words[key]
            elif word == len(self._hashes) or self._hashes[word] != key:
                words[at] = unmet[key] = len(self._hashes) + len(self._newer_words) + len(unmet)
        return words, unmet

    def _move_to_annex(self, word: int) -> None:
        (spans, *postings), count = self.index.by_word, self._items_with[word]
        old, new = spans[word, 0], self._postings_used
        for column in postings:
            column[new : new + count] = column[old : old + count]
        spans[word, 0], self._room[word] = new, int(_room_for(count))
        self._postings_used += self._room[word]


def _room_for(counts: Counts) -> Counts:
    return counts + counts // 2 + 2


def _with_room(array: NDArray[Any], more: int) -> NDArray[Any]:
    """The room takes no memory until it is used."""
    longer = np.zeros(len(array) + more, array.dtype)
    longer[: len(array)] = array
    return longer


def _hashes_of(item: Item) -> list[int]:
    return [crc32(word.encode()) for word in words_of(item)]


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
    (starts, words, values), (spans, items, shares) = text
    cosines, total = no_sums(1, sums.slots.shape[1] * BLOCK), weights.sum()
    for at, row in enumerate(liked):
        if not weights[at]:
            continue
        weight, budget = np.float32(scale * weights[at]), _MOST_POSTINGS * weights[at] / total
        for squaring in (False, True):
            for link in range(starts[row], starts[row + 1]):
                count = np.uint64(spans[words[link], 1])
                first = np.uint64(spans[words[link], 0])
                value = values[link]
                if count > max(budget * value**2, _FEW_POSTINGS):
                    continue
                for posting in range(first, first + count):
                    item = np.uint32(items[posting])
                    place = place_for(cosines, 0, item)
                    if squaring:
                        add_to(sums, line, item, weight * cosines.values[0, place] ** 2)
                        cosines.values[0, place] = 0
                    else:
                        cosines.values[0, place] += value * shares[posting]
