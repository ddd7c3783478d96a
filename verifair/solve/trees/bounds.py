"""Bounds sums of trees over many boxes at once.

The leaves that a box can reach are bits. Each tree's are sorted by value, so its best and its worst leaf in
a box are its highest and its lowest bit.
"""

import numpy as np

from verifair.ir.terms.arrays import Floats, Ints
from verifair.solve.trees.leaves import LeafSum

_WORD = 52  # bits; so few convert to a double exactly, whose exponent is then the highest bit
_BIAS = 1022
_CHUNK = 20_000_000  # bits unpacked at a time


class SumBounds:
    """Bounds on several sums of trees, from the leaves that each box can reach.

    Those leaves are the bits of a row of words. The words are laid out in tiers: the first word of every
    tree, then the second of those that have one, and so on.
    """

    def __init__(self, sums: list[LeafSum], cells: int) -> None:
        sizes = np.array([size for total in sums for size in total.sizes], int)
        owners = np.array([number for number, total in enumerate(sums) for _ in total.sizes], int)
        values = np.concatenate([np.zeros(0), *(total.values for total in sums)])
        tree = np.repeat(np.arange(len(sizes)), sizes)
        rank = np.empty(len(tree), int)
        rank[np.lexsort((values, tree))] = np.arange(len(tree)) - np.repeat(sizes.cumsum() - sizes, sizes)
        by_size = np.argsort(-sizes, kind="stable")
        self._tiers = [int((sizes > start).sum()) for start in range(0, sizes.max(initial=1), _WORD)]
        self.words = sum(self._tiers)
        word = np.cumsum([0, *self._tiers])[rank // _WORD] + np.argsort(by_size)[tree]
        self._offsets = np.arange(self.words) * (_WORD + 1) - _BIAS
        self._highest, self._lowest = (np.full(self.words * (_WORD + 1), end) for end in (-np.inf, np.inf))
        for table in (self._highest, self._lowest):  # the first entry of a word is for having no bit
            table[word * (_WORD + 1) + rank % _WORD + 1] = values
        self._constants: Floats = np.array([total.constant for total in sums])
        self._members = (owners[by_size, None] == np.arange(len(sums))).astype(float)

        centered = values - (np.bincount(tree, values, len(sizes)) / sizes)[tree]
        self.cell_masks = np.zeros((cells, self.words), np.int64)  # the leaves that hold each cell
        self.contrast = np.zeros(cells)  # how much of the sums changes from each cell to the next
        self.tendency = np.zeros(cells)  # how high the first sum tends to be in each cell
        regions = [region for total in sums for region in total.regions]
        in_order, step = np.argsort(word, kind="stable"), max(1, _CHUNK // 8 // cells)
        for start in range(0, len(regions), step):
            leaves = in_order[start : start + step]
            packed = b"".join([regions[leaf].to_bytes(cells // 8 + 1, "little") for leaf in leaves.tolist()])
            bits = np.frombuffer(packed, np.uint8).reshape(len(leaves), -1)
            holds = np.unpackbits(bits, axis=1, count=cells, bitorder="little")
            words, firsts = np.unique(word[leaves], return_index=True)
            shifted = np.left_shift(holds, (rank[leaves] % _WORD)[:, None], dtype=np.int64)
            self.cell_masks[:, words] |= np.bitwise_or.reduceat(shifted, firsts).T
            self.contrast[:-1] += np.abs(centered[leaves]) @ (holds[:, 1:] ^ holds[:, :-1])
            self.tendency += (centered * (owners[tree] == 0))[leaves] @ holds

    def upper(self, reachable: Ints) -> Floats:
        """Return an upper bound on each sum, as boxes by sums, given a row of words for each box."""
        return self._add_extremes(reachable, self._highest, np.maximum)

    def lower(self, reachable: Ints) -> Floats:
        """Return a lower bound on each sum, as boxes by sums, given a row of words for each box."""
        return self._add_extremes(reachable & -reachable, self._lowest, np.minimum)

    def _add_extremes(self, words: Ints, table: Floats, extreme: np.ufunc) -> Floats:
        """Look up the leaf of each word's highest bit, take each tree's extreme, and add up the trees."""
        places = np.add(words, 0.5).view(np.int64)  # an empty word becomes 2**-1
        places >>= 52
        places += self._offsets
        values = table.take(places)
        start = trees = self._tiers[0]
        for count in self._tiers[1:]:
            extreme(values[:, :count], values[:, start : start + count], out=values[:, :count])
            start += count
        sums: Floats = values[:, :trees] @ self._members
        return sums + self._constants
