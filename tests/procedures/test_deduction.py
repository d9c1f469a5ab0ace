"""Prime rules, against the five deduction rules applied naively."""

import random
from itertools import product

import numpy as np
import pyarrow as pa
import pytest

import sqlguha
from sqlguha.logic.tables import Table
from sqlguha.quantifiers import catalogue
from sqlguha.quantifiers.measures import Kind
from tests.support import generators, oracle
from tests.support.deducing import Deducer, closure
from tests.support.helpers import SEEDS, cli, frame, stored_rules, tables

ROLES = ("antecedent", "succedent", "condition")
IMPLICATIONS = ["founded_implication", "lower_critical_implication", "upper_critical_implication"]


def random_case(seed):
    """In turn: any task; an implication with long disjunctions; one menu for both sides."""
    rng = random.Random(seed)
    while True:
        rows, categories = generators.table(rng, rng.choice([0, 0, 0.1]))
        task = generators.task(rng, categories) | {"keep": "prime"}
        names = rng.sample(list(categories), 4)
        if seed % 3 == 1:
            task["succedent"] = generators.part(rng, names[:3], categories, 3) | {
                "connective": "or"
            }
            task["succedent"]["length"][1] = 3
            task["quantifiers"] = generators.quantifier(rng, rng.choice(IMPLICATIONS))
            task["quantifiers"] |= rng.choice([{}, {"base": 0}, {"base": 2}, {"support": 0.2}])
        elif seed % 3 == 2:
            task["antecedent"] = task["succedent"] = generators.cedent(rng, names, categories, 2)
        used = str([task.get(role) for role in ROLES])
        rows = [{name: x for name, x in row.items() if repr(name) in used} for row in rows]
        task["attributes"] = {name: task["attributes"][name] for name in rows[0]}
        try:
            if sqlguha.explain(task, source=frame(rows)).candidate_count > 2000:
                continue
        except sqlguha.TaskError:
            continue
        _, true = oracle.mine(task, rows, categories)
        if len(true) > 3:
            return rows, categories, task, true


def text(rule):
    def clause(literals):
        spelt = (f"{'!' * sign}{name}({', '.join(labels)})" for name, sign, labels in literals)
        return f"({' | '.join(spelt)})"

    antecedent, succedent, condition = (" & ".join(map(clause, cedent)) for cedent in rule)
    rule = f"{antecedent} => {succedent or 'true'}"
    return f"{rule} / {condition}" if condition else rule


@pytest.mark.parametrize("seed", range(60 * SEEDS))
def test_prime_rules_give_exactly_the_true_ones_and_none_is_spare(seed):
    rows, categories, task, true = random_case(seed)
    run = sqlguha.mine(task | {"counting": ["batches", "cubes"][seed % 2]}, source=frame(rows))
    primes = stored_rules(run)
    deducer = Deducer(task, rows, categories)
    assert all(table in true[rule] for rule, table in primes.items())
    described = list(oracle.described(task, rows, categories))
    steps = deducer.steps(described)
    assert closure(primes, steps) == true.keys()
    for premise in true:
        for prime in steps[premise] & primes.keys() - {premise}:
            order = deducer.complexity(premise), deducer.complexity(prime)
            assert order[0] > order[1] or (order[0] == order[1] and premise not in primes)
    rng = random.Random(seed)
    for rule in rng.sample(list(true), 3) + rng.sample(described, 1):
        answer = run.why(text(rule))
        assert (answer.prime in tables(run)) == (rule in true)
        assert bool(answer.steps) == (rule in true and rule not in primes)


@pytest.mark.parametrize("name", generators.KINDS)
def test_each_quantifier_is_in_the_classes_that_it_claims(name):
    a, b, c, d = small = Table(*np.array(list(product(range(1, 6), repeat=4))).T)
    better = [(a + 1, b, c, d), (a, b - 1, c, d)]
    moves = {
        Kind.IMPLICATIONAL: [*better, (a, b, c + 3, d), (a, b, c, d - 1)],
        Kind.ASSOCIATIONAL: [*better, (a, b, c - 1, d), (a, b, c, d + 1)],
        Kind.SYMMETRICAL: [(a, c, b, d)],
    }
    rng = random.Random(name)
    for _ in range(8):
        settings = sqlguha.Task(quantifiers=generators.quantifier(rng, name)).quantifiers
        quantifier = catalogue.build(settings)[0][0]
        moved = [move for kind in quantifier.kind for move in moves[kind]]
        moved += [(a, b - 1, c, d + 1)] * quantifier.rising
        true = quantifier.holds(small)
        assert all(quantifier.holds(Table(*move))[true].all() for move in moved), quantifier.name


