"""Array operations that NumPy lacks, or does only by sorting.

Throughout the package, a comment such as `(rules, terms)` gives an array's shape. A *matrix* has a
row for each thing, is filled up with zeros, and is stored column by column: it is tall and narrow,
so work on whole columns is far quicker than work on rows. A *place* is a position in an array.
"""

import typing
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

Array = NDArray[typing.Any]
"""Most arrays take the narrowest type that their contents allow, so it is not known in advance."""


def group_rows(matrix: Array) -> tuple[Array, Array]:
    """Number the distinct rows of a matrix of small non-negative integers.

    Returns each row's number, and the distinct rows in lexical order.

    >>> numbers, rows = group_rows(np.array([[2, 1], [0, 5], [2, 1]]))
    >>> numbers.tolist(), rows.tolist()
    ([1, 0, 1], [[0, 5], [2, 1]])
    """
    # A row's key has its entries as digits. All keys are below `size`.
    keys = np.zeros(len(matrix), np.int64)
    size = 1
    dense_limit = _dense_limit(keys)
    for column in matrix.T:
        radix = int(column.max(initial=0)) + 1
        last_without_sorting = size <= dense_limit < size * radix
        would_overflow = size * radix >= 1 << 62
        if last_without_sorting or would_overflow:
            keys, size = renumber(keys, size)
        keys *= radix
        keys += column
        size *= radix
    numbers, size = renumber(keys, size)
    return numbers, _one_of_each(matrix, numbers, size)


def _one_of_each(matrix: Array, numbers: Array, size: int) -> Array:
    """For each number below `size`, a row that has it."""
    examples = np.empty(size, np.intp)
    examples[numbers] = np.arange(len(matrix))
    return pick(matrix, examples)


def _dense_limit(keys: Array) -> int:
    """Up to this size, a table with an entry for every possible key is quicker than a sort."""
    return 8 * len(keys) + 4096


def renumber(keys: Array, size: int) -> tuple[Array, int]:
    """Number the distinct keys, all below `size`, in order. Returns how many there are, too.

    The numbers overwrite the keys.

    >>> renumber(np.array([40, 7, 40]), 50)
    (array([1, 0, 1]), 2)
    """
    if size > _dense_limit(keys):
        order, ordered = _sorted(keys, size)
        ranks = np.cumsum(changes(ordered)) - 1
        keys[order] = ranks
        return keys, int(ranks.max(initial=-1)) + 1
    present = values_in(keys, size)
    numbers = np.empty(size, np.int64)
    numbers[present] = np.arange(len(present))
    return numbers.take(keys, out=keys, mode="clip"), len(present)


def _sorted(keys: Array, size: int) -> tuple[Array, Array]:
    """The order that sorts the keys, and the keys in that order.

    Sorting keys with their places packed in is several times as quick as `argsort`.
    """
    place_bits = len(keys).bit_length()
    if size.bit_length() + place_bits > 63:
        order = np.argsort(keys)
        return order, keys[order]
    packed = keys << place_bits
    packed |= np.arange(len(keys))
    packed.sort()
    return packed & ((1 << place_bits) - 1), packed >> place_bits


def changes(ordered: Array) -> Array:
    """Whether each entry differs from the one before it. The first does."""
    differs = np.ones(len(ordered), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=differs[1:])
    return differs


def run_bounds(ordered: Array) -> Array:
    """Where each run of equal entries starts, and then where the last one stops.

    >>> run_bounds(np.array([4, 4, 9])).tolist()
    [0, 2, 3]
    """
    return np.append(np.flatnonzero(changes(ordered)), len(ordered))


def mix(bits: Array) -> Array:
    """Hash 64-bit integers by SplitMix64's finaliser.

    It keeps 0 at 0, so the zeros that fill up a matrix leave a sum of hashes unchanged.
    """
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray(bits ^ (bits >> np.uint64(31)))


