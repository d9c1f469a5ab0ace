"""Covering many small sets of attributes with a few blocks, each counted by one GROUP BY.

A conjunction can be read off any cube that has all of its attributes. A larger block of attributes
answers more sets in one pass over the rows, but its cube has more cells. With room for 8 cells,
three two-valued attributes need one block for their three pairs; with room for 4, they need three:

>>> pairs = np.array([[1, 1, 0], [1, 0, 1], [0, 1, 1]], bool)
>>> [block.attributes for block in cover(pairs, np.array([2, 2, 2]), 8)]
[(0, 1, 2)]
>>> [block.attributes for block in cover(pairs, np.array([2, 2, 2]), 4)]
[(1, 2), (0, 2), (0, 1)]
"""

from collections.abc import Iterable, Iterator
from math import comb, log
from typing import NamedTuple

import numpy as np

from sqlguha.arrays import Array
from sqlguha.counting.workload import Workload

_SetBits = int
"""Some of the sets of attributes, as an integer with a bit for each."""


class Block(NamedTuple):
    attributes: tuple[int, ...]
    sets: Array
    """The places of the sets that it is to answer."""


class Cover(NamedTuple):
    blocks: float
    width: float
    """The attributes of a block."""
    cells: float
    """The cells of a block."""


def cover(sets: Array, sizes: Array, cells: float) -> Iterator[Block]:
    """Greedily chosen blocks of about `cells` cells at most.

    `sets` is Boolean, of shape (sets, attributes), and `sizes` has each attribute's slots. Each
    block starts from the largest set that is still waiting, its seed.
    """
    log_sizes = np.log(np.maximum(sizes, 1.5))
    order = np.argsort(sets @ log_sizes, kind="stable")  # the hardest to fit get the highest bits
    packed = np.packbits(sets[order].T, axis=1, bitorder="little")
    # For each attribute, the waiting sets that have it.
    having = {a: int.from_bytes(bits.tobytes(), "little") for a, bits in enumerate(packed)}
    costs: list[float] = log_sizes.tolist()
    waiting = (1 << len(sets)) - 1
    while waiting:
        having = {a: left for a, bits in having.items() if (left := bits & waiting)}
        seed = waiting.bit_length() - 1
        outside = {a: bits for a, bits in having.items() if not bits >> seed}
        room = log(cells) + 1e-9 - sum(costs[a] for a in having.keys() - outside.keys())
        uncovered = _fill(outside, costs, room)
        covered = waiting & ~uncovered
        waiting = uncovered
        covered_bytes = np.frombuffer(covered.to_bytes(seed // 8 + 1, "little"), np.uint8)
        places = np.flatnonzero(np.unpackbits(covered_bytes, bitorder="little"))
        attributes = tuple(a for a, bits in having.items() if bits & covered)
        yield Block(attributes, order[places])


def _fill(outside: dict[int, _SetBits], costs: list[float], room: float) -> _SetBits:
    """Take attributes from `outside` into the block, best first, while their costs fit the room.

    Returns the sets that still lack an attribute.
    """
    while True:
        one_or_more, two_or_more, three_or_more = _lacking(outside.values())
        just_one = one_or_more & ~two_or_more
        just_two = two_or_more & ~three_or_more
        best = (0.0, 0)
        for attribute, sets in outside.items():
            if costs[attribute] <= room:
                # Sets that lack two count a little, to break ties and to get started.
                worth = 20 * (sets & just_one).bit_count() + (sets & just_two).bit_count()
                offer = (worth / costs[attribute], attribute)
                if offer > best:
                    best = offer
        gain, chosen = best
        if not gain:
            return one_or_more
        room -= costs[chosen]
        del outside[chosen]


def _lacking(outside: Iterable[_SetBits]) -> tuple[_SetBits, _SetBits, _SetBits]:
    """The sets that have at least one, two and three of the attributes outside the block."""
    one = two = three = 0
    for sets in outside:
        three |= two & sets
        two |= one & sets
        one |= sets
    return one, two, three


def expected_cover(work: Workload, sizes: Array, cells: float) -> Cover:
    """Roughly what `cover` would give."""
    log_common = float(np.log(sizes[work.common]).sum())
    others = len(work.attributes)
    if not others:
        return Cover(1, len(work.common), float(np.exp(log_common)))
    log_typical = max(float(np.log(sizes[work.attributes]).mean()), 0.4)
    # Both of these leave out the common attributes, which every set and every block has.
    set_length = min(max(1, round(work.length - len(work.common))), others)
    width = min(max(set_length, (log(cells) - log_common) / log_typical - 0.5), others)

    whole_width = int(width)
    fewer = comb(whole_width, set_length)
    more = comb(whole_width + 1, set_length)
    sets_in_block = fewer + (width - whole_width) * (more - fewer)
    share_wanted = min(1.0, work.sets / comb(others, set_length))
    blocks = work.sets / max(1.0, 0.6 * sets_in_block * share_wanted**0.7)
    block_cells = float(np.exp(log_common + width * log_typical))
    return Cover(max(1.0, blocks), width + len(work.common), block_cells)
