"""Each quantifier against its definition, on complete tables and on every filling of unknowns."""

import random
from decimal import Decimal
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from scipy import special, stats

import sqlguha
from sqlguha.logic.tables import Table
from sqlguha.quantifiers import catalogue, fillings, tails
from sqlguha.quantifiers.judge import Judge
from sqlguha.quantifiers.measures import MEASURES
from tests.support import generators, oracle
from tests.support.helpers import SEEDS

RAW = list(product((1, oracle.X, 0), (1, oracle.X, 0), (1, oracle.X)))
SMALL = list(product(range(5), repeat=4))


def judge(settings, missing="secured"):
    quantifiers, problems = catalogue.build(sqlguha.Task(quantifiers=settings).quantifiers)
    assert not problems
    return Judge(quantifiers, missing)


def as_table(tables):
    return Table(*np.array(tables, np.int64).T)


def is_true(settings, table):
    return len(judge(settings).passing(as_table([table]))) == 1


def random_cells(rng, rules):
    cells = np.zeros((18, rules), np.int64)
    for rule in range(rules):
        for place in (0, 4, 12, 16):
            cells[place, rule] = rng.choice([0, 0, 1, 2, 3, 5, 9, 20])
        for _ in range(rng.randint(1, 3)):
            cells[rng.randrange(18), rule] += rng.choice([1, 1, 2, 4])
    return cells


def triples(column):
    return [triple for triple, rows in zip(RAW, column, strict=True) for _ in range(rows)]


@pytest.fixture(scope="module")
def blurred():
    cells = random_cells(random.Random(0), 150 * SEEDS)
    return cells.reshape(3, 3, 2, -1), [oracle.fillings(triples(column)) for column in cells.T]


def test_generators_know_every_name():
    assert {kind.partition(".")[0] for kind in generators.KINDS} | {"base", "custom"} == set(
        catalogue.NAMES
    )


@pytest.mark.parametrize("kind", generators.KINDS)
def test_verdicts_on_all_small_tables(kind):
    rng = random.Random(kind)
    for _ in range(3 * SEEDS):
        settings = generators.quantifier(rng, kind) | {"base": 0}
        found = [SMALL[place] for place in judge(settings).passing(as_table(SMALL))]
        assert found == [table for table in SMALL if oracle.all_hold(settings, table)], settings


@pytest.mark.parametrize("kind", generators.KINDS)
def test_pruning_never_loses_a_true_table(kind):
    rng = random.Random(kind)
    table = as_table(SMALL)
    for _ in range(4 * SEEDS):
        settings = generators.quantifier(rng, kind) | {"base": rng.choice([0, 1, 1, 2])}
        true = table.take(judge(settings).passing(table))
        assert (true.a >= judge(settings).least_a(true.k, true.m)).all(), settings


def test_pruning_rules_out_a_succedent_too_frequent_for_the_lift():
    needs = judge({"above_average": 1, "base": 5}).least_a(np.array([76, 24]), np.array([100, 100]))
    assert needs.tolist() == [77, 5]


@pytest.mark.parametrize("missing", ["secured", "optimistic"])
@pytest.mark.parametrize("kind", generators.KINDS)
def test_unknowns_against_every_filling(kind, missing, blurred):
    rng = random.Random(kind)
    cells, reachable = blurred
    for turn in range(3):
        settings = generators.quantifier(rng, kind) | {"base": rng.choice([0, 1, 1, 3])}
        if turn % 3 == 2:
            settings |= generators.quantifier(rng, rng.choice(generators.KINDS))
        passing = {t for t in set().union(*reachable) if oracle.all_hold(settings, t)}
        decide = set.issubset if missing == "secured" else set.intersection
        expected = [rule for rule, tables in enumerate(reachable) if decide(tables, passing)]
        true, shown = judge(settings, missing).with_unknowns(cells)
        assert true.tolist() == expected, settings
        for rule, table in zip(true, zip(*shown, strict=True), strict=True):
            assert table in reachable[rule] & passing, settings