class Index:
    """Finds the first place of each of many 64-bit hashes.

    It is a hash table with linear probing, in which all hashes take each step together.

    >>> index = Index(np.array([7, 3, 7], np.uint64))
    >>> index.firsts.tolist(), index.find(np.array([3, 4], np.uint64)).tolist()
    ([0, 1, 0], [1, -1])
    """

    def __init__(self, hashes: Array) -> None:
        self._hashes = hashes
        self._bucket_bits = (3 * len(hashes) + 1).bit_length()
        self._table = np.full(1 << self._bucket_bits, -1, np.int32)
        """The place that each bucket holds, or -1."""
        self.firsts = np.empty(len(hashes), np.intp)
        """For each place, the first one with the same hash."""
        # Equal hashes probe in step, and of those that claim a bucket the last listed wins.
        waiting = np.arange(len(hashes))[::-1]
        buckets = self._first_buckets(hashes[waiting])
        while len(waiting):
            free = self._table[buckets] < 0
            self._table[buckets[free]] = waiting[free]
            holders = self._table[buckets]
            self.firsts[waiting] = holders
            collided = np.flatnonzero(hashes[holders] != hashes[waiting])
            waiting = waiting[collided]
            buckets = self._next_buckets(buckets[collided])

    def _first_buckets(self, hashes: Array) -> Array:
        scrambled = hashes * np.uint64(0x9E3779B97F4A7C15)
        scrambled >>= np.uint64(64 - self._bucket_bits)
        return np.asarray(scrambled.view(np.int64))

    def _next_buckets(self, buckets: Array) -> Array:
        return np.asarray((buckets + 1) % len(self._table))

    def find(self, hashes: Array) -> Array:
        """The first place of each hash, or -1 if it is not there."""
        places = np.full(len(hashes), -1)
        waiting = np.arange(len(hashes))
        buckets = self._first_buckets(hashes)
        while len(waiting):
            holders = self._table[buckets]
            taken = np.flatnonzero(holders >= 0)
            waiting = waiting[taken]
            buckets = buckets[taken]
            holders = holders[taken]
            same = self._hashes[holders] == hashes[waiting]
            places[waiting[same]] = holders[same]
            waiting = waiting[~same]
            buckets = self._next_buckets(buckets[~same])
        return places


def distinct_sets(matrix: Array) -> tuple[Array, Array]:
    """As `group_rows`, but blind to the order within a row, and quicker on wide matrices.

    >>> distinct_sets(np.array([[2, 1, 0], [5, 0, 0], [0, 1, 2]]))[0].tolist()
    [0, 1, 0]
    """
    if matrix.shape[1] < 2:
        return group_rows(matrix)
    entry_hashes = mix(np.arange(int(matrix.max(initial=0)) + 1, dtype=np.uint64))
    row_hashes = np.zeros(len(matrix), np.uint64)
    scratch = np.empty(len(matrix), np.uint64)
    for column in matrix.T:
        row_hashes += entry_hashes.take(column, out=scratch, mode="clip")
    numbers, size = renumber(Index(row_hashes).firsts, len(matrix))
    return numbers, _one_of_each(matrix, numbers, size)


def values_in(array: Array, size: int) -> Array:
    """The distinct values, all below `size`, in order."""
    seen = np.zeros(size, bool)
    seen[array] = True
    return np.flatnonzero(seen)


def any_in_row(matrix: Array) -> Array:
    return np.asarray(matrix.any(axis=1))


def spread(starts: Array, counts: Array) -> tuple[Array, Array]:
    """Pair each place i, the owner, with its members: the `counts[i]` integers from `starts[i]` on.

    >>> owners, members = spread(np.array([5, 0, 7]), np.array([2, 0, 1]))
    >>> owners.tolist(), members.tolist()
    ([0, 0, 2], [5, 6, 7])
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
    """Cut places into consecutive slices that each weigh `most` at most, or have just one place.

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


def padded_matrix(rows: Sequence[Sequence[int]]) -> Array:
    """From rows of different lengths, filled up with zeros."""
    return stack_padded([np.array([row], np.int32) for row in rows])


def packed_words(is_true: Array) -> Array:
    """Booleans as the bits of 64-bit words."""
    padding = np.zeros(-len(is_true) % 64, bool)
    return np.packbits(np.append(is_true, padding)).view(np.uint64)


def pick(matrix: Array, rows: Array, *more: Array) -> Array:
    """The given rows of a matrix, with further columns added.

    >>> pick(np.array([[1, 2], [3, 4]]), np.array([1, 1]), np.array([8, 9])).tolist()
    [[3, 4, 8], [3, 4, 9]]
    """
    width = matrix.shape[1]
    rows = rows.astype(np.intp, copy=False)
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
    """Join matrices of equal height. If just one has columns, it is returned as it is."""
    filled = [matrix for matrix in matrices if matrix.shape[1]]
    if not filled:
        return matrices[0]
    if len(filled) == 1:
        return filled[0]
    return np.concatenate([matrix.T for matrix in filled]).T
