"""Array operations that NumPy lacks, or does only by sorting."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def group_rows(matrix: Array) -> tuple[Array, Array]:
    """Number the distinct rows of a matrix of small non-negative integers.

    Returns each row's number, and the distinct rows in lexical order.

    >>> numbers, rows = group_rows(np.array([[2, 1], [0, 5], [2, 1]]))
    >>> numbers.tolist(), rows.tolist()
    ([1, 0, 1], [[0, 5], [2, 1]])
    """
    keys, size = np.zeros(len(matrix), np.int64), 1
    dense = _dense(keys)
    for column in matrix.T:
        radix = int(column.max(initial=0)) + 1
        # Renumber while that still needs no sort, or when the key would overflow.
        if size <= dense < size * radix or size * radix >= 1 << 62:
            keys, size = renumber(keys, size)
        keys *= radix
        keys += column
        size *= radix
    keys, size = renumber(keys, size)
    examples = np.empty(size, np.intp)
    examples[keys] = np.arange(len(matrix))
    return keys, pick(matrix, examples)


def _dense(keys: Array) -> int:
    """Up to this size, a table with an entry for every possible key is quicker than a sort."""
    return 8 * len(keys) + 4096


def renumber(keys: Array, size: int) -> tuple[Array, int]:
    """Number the distinct keys, all below `size`, in order. Returns how many there are, too.

    The numbers take the place of the keys.
    """
    if size > _dense(keys):
        order, ordered = _sorted(keys, size)
        ranks = np.cumsum(changes(ordered)) - 1
        keys[order] = ranks
        return keys, int(ranks.max(initial=-1)) + 1
    present = values_in(keys, size)
    numbers = np.empty(size, np.int64)
    numbers[present] = np.arange(len(present))
    return numbers.take(keys, out=keys, mode="clip"), len(present)


def _sorted(keys: Array, size: int) -> tuple[Array, Array]:
    """Sorting keys with their places packed in is several times as quick as `argsort`."""
    bits = len(keys).bit_length()
    if size.bit_length() + bits > 63:
        order = np.argsort(keys)
        return order, keys[order]
    packed = keys << bits
    packed |= np.arange(len(keys))
    packed.sort()
    return packed & ((1 << bits) - 1), packed >> bits


def changes(ordered: Array) -> Array:
    """Whether each entry differs from the one before it."""
    differs = np.ones(len(ordered), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=differs[1:])
    return differs


def mix(x: Array) -> Array:
    """SplitMix64's finaliser. It keeps 0 at 0, so filling leaves a sum of hashes unchanged."""
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray(x ^ (x >> np.uint64(31)))


class Index:
    """Finds the first place of each of many 64-bit hashes, by open addressing.

    >>> index = Index(np.array([7, 3, 7], np.uint64))
    >>> index.firsts.tolist(), index.find(np.array([3, 4], np.uint64)).tolist()
    ([0, 1, 0], [1, -1])
    """

    def __init__(self, hashes: Array) -> None:
        self._hashes, self._bits = hashes, (3 * len(hashes) + 1).bit_length()
        self._table = np.full(1 << self._bits, -1, np.int32)
        self.firsts = np.empty(len(hashes), np.intp)
        """For each place, the first one with the same hash."""
        # Equal hashes probe in step, and of those that claim a slot the last listed wins.
        waiting = np.arange(len(hashes))[::-1]
        slots = self._slots(hashes[waiting])
        while len(waiting):
            free = self._table[slots] < 0
            self._table[slots[free]] = waiting[free]
            self.firsts[waiting] = held = self._table[slots]
            other = np.flatnonzero(hashes[held] != hashes[waiting])
            waiting, slots = waiting[other], (slots[other] + 1) % len(self._table)

    def _slots(self, hashes: Array) -> Array:
        spread = hashes * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(64 - self._bits)
        return np.asarray(spread.view(np.int64))

    def find(self, hashes: Array) -> Array:
        """-1 for those that are not there."""
        found = np.full(len(hashes), -1)
        waiting, slots = np.arange(len(hashes)), self._slots(hashes)
        while len(waiting):
            held = self._table[slots]
            taken = np.flatnonzero(held >= 0)
            waiting, slots, held = waiting[taken], slots[taken], held[taken]
            same = self._hashes[held] == hashes[waiting]
            found[waiting[same]] = held[same]
            waiting, slots = waiting[~same], (slots[~same] + 1) % len(self._table)
        return found


