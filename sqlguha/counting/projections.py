"""Conjunctions answered among the rows of their rarest atom, the *lead*, and not among all rows.

If caviar is in 4 baskets of a million, then `caviar ∧ bread ∧ milk` needs just 4 bits of each atom:

    caviar's baskets       17  408  9,001  72,355
    (caviar, bread)         1    1      0       1
    (caviar, milk)          0    1      1       1
    both                    0    1      0       1      the count is 2

Each *pair* of a lead and another atom has such a run of bits, which `flags` makes and this module
packs into tiles. A conjunction is the AND of its pairs.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from math import ceil
from typing import NamedTuple

import numpy as np

from sqlguha.arrays import Array, chunks, pick, renumber, run_bounds, spread, translate, values_in
from sqlguha.counting.flags import FlagRequest, Flags
from sqlguha.counting.tiles import BATCH, KEYS, popcounts, selected_sums
from sqlguha.engines.local import Engine, Session

_WORDS_PER_PLANNING = 4_000
_SPARE_JOINS = 20_000
"""As many idle joins cost about as much as planning one more query."""
_MOST_BITS = 8 * (128 << 20)
"""In the tiles that are held at a time."""
_MOST_ANDED = 1 << 20
"""Words that NumPy ANDs at a time."""


class _Led(NamedTuple):
    """Conjunctions, each parted into its lead and its other atoms."""

    leads: Array
    """(conjunctions,)"""
    others: Array
    """(conjunctions, width), each row ascending, so with any zeros first."""
    lengths: Array
    """(conjunctions,): how many other atoms each has."""


class _Portion(NamedTuple):
    """Conjunctions whose pairs are all packed now, in the order of their leads."""

    places: Array
    """(conjunctions,): where each is in the job."""
    pairs: Array
    """(length, conjunctions): places among the packed pairs."""


class Projections:
    def __init__(self, engine: Engine, flags: Flags) -> None:
        self._engine = engine
        self._flags = flags
        self._atoms = len(flags.leads)
        self._pairs = np.zeros(0, np.int64)
        """The keys of the packed pairs, ascending: a lead times the atoms, plus an atom."""
        self._starts = np.zeros(1, np.intp)
        """(pairs + 1,): each pair's first tile."""
        self._tiles = np.zeros((0, 1), np.uint64)
        """(tiles, words)"""

    def count(self, conjunctions: Array, advance: Callable[[float], None]) -> Array:
        """The stored rows on which each conjunction is true."""
        led = self._led(conjunctions)
        counts = self._flags.rows[led.leads]  # right for those that have only a lead
        for portion in self._portions(led, advance):
            counts[portion.places] = self._counted(portion.pairs)
        return np.asarray(counts)

    def sums(
        self, conjunctions: Array, addends: Sequence[Array], advance: Callable[[float], None]
    ) -> list[Array]:
        """For each of the `addends`, which have a number for each stored row, the sums."""
        led = self._led(conjunctions)
        sums = [np.empty(len(conjunctions), column.dtype) for column in addends]

        lone = np.flatnonzero(led.lengths == 0)
        lone_leads, lead_of = np.unique(led.leads[lone], return_inverse=True)
        of_leads = [np.empty(len(lone_leads), column.dtype) for column in addends]
        for place, lead in enumerate(lone_leads.tolist()):
            rows = self._flags.rows_of(lead)
            for totals, column in zip(of_leads, addends, strict=True):
                totals[place] = column[rows].sum()
        for of_job, totals in zip(sums, of_leads, strict=True):
            of_job[lone] = totals[lead_of]

        for portion in self._portions(led, advance):
            leads = led.leads[portion.places]
            for start, stop in pairwise(run_bounds(leads).tolist()):
                of_lead = self._summed(int(leads[start]), portion.pairs[:, start:stop], addends)
                for of_job, totals in zip(sums, of_lead, strict=True):
                    of_job[portion.places[start:stop]] = totals
        return sums

    def _led(self, conjunctions: Array) -> _Led:
        as_leads = translate(self._flags.leads.astype(np.int32), conjunctions)
        leads = as_leads.min(axis=1)
        others = np.sort(conjunctions * (as_leads != leads[:, None]), axis=1)
        return _Led(leads, others, np.count_nonzero(others, axis=1))

    def _portions(self, led: _Led, advance: Callable[[float], None]) -> Iterator[_Portion]:
        """The conjunctions that have more than a lead. Packs as many leads' pairs as fit."""
        asked = np.flatnonzero(led.lengths)
        if not len(asked):
            return
        # A narrow type lets NumPy sort by radix.
        narrow_leads = led.leads[asked].astype(np.min_scalar_type(led.leads.max()))
        asked = asked[np.argsort(narrow_leads, kind="stable")]
        leads = led.leads[asked]
        wanted, pair_numbers = self._wanted_pairs(
            leads, pick(led.others[:, -led.lengths.max() :], asked)
        )
        lead_of_pair = wanted // self._atoms
        bounds = run_bounds(lead_of_pair)
        bits_of_lead = np.add.reduceat(self._flags.rows[lead_of_pair], bounds[:-1])
        for some_leads in chunks(bits_of_lead, _MOST_BITS):
            some_pairs = wanted[bounds[some_leads.start] : bounds[some_leads.stop]]
            if not np.isin(some_pairs, self._pairs).all():
                self._pack(some_pairs)
            packed_place = np.searchsorted(self._pairs, wanted)
            first_lead = some_pairs[0] // self._atoms
            last_lead = some_pairs[-1] // self._atoms
            start, stop = np.searchsorted(leads, [first_lead, last_lead + 1])
            places = asked[start:stop]
            for alike, length in _by_length(led.lengths[places]):
                yield _Portion(places[alike], packed_place[pair_numbers[-length:, start + alike]])
                advance(stop / len(asked) * 0.999)
        advance(1)

    def _wanted_pairs(self, leads: Array, others: Array) -> tuple[Array, Array]:
        """The keys of the distinct pairs, ascending; and each conjunction's places among those.

        The latter has the shape (width, conjunctions).
        """
        # A shorter conjunction repeats its last atom, which changes nothing.
        filled = np.where(others, others, others[:, -1:])
        keys = (filled + leads[:, None] * np.int64(self._atoms)).T
        numbers, distinct = renumber(keys.ravel().copy(), int(keys.max()) + 1)
        wanted = np.empty(distinct, np.int64)
        wanted[numbers] = keys.ravel()
        return wanted, numbers.reshape(keys.shape)

    def _pack(self, pairs: Array) -> None:
        """Make the tiles of the pairs with these keys, in place of any earlier ones."""
        lead_of, atom_of = np.divmod(pairs, self._atoms)
        rows = self._flags.rows[lead_of]
        words = int(np.clip(2 ** round(np.log2(1 + rows.mean() / 128)), 2, 32))
        bits_in_tile = 64 * words
        self._pairs = pairs
        self._starts = np.append(0, np.cumsum(rows // bits_in_tile + 1))
        self._tiles = np.empty((self._starts[-1], words), np.uint64)
        bounds = run_bounds(lead_of)
        leads = lead_of[bounds[:-1]]

        def work(session: Session, some_leads: slice) -> None:
            first, stop = bounds[some_leads.start], bounds[some_leads.stop]
            tile_starts = self._starts[first : stop + 1]
            request = FlagRequest(
                leads=leads[some_leads],
                lead_of=np.searchsorted(leads[some_leads], lead_of[first:stop]),
                atoms=atom_of[first:stop],
                starts=(tile_starts - tile_starts[0]) * bits_in_tile,
            )
            packed = np.packbits(self._flags.flags(request), bitorder="little").view(np.uint64)
            self._tiles[tile_starts[0] : tile_starts[-1]] = packed.reshape(-1, words)

        flags_of_lead = np.diff(self._starts[bounds]) * bits_in_tile
        list(self._engine.each(work, list(self._flags.prepare(leads, atom_of, flags_of_lead))))

    def _summed(self, lead: int, pairs: Array, addends: Sequence[Array]) -> list[Array]:
        """The sums of conjunctions that have the same lead. Each is a column of `pairs`."""
        rows = self._flags.rows_of(lead)
        of_lead = [column[rows] for column in addends]
        some_pair = pairs[0, 0]
        tile_numbers = np.arange(self._starts[some_pair + 1] - self._starts[some_pair])
        step = max(1, _MOST_ANDED // (len(pairs) * len(tile_numbers) * self._tiles.shape[1]))
        pieces = []
        for start in range(0, pairs.shape[1], step):
            first_tiles = self._starts[pairs[:, start : start + step]]
            # (length, conjunctions, tiles, words)
            words = self._tiles[first_tiles[..., None] + tile_numbers]
            anded = np.bitwise_and.reduce(words, axis=0)
            pieces.append(selected_sums(anded.reshape(len(anded), -1), of_lead))
        return [np.concatenate(of_column) for of_column in zip(*pieces, strict=True)]

    def _counted(self, pairs: Array) -> Array:
        """The counts of conjunctions. Each is a column of `pairs`."""
        counts = np.empty(pairs.shape[1], np.int64)

        def work(session: Session, batch: slice) -> None:
            ids, totals = self._count_batch(session, pairs[:, batch])
            counts[batch][ids] = totals

        list(self._engine.each(work, self._batches(pairs)))
        return counts

    def _batches(self, pairs: Array) -> list[slice]:
        """Runs of the conjunctions, each with few enough tiles and ids for one query."""
        length, conjunctions = pairs.shape
        # A pair's tiles are a load on the first conjunction that has it. The last write wins.
        first_user = np.zeros(len(self._pairs), np.intp)
        first_user[pairs.T[::-1].ravel()] = np.repeat(np.arange(conjunctions)[::-1], length)
        used = values_in(pairs, len(self._pairs))
        tiles = np.bincount(first_user[used], np.diff(self._starts)[used], conjunctions)
        loads = tiles + KEYS / BATCH  # so that no run has more than BATCH conjunctions
        total = loads.sum()
        parts = ceil(total / KEYS)
        if total > KEYS / 4:
            parts = max(parts, self._engine.threads)
        return list(chunks(loads, min(KEYS, total / parts + loads.max())))

    def _count_batch(self, session: Session, pairs: Array) -> list[Array]:
        """The columns `id` and count. DuckDB is lent just the tiles that the batch uses."""
        length, conjunctions = pairs.shape
        used = values_in(pairs, len(self._pairs))
        tiles_of_pair = np.diff(self._starts)[used]
        tiles_of_conjunction = self._starts[pairs[0] + 1] - self._starts[pairs[0]]

        # Planning a query takes time for each word of a tile, and running it for each tile. So for
        # a small batch each tile is cut into narrower ones.
        width = self._tiles.shape[1]
        best_width = np.sqrt(tiles_of_conjunction.sum() * width / _WORDS_PER_PLANNING)
        cuts = max(1, width >> max(0, round(np.log2(best_width))))
        _, used_tiles = spread(self._starts[used], tiles_of_pair)
        words = self._tiles[used_tiles].view(np.int64)
        words = np.asfortranarray(words.reshape(-1, width // cuts))
        tiles_of_pair = tiles_of_pair * cuts

        tiles = {"key": np.arange(len(words), dtype=np.int32)}
        tiles |= {f"w{n}": column for n, column in enumerate(words.T)}
        first_key = np.zeros(len(self._pairs), np.int32)
        first_key[used] = np.cumsum(tiles_of_pair) - tiles_of_pair
        batch = {f"x{n}": first_key[column] for n, column in enumerate(pairs)}
        batch["id"] = np.arange(conjunctions, dtype=np.uint16)
        batch["tiles"] = tiles_of_conjunction * cuts
        joins = "".join(f" join tiles t{n} on t{n}.key = x{n} + tile" for n in range(length))
        with session.lend("tiles", tiles), session.lend("batch", batch):
            return session.arrays(
                f"select id, sum({popcounts(length, words.shape[1])})::bigint"
                f" from (select *, unnest(range(tiles))::integer as tile from batch){joins}"
                " group by id"
            )


def _by_length(lengths: Array) -> Iterator[tuple[Array, int]]:
    """Places to answer together, and their length. A few short ones go along with longer."""
    of_length = np.bincount(lengths)
    longest = int(lengths.max())
    for shortest in range(longest, 0, -1):
        idle_joins = of_length[shortest - 1] * (longest - shortest + 1)
        if shortest == 1 or idle_joins > _SPARE_JOINS:
            yield np.flatnonzero((lengths >= shortest) & (lengths <= longest)), longest
            longest = shortest - 1
