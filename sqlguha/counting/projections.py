"""Conjunctions counted among the rows of their rarest atom, the lead, and not among all rows.

Each pair of a lead and another atom has a bit for each of the lead's rows, so a conjunction is an
AND of a few short runs of tiles.
"""

from collections.abc import Callable, Iterator
from math import ceil

import numpy as np

from sqlguha.arrays import Array, changes, chunks, pick, renumber, spread, translate, values_in
from sqlguha.counting.flags import Flags
from sqlguha.counting.tiles import BATCH, KEYS, popcounts
from sqlguha.engines.local import Engine, Session

_WORDS_PER_PLANNING = 4_000
_SPARE_JOINS = 20_000
_MOST_BITS = 8 * (128 << 20)


class Projections:
    def __init__(self, engine: Engine, flags: Flags) -> None:
        self._engine, self._flags, self._atoms = engine, flags, len(flags.leads)
        self._pairs = np.zeros(0, np.int64)
        """Ascending: a lead times the number of atoms, plus an atom."""
        self._starts, self._tiles = np.zeros(1, np.intp), np.zeros((0, 1), np.uint64)

    def count(self, conjunctions: Array, advance: Callable[[float], None]) -> Array:
        ranks = translate(self._flags.leads.astype(np.int32), conjunctions)
        leads = ranks.min(axis=1)
        others = np.sort(conjunctions * (ranks != leads[:, None]), axis=1)
        lengths, counts = np.count_nonzero(others, axis=1), self._flags.rows[leads]
        if not len(asked := np.flatnonzero(lengths)):
            return np.asarray(counts)
        asked = asked[
            np.argsort(leads[asked].astype(np.min_scalar_type(leads.max())), kind="stable")
        ]
        atoms = pick(others[:, -lengths.max() :], asked)
        keys = (
            np.where(atoms, atoms, atoms[:, -1:]) + leads[asked, None] * np.int64(self._atoms)
        ).T
        numbers, size = renumber(keys.ravel().copy(), int(keys.max()) + 1)
        wanted = np.empty(size, np.int64)
        wanted[numbers] = keys.ravel()
        numbers, lead_of = numbers.reshape(keys.shape), wanted // self._atoms
        firsts = np.append(np.flatnonzero(changes(lead_of)), size)
        bits = np.add.reduceat(self._flags.rows[lead_of], firsts[:-1])
        for span in chunks(bits, _MOST_BITS):
            some = wanted[firsts[span.start] : firsts[span.stop]]
            if not np.isin(some, self._pairs).all():
                self._pack(some)
            pair_of = np.searchsorted(self._pairs, wanted)
            start, stop = np.searchsorted(
                leads[asked], [some[0] // self._atoms, some[-1] // self._atoms + 1]
            )
            own = asked[start:stop]
            for places, width in _by_length(lengths[own]):
                pairs = pair_of[numbers[-width:, start + places]]
                counts[own[places]] = self._counted(pairs)
                advance(stop / len(asked) * 0.999)
        advance(1)
        return np.asarray(counts)

    def _counted(self, pairs: Array) -> Array:
        """Each column of `pairs` is a conjunction."""
        total = pairs.shape[1]
        # Each pair weighs on the first conjunction that has it.
        firsts = np.zeros(len(self._pairs), np.intp)
        firsts[pairs.T[::-1].ravel()] = np.repeat(np.arange(total)[::-1], len(pairs))
        used = values_in(pairs, len(self._pairs))
        weights = np.bincount(firsts[used], np.diff(self._starts)[used], total) + KEYS / BATCH
        shares = max(ceil(weights.sum() / KEYS), self._engine.threads * (weights.sum() > KEYS / 4))
        spans = list(chunks(weights, min(KEYS, weights.sum() / shares + weights.max())))
        counts = np.empty(total, np.int64)

        def work(session: Session, span: slice) -> None:
            ids, found = self._count_batch(session, pairs[:, span])
            counts[span][ids] = found

        list(self._engine.each(work, spans))
        return counts

    def _count_batch(self, session: Session, pairs: Array) -> list[Array]:
        used = values_in(pairs, len(self._pairs))
        sizes = np.diff(self._starts)[used]
        each = self._starts[pairs[0] + 1] - self._starts[pairs[0]]
        # Planning a query takes time for each word of a tile, and running it for each tile.
        width = self._tiles.shape[1]
        best = np.sqrt(each.sum() * width / _WORDS_PER_PLANNING)
        cuts = max(1, width >> max(0, round(np.log2(best))))
        words = self._tiles[spread(self._starts[used], sizes)[1]].view(np.int64)
        words, sizes = np.asfortranarray(words.reshape(-1, width // cuts)), sizes * cuts
        tiles = {"key": np.arange(len(words), dtype=np.int32)}
        tiles |= {f"w{n}": column for n, column in enumerate(words.T)}
        firsts = np.zeros(len(self._pairs), np.int32)
        firsts[used] = np.cumsum(sizes) - sizes
        batch = {f"x{n}": firsts[column] for n, column in enumerate(pairs)}
        batch["id"] = np.arange(pairs.shape[1], dtype=np.uint16)
        batch["tiles"] = each * cuts
        joins = "".join(f" join tiles t{n} on t{n}.key = x{n} + tile" for n in range(len(pairs)))
        with session.lend("tiles", tiles), session.lend("batch", batch):
            return session.arrays(
                f"select id, sum({popcounts(len(pairs), words.shape[1])})::bigint"
                f" from (select *, unnest(range(tiles))::integer as tile from batch){joins}"
                " group by id"
            )

    def _pack(self, pairs: Array) -> None:
        lead_of, atom_of = np.divmod(pairs, self._atoms)
        rows = self._flags.rows[lead_of]
        words = int(np.clip(2 ** round(np.log2(1 + rows.mean() / 128)), 2, 32))
        self._pairs = pairs
        self._starts = np.append(0, np.cumsum(rows // (64 * words) + 1))
        self._tiles = np.empty((self._starts[-1], words), np.uint64)
        firsts = np.append(np.flatnonzero(changes(lead_of)), len(pairs))
        leads = lead_of[firsts[:-1]]

        def work(session: Session, span: slice) -> None:
            first, stop = firsts[span.start], firsts[span.stop]
            starts = self._starts[first : stop + 1]
            lead = np.searchsorted(leads[span], lead_of[first:stop])
            bits = self._flags.flags(
                leads[span], lead, atom_of[first:stop], (starts - starts[0]) * 64 * words
            )
            packed = np.packbits(bits, bitorder="little").view(np.uint64)
            self._tiles[starts[0] : starts[-1]] = packed.reshape(-1, words)

        bits = np.diff(self._starts[firsts]) * 64 * words
        list(self._engine.each(work, list(self._flags.prepare(leads, atom_of, bits))))


def _by_length(lengths: Array) -> Iterator[tuple[Array, int]]:
    """Places to count together, and their length. A few short ones go along with longer."""
    tally, longest = np.bincount(lengths), int(lengths.max())
    for shortest in range(longest, 0, -1):
        if shortest == 1 or tally[shortest - 1] * (longest - shortest + 1) > _SPARE_JOINS:
            yield np.flatnonzero((lengths >= shortest) & (lengths <= longest)), longest
            longest = shortest - 1