@pytest.mark.parametrize("name", MEASURES)
def test_critical_tables_reach_each_measures_extremes(name, blurred):
    cells, reachable = blurred
    extremes = MEASURES[name].extremes
    sides = [
        (min, extremes.lowest, extremes.doubt_lowest),
        (max, extremes.highest, extremes.doubt_highest),
    ]
    checked = 0
    for extreme, critical, doubt in sides:
        picked = np.array(critical(cells)).transpose(2, 0, 1).tolist()
        doubtful = doubt(cells) if doubt else np.zeros(len(picked), bool)
        for tables, every, skip in zip(picked, reachable, doubtful, strict=True):
            assert set(map(tuple, tables)) <= every
            values = [oracle.measure(name, *table) for table in every]
            if not skip and None not in values:
                assert extreme(oracle.measure(name, *table) for table in tables) == extreme(values)
                checked += 1
    assert checked > 100


def test_listing_of_fillings(blurred):
    cells, reachable = blurred
    for rule, expected in enumerate(reachable):
        assert set(zip(*fillings.every_filling(cells[..., rule], 10**6), strict=True)) == expected


def test_a_mode_with_no_formula_and_too_many_fillings_is_refused_by_name():
    cells = np.full((3, 3, 2, 1), 500)
    with pytest.raises(sqlguha.TaskError, match=r'"optimistic" has no formula for below_average'):
        judge({"below_average": 1}, "optimistic").with_unknowns(cells)


@pytest.mark.parametrize(
    ("table", "name", "p", "tail"),
    [
        ((37, 9, 690, 5445), "lower_critical_implication", 0.9, "0.9859734316"),
        ((37, 9, 690, 5445), "upper_critical_implication", 0.9, "0.0363644835"),
        ((37, 9, 690, 5445), "lower_critical_equivalence", 0.9, "0.9996543171"),
        ((37, 9, 690, 5445), "upper_critical_equivalence", 0.9, "0.0004010046"),
        ((1080, 4374, 101, 626), "fisher", None, "0.0000528561"),
    ],
)
def test_tails_agree_with_lisp_miner(table, name, p, tail):
    alphas = [Decimal(tail) + step * Decimal("2e-10") for step in (-1, 1)]
    verdicts = [is_true({name: {"p": p, "alpha": x} if p else x}, table) for x in alphas]
    assert verdicts == ([True, False] if name.startswith("upper") else [False, True])


def test_measures_agree_with_lisp_miner():
    table = as_table([(37, 9, 690, 5445), (1080, 4374, 101, 626)])
    assert MEASURES["chi_square"].values(table) == pytest.approx([210.5916407198, 14.4929274133])
    assert MEASURES["lift"].values(table)[0] == pytest.approx(6.8386161115)
    assert is_true({"above_average": 0.6, "base": 20}, (20, 80, 707, 5374))


def test_fisher_agrees_with_scipy_on_large_tables():
    rng = np.random.default_rng(0)
    m = 10 ** rng.integers(2, 8, 400)
    r, k = (rng.integers(m // 20, m // 2) for _ in "rk")
    a = np.minimum(
        r * k // m + 1 + (rng.random(400) * 3 * np.sqrt(r * k / m)).astype(int), np.minimum(r, k)
    )
    expected = stats.hypergeom.sf(a - 1, m, k, r) <= 0.01
    assert 50 < expected.sum() < 350
    assert (tails.fisher_at_most(Table.of_margins(a, r, k, m), Fraction(1, 100)) == expected).all()


def test_thresholds_are_exact_beyond_floats():
    n = 10**17
    assert is_true({"founded_implication": 0.9}, (9 * n, n, 0, 0))
    assert not is_true({"founded_implication": 0.9}, (9 * n - 1, n + 1, 0, 0))
    assert is_true({"simple_deviation": 0}, (10**9 + 1, 10**9, 10**9, 10**9))
    assert not is_true({"simple_deviation": 0}, (10**9 + 1, 10**9, 10**9, 10**9 - 1))


def test_log_factorials_are_scipys():
    n = np.concatenate([np.arange(2000), np.geomspace(2000, 1e12, 500).round()])
    assert tails.log_factorial(n) == pytest.approx(special.gammaln(n + 1), rel=1e-15, abs=1e-15)
