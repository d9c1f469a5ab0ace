"""Sums of stated columns, in every plan, against Python's own sums over the source's rows."""

from dataclasses import dataclass, replace
from itertools import combinations
from math import fsum, inf

import numpy as np
import pyarrow as pa
import pytest

from sqlguha.codes import table as code_tables
from sqlguha.codes.baskets import BasketTable
from sqlguha.codes.occurrences import Occurrences
from sqlguha.codes.summing import with_sums
from sqlguha.codes.table import write_codes
from sqlguha.counting import counter as counters
from sqlguha.counting import cube, projections, tiled
from sqlguha.counting.baskets import BasketCounter
from sqlguha.counting.batches import Batches
from sqlguha.counting.counter import SqlCounter
from sqlguha.engines.local import Engine
from sqlguha.errors import InputError
from sqlguha.logic.atoms import Atoms
from sqlguha.logic.literals import Atom, Attribute, Literal, View
from sqlguha.logic.sums import ROWS, Summed
from sqlguha.progress import Watch
from sqlguha.search.tally import Tally
from sqlguha.search.terms import Terms

KNOWN = Summed("known", whole=True)
PAY = Summed("pay_sum", whole=False)
SQUARES = Summed("pay_squares", whole=False)
CENTS = Summed("cents_sum", whole=True)
METRICS = {KNOWN: "pay is not null", PAY: "pay", SQUARES: "pay * pay", CENTS: "cents"}
EVERYTHING = [PAY, ROWS, CENTS, KNOWN, SQUARES]

SIZES = [3, 4, 2, 6]
"""The codes of each attribute. The last code of each is its blank."""
ITEM_SHARES = [0, 0.01, 0.03, 0.05, 0.08, 0.4, 0.7]
RARE_ITEMS = 5
PLANS = ["auto", "cubes", "tiles", "projections"]


@dataclass
class Source:
    """Random rows. `codes` has a column for each attribute, and then one for each item."""

    codes: np.ndarray
    weights: np.ndarray
    pay: np.ma.MaskedArray
    cents: np.ma.MaskedArray

    @classmethod
    def draw(cls, rng, weighted, baskets=False, rows=1300):
        columns = [(size * rng.random(rows) ** 1.5).astype(int) for size in SIZES]
        if baskets:
            columns += [(rng.random(rows) >= share).astype(int) for share in ITEM_SHARES]
        weights = np.ones(rows, int)
        if weighted:
            weights = rng.integers(1 if baskets else 0, 7, rows)
        pay = rng.normal(size=rows) * 10.0 ** rng.integers(-3, 4, rows)
        # So large that their sums are not exact in double precision.
        cents = rng.integers(-(2**48), 2**49, rows)
        return cls(
            np.column_stack(columns),
            weights,
            np.ma.array(pay, mask=rng.random(rows) < 0.1),
            np.ma.array(cents, mask=rng.random(rows) < 0.1),
        )

    @property
    def has_items(self):
        return self.codes.shape[1] > len(SIZES)

    def table(self, engine, merge=True):
        columns = {f"x{n}": self.codes[:, n] for n in range(len(SIZES))}
        columns |= {"n": self.weights, "basket": np.arange(len(self.codes))}
        columns |= {"pay": pa.array(self.pay), "cents": pa.array(self.cents)}
        engine.connection.from_arrow(pa.table(columns)).create("vals")
        values = dict(METRICS)
        if (self.weights != 1).any():
            values[ROWS] = "n"
        origin = with_sums(engine, "vals", values)
        slots = [f"x{n}::utinyint" for n in range(len(SIZES))]
        if not self.has_items:
            return write_codes(engine, "codes", origin, slots, SIZES, merge=merge)
        table = write_codes(engine, "codes", origin, slots, SIZES, key="basket")
        baskets, ranks = np.nonzero(self.codes[:, len(SIZES) :] == 0)
        slab = Occurrences.slab(baskets, ranks, len(self.codes), np.dtype(np.uint8))
        item_attributes = len(SIZES) + np.arange(len(ITEM_SHARES))
        return BasketTable(**vars(table), items=Occurrences(*slab, item_attributes, RARE_ITEMS))

    def attributes(self):
        attributes = []
        for number, column in enumerate(self.codes.T):
            size = SIZES[number] if number < len(SIZES) else 3
            rows = np.bincount(column, self.weights, size).astype(int)
            categories = tuple(map(str, range(size - 1)))
            attributes.append(Attribute(f"x{number}", number, categories, tuple(rows.tolist())))
        return attributes

    def rows_of(self, atom):
        return np.isin(self.codes[:, atom.attribute], atom.codes) != atom.inverted

    def addends(self, column, selected):
        """What each selected row adds, as Python's numbers."""
        values = {
            ROWS: np.ones(len(self.codes), int),
            KNOWN: (~self.pay.mask).astype(int),
            PAY: self.pay.filled(0),
            SQUARES: self.pay.filled(0) ** 2,
            CENTS: self.cents.filled(0),
        }[column]
        return (values * self.weights)[selected].tolist()

    def check(self, summed, sums, selections, differences=False):
        """Whole numbers must be exact. Others may be rounded, relative to all that was added."""
        for column, totals in zip(summed, sums, strict=True):
            assert totals.dtype == column.dtype
            for total, selected in zip(totals.tolist(), selections, strict=True):
                addends = self.addends(column, selected)
                if column.whole:
                    assert total == sum(addends)
                else:
                    added = self.addends(column, slice(None)) if differences else addends
                    assert abs(total - fsum(addends)) <= 1e-12 * fsum(map(abs, added))