PETS = pa.table(
    {
        "pet": ["cat"] * 5 + ["dog"] * 4,
        "paws": ["yes"] * 8 + ["no"],
        "home": ["flat"] * 4 + ["yard", "flat", "yard", "yard", "yard"],
        "naps": ["often"] * 4 + ["never"] * 3 + ["often", "never"],
    }
)
TASK = {
    "keep": "prime",
    "antecedent": {"length": [1, 3], "literals": ["pet", "paws", "home"]},
    "succedent": {"literals": [{"attribute": "naps", "categories": ["often"]}]},
    "quantifiers": {"base": 4, "founded_implication": 0.8},
}


def test_a_prime_rule_is_stored_with_its_improving_literals():
    run = sqlguha.mine(TASK, source=PETS)
    query = (
        "select antecedent, literal, improvement from rules join improving_literals using (rule_id)"
    )
    assert set(run.sql(query).fetchall()) == {
        ("pet(cat)", "paws(yes)", "conservative"),
        ("pet(cat)", "home(flat)", "strict"),
        ("home(flat)", "paws(yes)", "conservative"),
        ("home(flat)", "pet(cat)", "strict"),
    }
    assert (len(run), run.sql("select count(*) from deductions").fetchall()) == (2, [(4,)])
    assert "follow 4 more true rules" in run.summary()


def test_why_takes_an_id_from_another_run_and_names_the_deduction(tmp_path):
    task = TASK | {"procedure": "impl", "antecedent": {"literals": ["pet"]}}
    task["succedent"] = {"length": [1, 2], "literals": ["naps", "home"]}
    store = tmp_path / "rules.duckdb"
    everything = sqlguha.mine(task | {"keep": "all"}, source=PETS, store=store)
    assert "without being counted" in sqlguha.mine(task, source=PETS, store=store).summary()
    [(rule_id,)] = (
        everything.rules(where="succedent = 'naps(often) ∨ home(yard)' and a = 5")
        .project("rule_id")
        .fetchall()
    )
    status, out, _ = cli(tmp_path, "why", rule_id)
    assert status == 0
    assert out.splitlines()[1] == "  pet(cat) ⇒ naps(often)"
    assert out.splitlines()[2].startswith("By modified implication")
    assert "Only keep" in cli(tmp_path, "why", rule_id, "--run", "1")[2]


def test_a_rule_equivalent_to_one_that_was_never_counted_is_not_prime():
    """c ∨ d is true on the same rows as a ∨ b, which follows from a alone."""
    flags = {"x": "111100", "a": "111100", "b": "000010", "c": "110010", "d": "001100"}
    literals = [{"attribute": name, "categories": [1]} for name in flags]
    task = {
        "procedure": "impl",
        "keep": "prime",
        "antecedent": {"literals": literals[:1]},
        "succedent": {"length": [1, 2], "literals": literals[1:]},
        "quantifiers": {"founded_implication": 1},
    }
    run = sqlguha.mine(task, source=pa.table({name: list(bits) for name, bits in flags.items()}))
    assert list(tables(run)) == ["x(1) ⇒ a(1)"]
    assert "By modified implication, then equivalent formula" in str(run.why("x(1) => c(1) | d(1)"))


@pytest.mark.parametrize(
    ("rule", "remedy"),
    [
        ("pet(cat)", "Cannot read the rule at its end"),
        ("pet(cat) => naps", "Give naps a category"),
        ("pet(cat) | paws(no) & home(flat) => naps(often)", "brackets"),
        ("pets(cat) => naps(often)", "Did you mean 'pet'?"),
        ("pet(cats) => naps(often)", "Did you mean 'cat'?"),
        ("r0000000000000001", "Give the rule's text"),
    ],
)
def test_why_says_what_it_cannot_read(rule, remedy):
    with pytest.raises(sqlguha.InputError) as caught:
        sqlguha.mine(TASK, source=PETS).why(rule)
    assert remedy in str(caught.value)


@pytest.mark.slow
def test_why_reads_every_text_that_is_printed():
    odd = ['a"b', "a, b", "x | y", "1 => 2", "true", "p / q"]
    data = pa.table({"R&D (x)": odd * 2, "n": range(12), "y": [0] * 3 + [1] * 9})
    task = {
        "attributes": {"n": {"cuts": [3, 6, 9]}},
        "antecedent": {
            "literals": ["R&D (x)", {"attribute": "n", "coefficient": "cyclic", "size": [2, 2]}]
        },
        "succedent": {"literals": ["y"]},
    }
    run = sqlguha.mine(task | {"keep": "prime"}, source=data)
    rules = list(tables(sqlguha.mine(task, source=data)))
    assert len(rules) > len(run)
    answers = map(run.why, rules)
    assert [x.steps[-1].rule if x.steps else x.prime for x in answers] == rules


def test_the_rule_limit_counts_prime_rules():
    runs = [sqlguha.mine(TASK | {"limits": {"rules": n}}, source=PETS) for n in (2, 1)]
    assert [(run.status, len(run)) for run in runs] == [("complete", 2), ("incomplete", 1)]
    assert (
        not runs[1]
        .sql("from deductions where prime_id not in (select rule_id from rules)")
        .fetchall()
    )
