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
    order = np.argsort(sets @ weights, kind="stable")  # the hardest to fit get the highest bits
    # For each attribute, an integer with a bit for each waiting set that has it.
    packed = np.packbits(sets[order].T, axis=1, bitorder="little")
    having = {a: int.from_bytes(bits.tobytes(), "little") for a, bits in enumerate(packed)}
    weight, waiting = weights.tolist(), (1 << len(sets)) - 1
    while waiting:
        having = {a: left for a, bits in having.items() if (left := bits & waiting)}
        seed = waiting.bit_length() - 1
        outside = {a: bits for a, bits in having.items() if not bits >> seed}
        room = log(cells) + 1e-9 - sum(weight[a] for a in having.keys() - outside.keys())
        while True:
            one = two = three = 0  # the sets that lack at least so many attributes
            for bits in outside.values():
                one, two, three = one | bits, two | one & bits, three | two & bits
            # Sets that lack two count a little, to break ties and to get started.
            near, nearly = one & ~two, two & ~three
            gains = [
                ((20 * (bits & near).bit_count() + (bits & nearly).bit_count()) / weight[a], a)
                for a, bits in outside.items()
                if weight[a] <= room
            ]
            gain, best = max(gains, default=(0, 0))
            if not gain:
                break
            room -= weight[best]
            del outside[best]
        covered, waiting = waiting & ~one, one
        flags = np.frombuffer(covered.to_bytes(seed // 8 + 1, "little"), np.uint8)
        places = np.flatnonzero(np.unpackbits(flags, bitorder="little"))
        yield tuple(a for a, bits in having.items() if bits & covered), order[places]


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
