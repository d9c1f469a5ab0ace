"""Covering many small sets of attributes with a few blocks, each counted by one GROUP BY."""

from collections.abc import Iterator
from math import comb, log

import numpy as np

from sqlguha.arrays import Array
from sqlguha.counting.workload import Workload


def cover(sets: Array, sizes: Array, cells: float) -> Iterator[tuple[tuple[int, ...], Array]]:
    """Greedily chosen blocks of about `cells` cells at most, each with the sets it is to answer.

    `sets` has a row for each set and a Boolean column for each attribute.

    >>> pairs = np.array([[1, 1, 0], [1, 0, 1], [0, 1, 1]], bool)
    >>> [block for block, _ in cover(pairs, np.array([2, 2, 2]), 8)]
    [(0, 1, 2)]
    """
    weights = np.log(np.maximum(sizes, 1.5))
    waiting = np.argsort(-(sets @ weights), kind="stable")  # the hardest to fit come first
    columns = np.ascontiguousarray(sets[waiting].T).view(np.uint8)
    lengths = columns.sum(axis=0, dtype=np.uint8)
    while len(waiting):
        inside = columns[:, 0].astype(bool)
        room = log(cells) + 1e-9 - weights[inside].sum()
        lacking = lengths - columns[inside].sum(axis=0, dtype=np.uint8)
        while (fits := ~inside & (weights <= room)).any():
            # Sets that lack two attributes count a little, to break ties and to get started.
            gains = np.count_nonzero(columns & (lacking == 1), axis=1) + 0.05 * np.count_nonzero(
                columns & (lacking == 2), axis=1
            )
            best = int(np.argmax(gains * fits / weights))
            if not (gains[best] and fits[best]):
                break
            inside[best] = True
            room -= weights[best]
            lacking -= columns[best]
        covered = lacking == 0
        needed = np.flatnonzero(columns[:, covered].any(axis=1))
        yield tuple(needed.tolist()), waiting[covered]
        waiting, columns, lengths = waiting[~covered], columns[:, ~covered], lengths[~covered]


def expected_cover(work: Workload, sizes: Array, cells: float) -> tuple[float, float, float]:
    """Roughly what `cover` would give: its blocks, and the attributes and cells of each."""
    fixed = float(np.log(sizes[work.common]).sum())
    if not work.attributes:
        return 1, len(work.common), float(np.exp(fixed))
    typical = max(float(np.log(sizes[work.attributes]).mean()), 0.4)
    length = min(max(1, round(work.length - len(work.common))), len(work.attributes))
    width = min(max(length, (log(cells) - fixed) / typical - 0.5), len(work.attributes))
    low = int(width)
    per_block = comb(low, length) + (width - low) * (comb(low + 1, length) - comb(low, length))
    density = min(1.0, work.sets / comb(len(work.attributes), length))
    blocks = work.sets / max(1.0, 0.6 * per_block * density**0.7)
    return max(1.0, blocks), width + len(work.common), float(np.exp(fixed + width * typical))