@pytest.fixture
def scratch():
    with Engine() as engine:
        yield engine


def force(monkeypatch, plan):
    """Make counters take a plan, in many small pieces. Returns its setting of `counting`."""
    monkeypatch.setattr(projections, "_MOST_BITS", 3000)
    monkeypatch.setattr(projections, "_MOST_ANDED", 40)
    monkeypatch.setattr(tiled, "KEYS", 50)
    monkeypatch.setattr(tiled, "_MOST_RETURNED", 1000)
    monkeypatch.setattr(cube, "_ALWAYS_DENSE", 60)
    monkeypatch.setattr(cube, "_CELLS_PER_ANSWER", 1)
    if plan == "tiles":
        monkeypatch.setattr(Batches, "_cost_projected", lambda *_: inf)
    if plan == "projections":
        monkeypatch.setattr(Batches, "_cost_on_all_rows", lambda *_: inf)
    return plan if plan in ("auto", "cubes") else "batches"


def merge_small_tables(monkeypatch):
    monkeypatch.setattr(code_tables, "SAMPLE_ROWS", 1)


def random_atoms(rng, source):
    atoms = set()
    for attribute, size in enumerate(SIZES):
        for _ in range(5):
            codes = sorted(rng.choice(size, rng.integers(1, size), replace=False).tolist())
            atoms.add(Atom(attribute, tuple(codes), bool(rng.integers(2))))
    for item in range(len(SIZES), source.codes.shape[1]):
        atoms |= {Atom(item, (0,), False), Atom(item, (0,), True)}
    return sorted(atoms)


def counter_of(engine, source, table, atom_list, counting):
    attributes = source.attributes()
    atoms = Atoms(atom_list, table.code_rows(engine, len(attributes)), table.rows)
    kind = BasketCounter if source.has_items else SqlCounter
    return kind(engine, table, attributes, atoms, counting, Watch())


def random_conjunctions(rng, atoms, count, width):
    """Of any length up to `width`, with zeros anywhere, and some of them repeated."""
    owners = np.array([atom.attribute for atom in atoms])
    conjunctions = np.zeros((count, width), np.int32)
    for row in conjunctions:
        attributes = rng.choice(np.unique(owners), width, replace=False)
        for place, attribute in enumerate(attributes):
            if rng.random() < 0.75:
                row[place] = 1 + rng.choice(np.flatnonzero(owners == attribute))
    return conjunctions[rng.integers(0, count, count)]


