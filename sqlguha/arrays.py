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
    dense = 8 * len(matrix) + 4096
    for column in matrix.T:
        radix = int(column.max(initial=0)) + 1
        # Renumber while that still needs no sort, or when the key would overflow.
        if size <= dense < size * radix or size * radix >= 1 << 62:
            keys, size = _renumber(keys, size, dense)
        keys *= radix
        keys += column
        size *= radix
    keys, size = _renumber(keys, size, dense)
    examples = np.empty(size, np.intp)
    examples[keys] = np.arange(len(matrix))
    return keys, pick(matrix, examples)


def _renumber(keys: Array, size: int, dense: int) -> tuple[Array, int]:
    if size > dense:
        distinct, numbers = np.unique(keys, return_inverse=True)
        return numbers, len(distinct)
    present = values_in(keys, size)
    numbers = np.empty(size, np.int64)
    numbers[present] = np.arange(len(present))
    return numbers.take(keys, out=keys, mode="clip"), len(present)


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
    owners = np.repeat(np.arange(len(counts)), counts)
    members = np.repeat(starts - (np.cumsum(counts) - counts), counts)
    members += np.arange(len(members))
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