def distinct_sets(matrix: Array) -> tuple[Array, Array]:
    """As `group_rows`, but blind to the order within a row, and quicker on wide matrices.

    >>> distinct_sets(np.array([[2, 1, 0], [5, 0, 0], [0, 1, 2]]))[0].tolist()
    [0, 1, 0]
    """
    if matrix.shape[1] < 2:
        return group_rows(matrix)
    of_entry = mix(np.arange(int(matrix.max(initial=0)) + 1, dtype=np.uint64))
    hashes, column_hashes = np.zeros(len(matrix), np.uint64), np.empty(len(matrix), np.uint64)
    for column in matrix.T:
        hashes += of_entry.take(column, out=column_hashes, mode="clip")
    numbers, size = renumber(Index(hashes).firsts, len(matrix))
    examples = np.empty(size, np.intp)
    examples[numbers] = np.arange(len(matrix))
    return numbers, pick(matrix, examples)


def values_in(array: Array, size: int) -> Array:
    """The distinct values, all below `size`, in order."""
    seen = np.zeros(size, bool)
    seen[array] = True
    return np.flatnonzero(seen)


def any_in_row(matrix: Array) -> Array:
    return np.asarray(matrix.any(axis=1))


def spread(starts: Array, counts: Array) -> tuple[Array, Array]:
    """Pair each position i with the `counts[i]` integers from `starts[i]` on.

    >>> [x.tolist() for x in spread(np.array([5, 0, 7]), np.array([2, 0, 1]))]
    [[0, 0, 2], [5, 6, 7]]
    """
    ends = np.cumsum(counts, dtype=np.intp)
    total = int(ends[-1]) if len(ends) else 0
    if total > 12 * len(counts):
        owners = np.repeat(np.arange(len(counts)), counts)
    else:  # `repeat` is slow on short runs, and keeps other threads waiting
        owners = np.bincount(ends, minlength=total + 1)[:total]
        np.cumsum(owners, out=owners)
    members = (starts - (ends - counts)).take(owners)
    members += np.arange(total)
    return owners, members


def chunks(weights: Array, most: float) -> Iterator[slice]:
    """Cut positions into consecutive slices that each weigh `most` at most, if one item allows.

    >>> [(s.start, s.stop) for s in chunks(np.array([2, 2, 9, 1]), 4)]
    [(0, 2), (2, 3), (3, 4)]
    """
    totals = np.cumsum(weights)
    start = 0
    while start < len(weights):
        reach = totals[start] - weights[start] + most
        stop = max(start + 1, int(np.searchsorted(totals, reach, side="right")))
        yield slice(start, stop)
        start = stop


def stack_padded(matrices: Sequence[Array]) -> Array:
    """Put matrices of different widths one under another, filling up with zeros."""
    width = max((matrix.shape[1] for matrix in matrices), default=0)
    stacked = np.zeros((sum(map(len, matrices)), width), np.int32, order="F")
    start = 0
    for matrix in matrices:
        stacked[start : start + len(matrix), : matrix.shape[1]] = matrix
        start += len(matrix)
    return stacked


def pick(matrix: Array, rows: Array, *more: Array) -> Array:
    """The given rows of a matrix, with further columns added.

    The result is stored column by column, which makes work on tall, narrow matrices far quicker.
    """
    width, rows = matrix.shape[1], rows.astype(np.intp, copy=False)
    picked = np.empty((len(rows), width + len(more)), matrix.dtype, order="F")
    for place, column in enumerate(matrix.T):
        column.take(rows, out=picked[:, place], mode="clip")
    for place, column in enumerate(more, width):
        picked[:, place] = column
    return picked


def translate(table: Array, matrix: Array) -> Array:
    """`table[matrix]`, a column at a time, which spares a temporary of the whole matrix's size."""
    result = np.empty(matrix.shape, table.dtype, order="F")
    for column, out in zip(matrix.T, result.T, strict=True):
        table.take(column, out=out, mode="clip")
    return result


def side_by_side(*matrices: Array) -> Array:
    """Join matrices of equal height, stored column by column."""
    filled = [matrix for matrix in matrices if matrix.shape[1]] or [matrices[0]]
    return filled[0] if len(filled) == 1 else np.concatenate([matrix.T for matrix in filled]).T