def selections_of(source, atoms, conjunctions):
    rows = np.array([np.ones(len(source.codes), bool), *map(source.rows_of, atoms)])
    return rows[conjunctions].all(axis=1)


def check_jobs(rng, source, counter, atoms):
    """A count comes first, so that its cubes and tiles are there to be wrongly reused."""
    jobs = [(3, [ROWS]), (3, EVERYTHING), (1, EVERYTHING), (0, EVERYTHING), (4, [CENTS])]
    for width, summed in jobs:
        conjunctions = random_conjunctions(rng, atoms, 50, width)
        selections = selections_of(source, atoms, conjunctions)
        source.check(summed, counter.sums(conjunctions, summed), selections)
        source.check([ROWS], [counter.count(conjunctions)], selections)
    source.check(EVERYTHING, counter.sums(np.zeros((0, 2), np.int32), EVERYTHING), [])


@pytest.mark.parametrize("plan", PLANS)
@pytest.mark.parametrize("merged", [False, True], ids=["unmerged", "merged"])
@pytest.mark.parametrize("weighted", [False, True], ids=["unweighted", "weighted"])
def test_sums_of_rows(scratch, monkeypatch, weighted, merged, plan):
    rng = np.random.default_rng([weighted, merged, PLANS.index(plan)])
    if merged:
        merge_small_tables(monkeypatch)
    source = Source.draw(rng, weighted)
    table = source.table(scratch)
    assert table.rows == source.weights.sum()
    assert table.weighted == (weighted or merged)
    assert (table.stored <= np.prod(SIZES)) == merged
    atoms = random_atoms(rng, source)
    counting = force(monkeypatch, plan)
    counter = counter_of(scratch, source, table, atoms, counting)
    check_jobs(rng, source, counter, atoms)
    assert plan == "auto" or counter.used == {counting}


@pytest.mark.parametrize("plan", PLANS)
@pytest.mark.parametrize("weighted", [False, True], ids=["unweighted", "weighted"])
def test_sums_of_baskets(scratch, monkeypatch, weighted, plan):
    rng = np.random.default_rng([weighted, PLANS.index(plan)])
    source = Source.draw(rng, weighted, baskets=True)
    atoms = random_atoms(rng, source)
    counter = counter_of(scratch, source, source.table(scratch), atoms, force(monkeypatch, plan))
    check_jobs(rng, source, counter, atoms)
    without_items = [atom for atom in atoms if atom.attribute < len(SIZES)]
    check_jobs(rng, source, counter, without_items)


@pytest.mark.parametrize("plan", PLANS)
@pytest.mark.parametrize("weighted", [False, True], ids=["unweighted", "weighted"])
def test_sums_among_rows_that_are_set_apart(scratch, monkeypatch, weighted, plan):
    monkeypatch.setattr(counters, "_LEAST_ROWS", 1)
    rng = np.random.default_rng(7)
    source = Source.draw(rng, weighted)
    others = [atom for atom in random_atoms(rng, source) if atom.attribute != 3]
    atoms = [*others, Atom(3, (1,), False)]
    counter = counter_of(scratch, source, source.table(scratch), atoms, force(monkeypatch, plan))
    for width in 0, 2:
        shared = np.full((30, 1), len(atoms), np.int32)
        conjunctions = np.hstack([random_conjunctions(rng, others, 30, width), shared])
        sums = counter.sums(conjunctions, EVERYTHING)
        source.check(EVERYTHING, sums, selections_of(source, atoms, conjunctions))
    assert ("table", f"codes_in{len(atoms)}") in scratch.relations()


