"""Each quantifier against its definition, on complete tables and on every filling of unknowns."""

import random
from decimal import Decimal
from fractions import Fraction
from itertools import product

import duckdb
import numpy as np
import pytest
from scipy import special, stats

import sqlguha
from sqlguha.logic.tables import Table
from sqlguha.quantifiers import catalogue, fillings, tails
from sqlguha.quantifiers.judge import Judge
from sqlguha.quantifiers.measures import MEASURES, SQL_MARGINS, Measure, sql_columns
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
    """A rule's rows, each as the values of its antecedent, succedent and condition."""
    return [triple for triple, rows in zip(RAW, column, strict=True) for _ in range(rows)]


@pytest.fixture(scope="module")
def blurred():
    """The raw cells of random rules, and for each rule the set of all its fillings."""
    cells = random_cells(random.Random(0), 150 * SEEDS)
    return cells.reshape(3, 3, 2, -1), [oracle.fillings(triples(column)) for column in cells.T]


def test_generators_know_every_name():
    generated = {kind.partition(".")[0] for kind in generators.KINDS}
    assert generated | {"base", "custom"} == set(catalogue.NAMES)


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
    for is_combined in (False, False, True):
        settings = generators.quantifier(rng, kind) | {"base": rng.choice([0, 1, 1, 3])}
        if is_combined:
            settings |= generators.quantifier(rng, rng.choice(generators.KINDS))
        assert_judged_as_by_every_filling(judge(settings, missing), settings, blurred)


def assert_judged_as_by_every_filling(judged_by, settings, blurred):
    cells, reachable = blurred
    passing = {table for table in set().union(*reachable) if oracle.all_hold(settings, table)}
    decide = set.issubset if judged_by.missing == "secured" else set.intersection
    expected = [rule for rule, tables in enumerate(reachable) if decide(tables, passing)]
    true, shown = judged_by.with_unknowns(cells)
    assert true.tolist() == expected, settings
    for rule, table in zip(true, zip(*shown, strict=True), strict=True):
        assert table in reachable[rule] & passing, settings


@pytest.mark.parametrize("missing", ["secured", "optimistic"])
@pytest.mark.parametrize(
    ("name", "bound"),
    [("lift", {"min": 1.2}), ("lift", {"max": 1.2}), ("chi_square", {"min": 1, "max": 9})],
)
def test_a_bare_formula_is_judged_exactly_on_unknowns(name, bound, missing, blurred):
    catalogue.register_measure("bare", Measure(MEASURES[name].ratio))
    try:
        judged_by = judge({"bare": bound}, missing)
    finally:
        catalogue.unregister_measure("bare")
    assert_judged_as_by_every_filling(judged_by, {name: bound}, blurred)


SIGNED = Measure(lambda table: (1 - 2 * table.a**2, -table.c + abs(table.b - 3)))
"""Takes every operation, and has a denominator of either sign."""


@pytest.mark.parametrize("measure", [*MEASURES.values(), SIGNED], ids=[*MEASURES, "signed"])
def test_a_measures_sql_gives_its_values(measure):
    table = as_table([*SMALL, (4 * 10**12, 10**12, 3 * 10**12, 9 * 10**12)])
    with duckdb.connect() as connection:
        connection.register("cells", table._asdict())
        with_margins = f"(select *, {SQL_MARGINS} from cells)"
        rows = connection.sql(f"select {measure.sql()} from {with_margins}").fetchall()
    assert not any(value != value for (value,) in rows), "an undefined measure must be NULL"
    np.testing.assert_allclose(np.array(rows, float).ravel(), measure.values(table), rtol=1e-14)


def test_a_negative_denominator_is_compared_exactly():
    n = 10**17
    ratio = Measure(lambda table: (-table.a, -table.b))
    signs = np.sign(ratio.excess(as_table([(n + 1, n, 0, 0), (n - 1, n, 0, 0)]), Fraction(1)))
    assert signs.tolist() == [1, -1]


def test_the_views_have_the_measures_in_the_released_order():
    assert " ".join(sql_columns()) == (
        "support confidence lift coverage leverage conviction odds_ratio phi jaccard chi_square"
    )


@pytest.mark.parametrize(
    ("name", "ratio", "cause"),
    [
        ("lift", lambda table: (table.a, 1), "already"),
        ("fisher", lambda table: (table.a, 1), "already"),
        ("rule_id", lambda table: (table.a, 1), "already"),
        ("f1", lambda table: (table.a, 1), "a letter at each end"),
        ("my measure", lambda table: (table.a, 1), "a letter at each end"),
        ("halved", lambda table: (table.a * 0.5, 1), "0.5 is not a whole number"),
        ("divided", lambda table: (table.a / table.b, 1), "whole powers"),
        ("branching", lambda table: (np.where(table.a == 0, 1, table.a), 1), "cannot compare"),
        ("single", lambda table: table.a, "a numerator and a denominator"),
    ],
)
def test_an_unfit_measure_is_not_registered(name, ratio, cause):
    before = dict(MEASURES), list(catalogue.NAMES)
    with pytest.raises(ValueError, match=cause):
        catalogue.register_measure(name, Measure(ratio))
    assert before == (MEASURES, catalogue.NAMES)


def test_a_built_in_measure_cannot_be_unregistered():
    with pytest.raises(ValueError, match="No measure 'lift' was registered"):
        catalogue.unregister_measure("lift")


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
    def is_true_at(alpha):
        setting = alpha if p is None else {"p": p, "alpha": alpha}
        return is_true({name: setting}, table)

    needs_a_low_alpha = name.startswith("upper")
    assert is_true_at(Decimal(tail) - Decimal("2e-10")) == needs_a_low_alpha
    assert is_true_at(Decimal(tail) + Decimal("2e-10")) != needs_a_low_alpha


def test_measures_agree_with_lisp_miner():
    table = as_table([(37, 9, 690, 5445), (1080, 4374, 101, 626)])
    assert MEASURES["chi_square"].values(table) == pytest.approx([210.5916407198, 14.4929274133])
    assert MEASURES["lift"].values(table)[0] == pytest.approx(6.8386161115)
    assert is_true({"above_average": 0.6, "base": 20}, (20, 80, 707, 5374))


def test_fisher_agrees_with_scipy_on_large_tables():
    rng = np.random.default_rng(0)
    m = 10 ** rng.integers(2, 8, 400)
    r = rng.integers(m // 20, m // 2)
    k = rng.integers(m // 20, m // 2)
    above_independence = 1 + (rng.random(400) * 3 * np.sqrt(r * k / m)).astype(int)
    a = np.minimum(r * k // m + above_independence, np.minimum(r, k))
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
