"""`keep = "productive"` and `"significant"`, beside the other settings of a task."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import sqlguha
from sqlguha.miners.fourfold import FourfoldMiner
from sqlguha.quantifiers import bounds, distributions
from sqlguha.search.tally import Tally
from tests.support import generalising
from tests.support.helpers import SHARED, frame, needs_shared, problems, stored_rules, tables
from tests.support.oracle import DEFAULT_LENGTHS

NAMES = list("ABCDEF")
TASK = {
    "antecedent": {"length": [1, 3], "literals": NAMES},
    "succedent": {"literals": ["Y"]},
    "quantifiers": {"base": 3, "confidence": 0.5},
}
ANY_ITEMS = {
    "antecedent": {"length": [1, 30], "literals": ["*"]},
    "succedent": {"literals": ["*"]},
}


@pytest.fixture(scope="module")
def rows():
    """Y follows from three causes together. D copies A, and E has blanks."""
    rng = np.random.default_rng(0)
    a, b, c, e, f = rng.random((5, 200)) < 0.55
    y = rng.random(200) < np.select([a & b & c, a & b, a], [1, 0.55, 0.25], 0.05)
    data = pd.DataFrame({"A": a, "B": b, "C": c, "D": a, "E": e, "F": f, "Y": y})
    records = data.astype(int).astype(str).to_dict("records")
    for row in records[::7]:
        row["E"] = None
    return records


def by_hand(task, rows, level=None):
    """Of the rules that `keep = "all"` gives, those that the naive sieve keeps."""
    true = stored_rules(sqlguha.mine(task, source=frame(rows)))
    sieve = generalising.Sieve(task, rows, {})
    kept = {
        rule: table
        for rule, table in true.items()
        if sieve.keeps(dict(zip(DEFAULT_LENGTHS, rule, strict=True)), level)
    }
    assert 0 < len(kept) < len(true)
    return kept


@needs_shared
@pytest.mark.parametrize(
    ("base", "confidence", "rules"), [(10, 0.5, 5096), (20, 0.3, 2870), (50, 0.25, 634)]
)
def test_groceries(base, confidence, rules):
    source = {"path": SHARED / "data/groceries/groceries.csv", "basket": "lines"}
    task = ANY_ITEMS | {"keep": "productive"}
    task["quantifiers"] = {"base": base, "confidence": confidence}
    assert len(sqlguha.mine(task, source=source)) == rules


@pytest.mark.parametrize("correction", ["holm", "bonferroni", "fdr", "fdr_by"])
def test_a_correction_sets_the_level_and_keeps_its_p_values(rows, correction):
    task = TASK | {"quantifiers": {"fisher": 0.4, "base": 20}, "correction": correction}
    query = "select rule, adjusted_p_value from rules"
    every = sqlguha.mine(task, source=frame(rows))
    for keep, level in (
        ("productive", None),
        ("significant", Fraction(2, 5) / every.candidate_count),
    ):
        run = sqlguha.mine(task | {"keep": keep}, source=frame(rows))
        assert stored_rules(run) == by_hand(task, rows, level)
        assert set(run.sql(query).fetchall()) < set(every.sql(query).fetchall())


@pytest.mark.slow
@pytest.mark.parametrize("keep", ["productive", "significant"])
def test_pruning_changes_nothing_under_the_layered_correction(rows, keep, monkeypatch):
    task = TASK | {"quantifiers": {"fisher": 0.4}, "correction": "layered", "keep": keep}
    pruned = tables(sqlguha.mine(task, source=frame(rows)))
    monkeypatch.setattr("sqlguha.pipeline.sieves.productive._RULE_BY_RULE", ())
    assert any("∧" in rule for rule in pruned)
    assert pruned == tables(sqlguha.mine(task, source=frame(rows)))


def test_top_gives_the_best_of_the_rules_that_are_kept(rows):
    task = TASK | {"keep": "significant"}
    query = "select confidence, a from rules order by 1 desc, 2 desc"
    kept = sqlguha.mine(task, source=frame(rows)).sql(query).fetchall()
    best = sqlguha.mine(task | {"top": {"k": 5, "by": "confidence"}}, source=frame(rows))
    assert len(kept) > 5
    assert best.sql(query).fetchall() == kept[:5]


@pytest.mark.parametrize("keys", [{}, {"quantifiers": {"fisher": 0.4}, "correction": "holm"}])
def test_the_limit_counts_only_rules_that_are_kept(rows, keys):
    task = TASK | keys | {"keep": "productive"}
    kept = len(sqlguha.mine(task, source=frame(rows)))
    assert not sqlguha.mine(task | {"limits": {"rules": kept}}, source=frame(rows)).stopped_at
    cut = sqlguha.mine(task | {"limits": {"rules": kept - 1}}, source=frame(rows))
    assert len(cut) == kept - 1
    assert "limits.rules" in cut.stopped_at


@pytest.mark.slow
def test_a_holdout_tries_just_the_rules_that_are_kept(rows):
    task = TASK | {"holdout": {"share": 0.3}}
    every = sqlguha.mine(task, source=frame(rows))
    run = sqlguha.mine(task | {"keep": "productive"}, source=frame(rows))
    query = "select rule_id, a, b, c, d, confirmed from rule_holdouts"
    assert set() < set(run.sql(query).fetchall()) < set(every.sql(query).fetchall())


@pytest.mark.parametrize("longest", [1, 2])
@pytest.mark.parametrize("others", [0, 3000], ids=["dense", "sparse"])
def test_baskets(rows, others, longest, tmp_path):
    baskets = [{name for name in row if row[name] == "1"} for row in rows if "1" in row.values()]
    source = tmp_path / "baskets.csv"
    source.write_text("\n".join([*map(",".join, baskets), *["Z"] * others]))
    task = ANY_ITEMS | {"source": {"basket": "lines"}, "quantifiers": {"base": 20}}
    task["succedent"] = {"literals": ["*"], "length": [1, longest]}

    def confidence(antecedent, succedent):
        covered = [basket for basket in baskets if antecedent <= basket]
        hits = sum(succedent <= basket for basket in covered)
        return Fraction(hits, len(covered) + (0 if antecedent else others))

    def is_productive(antecedent, succedent):
        shorter = {frozenset(antecedent)}
        for item in antecedent:
            shorter |= {items - {item} for items in shorter}
        own = confidence(antecedent, succedent)
        return all(
            own > confidence(items, succedent) for items in shorter - {frozenset(antecedent)}
        )

    expected = {
        rule
        for rule in tables(sqlguha.mine(task, source=source))
        if is_productive(*(set(side.split(" ∧ ")) for side in rule.split(" ⇒ ")))
    }
    assert len(expected) > 20
    assert tables(sqlguha.mine(task | {"keep": "productive"}, source=source)).keys() == expected


@pytest.mark.slow
@pytest.mark.parametrize("counting", ["cubes", "auto"])
@pytest.mark.parametrize("engine", ["sqlite", "postgresql"], indirect=True)
def test_counting_in_another_database(rows, engine, counting):
    name = f"productive_{counting}"
    engine.load(name, frame(rows))
    keys, source = engine.keys(table=name)
    task = TASK | {"missing": "delete"}
    pushed = task | {"source": keys, "keep": "significant", "counting": counting}
    assert stored_rules(sqlguha.mine(pushed, source=source)) == by_hand(task, rows, Fraction(1, 20))


@pytest.mark.slow
def test_a_guided_search_is_sifted_too(rows):
    literals = [{"attribute": name, "coefficient": "best"} for name in NAMES]
    task = TASK | {"antecedent": {"literals": literals}}
    run = sqlguha.mine(task | {"keep": "significant"}, source=frame(rows))
    assert stored_rules(run) == by_hand(task, rows, Fraction(1, 20))


@pytest.mark.slow
def test_few_generalisations_at_a_time_give_the_same_rules(rows, monkeypatch):
    monkeypatch.setattr("sqlguha.pipeline.sieves.productive._CELLS_AT_ONCE", 100)
    monkeypatch.setattr("sqlguha.search.recall._SLOTS", 7)
    run = sqlguha.mine(TASK | {"keep": "productive"}, source=frame(rows))
    assert stored_rules(run) == by_hand(TASK, rows)


@pytest.mark.parametrize(
    "keys",
    [
        {"antecedent": {"length": [1, 12], "literals": ["*"]}, "succedent": {"literals": ["Y"]}},
        {
            "procedure": "cf",
            "histogram": {"attribute": "Y"},
            "condition": {"length": [1, 12], "literals": ["*"]},
        },
    ],
    ids=["4ft", "cf"],
)
def test_copies_of_a_column_are_not_combined(rows, keys, monkeypatch):
    copies = [{"Y": row["Y"]} | {f"A{n}": row["A"] for n in range(12)} for row in rows]
    asked = []
    answers = Tally._answers

    def counted(tally, formulas, *others):
        asked.append(len(formulas))
        return answers(tally, formulas, *others)

    monkeypatch.setattr(Tally, "_answers", counted)
    work = {}
    for keep in "all", "productive":
        asked.clear()
        sqlguha.mine(keys | {"keep": keep, "quantifiers": {"base": 1}}, source=frame(copies))
        work[keep] = sum(asked)
    assert work["productive"] < work["all"] / 10


def test_a_tie_that_floats_miss_is_no_gain():
    cramers_v = distributions.of_tables([2, 3])["cramers_v"].of
    table = np.array([[7, 3, 2, 1, 5, 11]])
    multiples = table * np.arange(1, 200)[:, None]
    values = bounds.measured(distributions.Gauge(cramers_v), multiples)
    assert len(set(values)) > 1
    same = np.repeat(table, len(multiples), axis=0)
    assert not bounds.exceeds(cramers_v, multiples, same).any()
    assert not bounds.exceeds(cramers_v, same, multiples).any()
    nearly = table * 10**11
    assert bounds.exceeds(cramers_v, nearly + np.array([1, 0, 0, 0, 0, 0]), nearly).all()


@pytest.mark.parametrize("method", ["spearman", "kendall"])
def test_a_correlation_that_is_the_same_in_every_group_is_kept_once(method):
    pairs = [(0, 0)] * 7 + [(0, 1)] * 2 + [(1, 0)] * 3 + [(1, 1)] * 11
    data = pd.DataFrame(
        [(x, y, f"g{group}") for group in range(1, 12) for x, y in pairs * group],
        columns=["x", "y", "group"],
    )
    task = {
        "procedure": "correl",
        "correlation": {"x": "x", "y": "y"},
        "condition": {"literals": ["group"]},
        "quantifiers": {method: 0.05},
    }
    assert len(sqlguha.mine(task, source=data)) == 12
    run = sqlguha.mine(task | {"keep": "productive"}, source=data)
    assert run.sql("select rule from correl_rules").fetchall() == [("x corr y",)]


def test_a_p_value_that_equals_its_level_passes():
    data = pa.table({"A": list("pppqqq"), "Y": list("uuuvvv")})  # p = 1/20
    task = {"antecedent": {"literals": ["A"]}, "succedent": {"literals": ["Y"]}}
    assert len(sqlguha.mine(task | {"keep": "significant"}, source=data)) == 2


@pytest.mark.slow
def test_the_note_says_how_many_rules_were_left_out(rows):
    for keys, how in ({"missing": "secured"}, "left out"), ({}, "left out at least"):
        every = sqlguha.mine(TASK | keys, source=frame(rows))
        run = sqlguha.mine(TASK | keys | {"keep": "productive"}, source=frame(rows))
        [note] = [note for note in run.notes if note.startswith("Only productive rules are kept")]
        number = int(note.partition(how)[2].split()[0])
        if keys:
            assert number == len(every) - len(run)
        else:
            assert 0 < number < len(every) - len(run)


def test_a_procedure_that_cannot_generalise_refuses(rows, monkeypatch):
    monkeypatch.setattr(FourfoldMiner, "generalised_roles", ())
    refused = problems(TASK | {"keep": "significant"}, frame(rows))
    assert "cannot compare a rule with a shorter one" in refused["keep"]


@pytest.mark.parametrize("repeats", [1, 20], ids=["pruned", "dropped"])
def test_with_no_rule_left_the_setting_is_blamed(repeats):
    data = pa.table({"A": list("ppqq") * repeats + ["p"], "Y": list("uvuv") * repeats + ["u"]})
    task = {"antecedent": {"literals": ["A"]}, "succedent": {"literals": ["Y"]}}
    [note] = sqlguha.mine(task | {"keep": "significant"}, source=data).notes
    assert 'stopped by keep = "significant"' in note