def test_sums_after_slots_are_merged_and_jobs_halved(scratch, monkeypatch):
    rng = np.random.default_rng(8)
    source = Source.draw(rng, weighted=True)
    atoms = [Atom(attribute, (0,), False) for attribute in range(len(SIZES))]
    counter = counter_of(scratch, source, source.table(scratch), atoms, "cubes")
    merge_small_tables(monkeypatch)
    monkeypatch.setattr(type(counter.cubes), "_cost_after_merging", lambda *_: 0)
    monkeypatch.setattr(counters, "_MOST_SET_CELLS", 3 * len(SIZES))
    check_jobs(rng, source, counter, atoms)
    assert scratch.row("select count(*) from codes_merged")[0] <= 2 ** len(SIZES)


@pytest.mark.parametrize("plan", ["cubes", "tiles"])
def test_counts_of_heavy_rows_are_exact(scratch, monkeypatch, plan):
    rng = np.random.default_rng(9)
    source = Source.draw(rng, weighted=True, rows=200)
    source.weights = rng.integers(1, 2**34, 200)
    source.cents //= 2**40
    atoms = random_atoms(rng, source)
    counter = counter_of(scratch, source, source.table(scratch), atoms, force(monkeypatch, plan))
    check_jobs(rng, source, counter, atoms)


@pytest.mark.parametrize("view", View)
@pytest.mark.parametrize("plan", ["cubes", "tiles"])
def test_sums_of_disjunctions_with_blanks(scratch, monkeypatch, plan, view):
    rng = np.random.default_rng(10)
    source = Source.draw(rng, weighted=True)
    table = source.table(scratch)
    attributes = source.attributes()
    literals = [Literal(attribute, (0,), attribute.number == 1) for attribute in attributes]
    terms = np.array([[0, 0], [1, 2], [3, 4], [1, 0], [4, 0]], np.int32)
    cedents = np.array([[1, 0], [1, 2], [2, 3], [3, 4], [0, 0], [2, 1]], np.int32)
    counting = force(monkeypatch, plan)

    def make_counter(atoms):
        return SqlCounter(scratch, table, attributes, atoms, counting, Watch())

    def rows_of_term(term):
        disjuncts = [literals[number - 1] for number in terms[term] if number]
        if not disjuncts:
            return np.ones(len(source.codes), bool)
        rows = np.any([source.rows_of(literal.atom(view)) for literal in disjuncts], axis=0)
        if view is View.KNOWN:
            rows &= np.all([source.rows_of(literal.known_atom()) for literal in disjuncts], axis=0)
        return rows

    tally = Tally(Terms.given(literals, terms), attributes, [view], make_counter)
    selections = [rows_of_term(first) & rows_of_term(second) for first, second in cedents]
    for repeats in False, True:
        sums = tally.sums(tally.formulas(cedents, view), EVERYTHING, repeats)
        source.check(EVERYTHING, sums, selections, differences=True)


@pytest.mark.parametrize("baskets", [False, True], ids=["rows", "baskets"])
def test_points_of_correlations_carry_the_weights(scratch, baskets):
    rng = np.random.default_rng(15)
    source = Source.draw(rng, weighted=True, baskets=baskets, rows=300)
    table = source.table(scratch)
    # Attributes 1 and 3 serve as ranks too, in which 0 stands for unknown.
    scratch.run("create or replace table codes as select *, c1 as c4, c3 as c5 from codes")
    table = replace(table, ranked=[SIZES[1] - 1, SIZES[3] - 1])
    atoms = random_atoms(rng, source)
    conditions = random_conjunctions(rng, atoms, 20, 2)
    counter = counter_of(scratch, source, table, atoms, "auto")

    def ids_and_weights(points):
        return points.keys >> (points.x_bits + points.y_bits), points.weights

    totals = np.zeros(len(conditions), int)
    sampler = counter.sampler(conditions)
    for places, pieces in sampler.each(0, 1, counter.count(conditions), ids_and_weights):
        for ids, weights in pieces:
            np.add.at(totals, places[ids], weights)
    both_known = (source.codes[:, [1, 3]] > 0).all(axis=1)
    source.check([ROWS], [totals], selections_of(source, atoms, conditions) & both_known)


def test_pairs_of_rare_items_follow_the_weights(scratch):
    rng = np.random.default_rng(11)
    source = Source.draw(rng, weighted=True, baskets=True)
    counter = counter_of(scratch, source, source.table(scratch), random_atoms(rng, source), "auto")
    together = {
        (one, other): source.weights[(source.codes[:, [one, other]] == 0).all(axis=1)].sum()
        for one, other in combinations(range(len(SIZES), len(SIZES) + RARE_ITEMS), 2)
    }
    for least in set(together.values()) - {0}:
        expected = {pair for pair, weight in together.items() if weight >= least}
        assert set(map(tuple, counter.pairs(least).T.tolist())) == expected


@pytest.mark.parametrize("baskets", [False, True], ids=["rows", "baskets"])
def test_weighted_rows_split_as_their_copies_do(baskets):
    rng = np.random.default_rng(12)
    weighted = Source.draw(rng, weighted=True, baskets=baskets, rows=300)
    weighted.pay = (weighted.pay * 8).round() / 8  # so that no product or quotient is rounded
    copies = rng.permutation(np.repeat(np.arange(300), weighted.weights))
    expanded = Source(
        weighted.codes[copies], np.ones_like(copies), weighted.pay[copies], weighted.cents[copies]
    )
    atoms = random_atoms(rng, weighted)
    conjunctions = random_conjunctions(rng, atoms, 30, 2)

    def sums_of_parts(source):
        with Engine() as engine:
            parts = source.table(engine).split(engine, share=0.3, seed=1)
            assert 0.2 < parts[1].rows / source.weights.sum() < 0.4
            of_parts = [counter_of(engine, source, part, atoms, "auto") for part in parts]
            return [counter.sums(conjunctions, EVERYTHING) for counter in of_parts]

    searched, held_out = sums_of_parts(weighted)
    together = [one + other for one, other in zip(searched, held_out, strict=True)]
    weighted.check(EVERYTHING, together, selections_of(weighted, atoms, conjunctions))
    np.testing.assert_equal(sums_of_parts(expanded), [searched, held_out])


@pytest.mark.parametrize("merge", [False, True])
def test_only_unmerged_metrics_can_be_split(scratch, monkeypatch, merge):
    merge_small_tables(monkeypatch)
    table = Source.draw(np.random.default_rng(13), weighted=False).table(scratch, merge)
    if merge:
        with pytest.raises(ValueError, match="merged rows"):
            table.split(scratch, 0.5, 1)
    else:
        assert sum(part.rows for part in table.split(scratch, 0.5, 1)) == table.rows


def test_only_stated_columns_can_be_summed(scratch):
    rng = np.random.default_rng(14)
    source = Source.draw(rng, weighted=False, rows=20)
    counter = counter_of(scratch, source, source.table(scratch), random_atoms(rng, source), "auto")
    with pytest.raises(ValueError, match="no summed column c0"):
        counter.sums(np.ones((1, 1), np.int32), [Summed("c0", whole=True)])


def test_weights_that_add_up_to_the_number_of_rows_are_still_weights(scratch):
    scratch.run("create table vals as from (values (0, 0), (1, 2)) t(x, n)")
    table = write_codes(scratch, "codes", with_sums(scratch, "vals", {ROWS: "n"}), ["x"], [2])
    assert table.cube(scratch, [0], np.int64).tolist() == [0, 2]


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        (ROWS, "-1", "one is -1"),
        (ROWS, "1.5", "one is 1.5"),
        (ROWS, "null::integer", "one is blank"),
        (ROWS, "'nan'::double", "one is nan"),
        (ROWS, str(2**52), "too many rows"),
        (PAY, "'inf'::double", "not a finite number"),
        (PAY, "'nan'::double", "not a finite number"),
        (CENTS, "0.5", "not all its values are whole"),
        (CENTS, str(-(2**62)), "more than 63 bits"),
    ],
)
def test_values_whose_sums_could_be_wrong_are_refused(scratch, column, value, message):
    scratch.run(f"create table vals as select {value} as x from range(2)")
    with pytest.raises(InputError, match=message):
        with_sums(scratch, "vals", {column: "x"})
