"""Baskets in every form, against the naive miner and against each other."""

import gzip
import json
import random

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter

import sqlguha
from sqlguha.codes import occurrences
from tests.support import generators, oracle
from tests.support.helpers import SEEDS, cli, problems, simple_task, stored_rules, tables

PRESENT = {"categories": ["present"]}


def any_side(longest=1, **quantifiers):
    task = simple_task("*", "*", quantifiers=quantifiers)
    task["succedent"]["length"] = [1, longest]
    return task


def random_case(rng):
    """Rows for the oracle, a task that spells out each item, and the same task with wildcards."""
    items = list("abcdef")[: rng.randint(3, 6)]
    size = rng.randint(8, 40)
    shares = {item: rng.choice([0.08, 0.2, 0.4, 0.8]) for item in items}
    baskets = [[i for i in items if rng.random() < shares[i]] for _ in range(size)] + [items]
    days = [rng.choice(["p", "q", "r", None][: rng.choice([3, 4])]) for _ in baskets]
    short = {"attributes": {"D": {"order": list("pqr")}}}
    full = {}
    for role, chance in ("antecedent", 1), ("succedent", 1), ("condition", 0.3):
        if rng.random() < chance:
            sign = {"sign": rng.choice(["positive"] * 4 + ["both", "negative"])}
            without = rng.sample(items, rng.choice([0, 0, 1, len(items) - 2]))
            entries = [{"attribute": "things", "without": without, **sign}]
            spelt = [{"attribute": i, **sign} for i in items if i not in without]
            entries = spelt if rng.random() < 0.2 else entries
            day = [generators.literal(rng, "D", list("pqr"))]
            if rng.random() >= 0.4:
                day = []
            day = [{k: v for k, v in x.items() if k != "role"} for x in day]
            length = [rng.choice([0, 1, 1]), rng.randint(1, 3 if role == "antecedent" else 2)]
            shape = {"length": length, "connective": rng.choice(["and"] * 6 + ["or"])}
            short[role] = {"literals": entries + day, **shape}
            full[role] = {"literals": [x | PRESENT for x in spelt] + day, **shape}
    shared = {
        "quantifiers": generators.quantifiers(rng) | {"base": rng.choice([0, 1, 2, 3, 5])},
        "missing": rng.choice(["secured", "false", "delete", "optimistic"]),
    }
    rows = [
        {"D": day, **{i: "present" if i in basket else "absent" for i in items}}
        for basket, day in zip(baskets, days, strict=True)
    ]
    categories = {"D": list("pqr"), **dict.fromkeys(items, ("present", "absent"))}
    return baskets, days, short | shared, (full | shared, rows, categories)


@pytest.mark.parametrize("seed", range(60 * SEEDS))
def test_random_task(seed, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(occurrences, "RARE", rng.choice([0, 0.3, 0.6, 2]))
    while True:
        baskets, days, task, for_oracle = random_case(rng)
        data = pa.table({"things": baskets, "D": pa.array(days, pa.string())})
        if seed % 2:
            long = [(n, x, days[n]) for n, b in enumerate(baskets) for x in b + b[:1] or [None]]
            data = pd.DataFrame(long, columns=["no", "things", "D"]).sample(frac=1, random_state=1)
            task["source"] = {"basket": {"id": "no", "item": "things"}}
        if sqlguha.explain(task, source=data).candidate_count < 1500:
            break
    candidates, expected = oracle.mine(*for_oracle)
    run = sqlguha.mine(task, source=data)
    found = stored_rules(run)
    assert found.keys() == expected.keys()
    assert all(table in expected[rule] for rule, table in found.items())
    assert run.candidate_count == candidates


@pytest.mark.slow
def test_thousands_of_sparse_baskets_agree_with_numpy():
    rng = np.random.default_rng(5)
    has = rng.random((6000, 300)) < np.linspace(0.3, 0.002, 300) ** 1.5
    for first in range(100, 290, 7):
        has[rng.random(6000) < 0.01, first : first + 4] = True
    day = rng.integers(2, size=6000)
    data = pa.table({"items": [np.flatnonzero(row) for row in has], "day": day})
    task = any_side(2, base=20, founded_implication=0.7) | {"condition": {"literals": ["day"]}}
    for role in "antecedent", "succedent":
        task[role]["literals"] = ["items"]
    pooled = stored_rules(sqlguha.mine(task, source=data))
    task["succedent"]["classes"] = [["0"]]  # changes no rule, but has each side grown on its own
    assert stored_rules(sqlguha.mine(task, source=data)) == pooled
    assert len(pooled) > 1000

    def rows(cedent):
        literals = (literal for clause in cedent for literal in clause)
        flags = [day == int(*c) if name == "day" else has[:, int(name)] for name, _, c in literals]
        return np.all([np.ones(6000, bool), *flags], axis=0)

    for rule, table in list(pooled.items())[::25]:
        x, y, within = map(rows, rule)
        assert table == tuple((i & j & within).sum() for i in (x, ~x) for j in (y, ~y))


BASKETS = [["milk", "rye bread"], ["milk", "007", "rye bread"], ["čaj, zelený"], ["milk"], ["007"]]
ITEMS = sorted({item for basket in BASKETS for item in basket})
LONG = [(n, item) for n, basket in enumerate(BASKETS) for item in basket]
ONE_HOT = pd.DataFrame({item: [item in basket for basket in BASKETS] for item in ITEMS})
LINES = {"basket": "lines"}
BY_ID = {"basket": {"id": "no", "item": "ITEM"}}


def joined(mark, width=0, end="\n"):
    quoted = ([f'"{x}"' if mark.strip(" ") in x else x for x in basket] for basket in BASKETS)
    return "".join(mark.join(cells + [""] * (width - len(cells))) + end for cells in quoted)


FILES = {
    "ragged.csv": (joined(","), LINES),
    "padded.csv": (joined(",", 4, "\r\n") + ",,,\r\n\r\n", LINES),
    "header.csv": ("Item 1,Item 2,Item 3\n" + joined(",", 3), LINES),
    "pandas.csv": ("0,1,2\n" + joined(",", 3).replace("007", "007 "), LINES | {"skip": 1}),
    "counted.csv": (
        "Item(s),Item 1,Item 2,Item 3\n" + "".join(f"9,{x}\n" for x in joined(",", 3).splitlines()),
        LINES,
    ),
    "spaced.csv": ("\ufeff\n" + joined(", ").replace(', "', ',"'), LINES),
    "spaces.dat": (joined(" ", end=" \n").replace(" ", "  ", 1), LINES),
    "semicolons.txt": ("sep=;\n" + joined(";").replace("e b", "e\u00a0b", 1), LINES),
    "tabs.txt.gz": (joined("\t"), LINES),
    "long.csv": ("no;item\n" + "".join(f"1.{'1' + '0' * n};{x}\n" for n, x in LONG), BY_ID),
    "cells.csv": (
        "no,items\n" + "".join(f'{n},"{"|".join(b)}"\n' for n, b in enumerate(BASKETS)),
        {"basket": {"item": "items", "separator": "|"}},
    ),
    "printed.csv": (pd.DataFrame({"x": BASKETS}).to_csv(), {"basket": {"item": "x"}}),
    "flags.csv": (ONE_HOT.to_csv(index=False), {"basket": "columns"}),
    "ticks.csv": (
        ONE_HOT.replace({True: "x", False: ""}).to_csv(index=False),
        {"basket": "columns"},
    ),
    "lists.jsonl": ("".join(json.dumps({"items": basket}) + "\n" for basket in BASKETS), {}),
}
FRAMES = {
    "python": (BASKETS, {}),
    "sets": (pd.DataFrame({"items": map(set, BASKETS)}), {}),
    "polars": (pl.DataFrame({"items": BASKETS}), {}),
    "long": (pd.DataFrame(LONG, columns=["no", "item"]).astype("category"), BY_ID),
    "booleans": (ONE_HOT, {"basket": "columns"}),
    "sparse": (ONE_HOT.astype(pd.SparseDtype(int, 0)), {"basket": "columns"}),
}


def said(source, keys):
    task = simple_task("*", "*", source=keys)
    if isinstance(keys.get("basket"), dict) and "id" not in keys["basket"]:
        task = simple_task(*[keys["basket"]["item"]] * 2, source=keys)
    run = sqlguha.mine(task, source=source)
    return run.sql("select rule_id, rule, a, b, c, d from rules order by 1").fetchall()


def test_what_a_rule_of_items_looks_like():
    run = sqlguha.mine(any_side(), source=BASKETS)
    assert tables(run)["007 ∧ milk ⇒ rye bread"] == (1, 0, 1, 3)
    literals = run.sql("select distinct attribute, category, negated from rule_literals")
    assert ("rye bread", "present", False) in literals.fetchall()
    assert "from 5 baskets" in run.summary()


@pytest.mark.parametrize("name", FILES)
def test_every_file_gives_the_same_rules(name, tmp_path):
    text, keys = FILES[name]
    packed = gzip.compress if name.endswith("gz") else bytes
    (tmp_path / name).write_bytes(packed(text.encode()))
    assert said(tmp_path / name, keys) == said(BASKETS, {})


@pytest.mark.parametrize("name", FRAMES)
def test_every_frame_gives_the_same_rules(name):
    assert said(*FRAMES[name]) == said(BASKETS, {})


def test_a_sheet_with_a_basket_in_each_row(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "b.xlsx") as book:
        sheet = book.add_worksheet()
        for row, basket in enumerate(BASKETS):
            sheet.write_row(row, 0, basket)
    assert said(tmp_path / "b.xlsx", LINES) == said(BASKETS, {})


@pytest.mark.parametrize(
    "engine", ["duckdb", "sqlite", "postgresql", "mysql", "spark"], indirect=True
)
def test_a_long_table_in_any_database(engine):
    rows = [*LONG, (4, None), (0, "milk")]
    ids, items = zip(*rows, strict=True)
    table = pa.table({"no": ids, "item": items, "shop": [f"s{n % 2}" for n in ids]})
    engine.load("till", table)
    keys, source = engine.keys(table="till")
    assert said(source, keys | BY_ID) == said(table, BY_ID)


def test_a_blank_beside_true_and_false_is_unknown():
    data = pa.table({"a": [True, True, True, False], "b": [True, True, None, False]})
    task = simple_task("a", "b", source={"basket": "columns"})
    found = [tables(sqlguha.mine(task | {"missing": m}, source=data)) for m in ("delete", "false")]
    assert found == [{"a ⇒ b": (2, 0, 0, 1)}, {"a ⇒ b": (2, 1, 0, 1)}]


def test_letter_case_is_pointed_out_and_can_be_merged():
    baskets = [["Milk", "tea"], ["milk", "tea", "MILK"], ["milk"]]
    assert "merge_case" in sqlguha.mine(any_side(), source=baskets).summary()
    merged = sqlguha.mine(simple_task("TEA", "Milk", source={"merge_case": True}), source=baskets)
    assert tables(merged) == {"tea ⇒ milk": (2, 0, 1, 0)}


TILL = pa.table(
    {"no": [1, 1, 2, 2], "item": list("abab"), "price": [3, 4, 3, 5], "at": list("xxyy")}
)


@pytest.mark.parametrize(
    ("changes", "remedy"),
    [
        ({"source": {"basket": "line"}}, 'Give "lines"'),
        ({"source": {"basket": "lines"}}, "only to text files"),
        ({"source": {"basket": {"id": "noo", "item": "item"}}}, "Did you mean 'no'?"),
        ({"source": {"basket": {"item": "item"}}}, 'Add id = "…"'),
        ({"source": BY_ID | {"count_in": "source"}}, "always counted locally"),
        (
            {"succedent": {"literals": ["aa"]}},
            "no item, attribute or column 'aa'. Did you mean 'a'",
        ),
        ({"succedent": {"literals": ["price"]}}, "several values in basket"),
        ({"succedent": {"literals": [{"attribute": "item", "size": [1, 2]}]}}, "items by name"),
        ({"succedent": {"literals": [{"attribute": "*", "without": ["zz"]}]}}, "no item"),
    ],
)
def test_faults(changes, remedy):
    assert remedy in str(problems(simple_task("*", "*", source=BY_ID) | changes, TILL))


def test_an_item_with_no_basket_is_not_dropped_silently():
    data = pa.table({"no": [1, None], "item": ["a", "b"]})
    assert "is empty in 1 row" in problems(any_side() | {"source": BY_ID}, data)["source.basket"]


def test_a_wildcard_takes_only_the_columns_that_describe_the_basket():
    run = sqlguha.mine(any_side() | {"source": BY_ID}, source=TILL)
    assert "at(x) ∧ a ⇒ b" in tables(run)
    assert run.notes == ["price — left out: it varies within a basket."]


def test_an_id_of_two_columns():
    source = {"basket": {"id": ["at", "no"], "item": "item"}}
    data = TILL.set_column(0, "no", [[1] * 4])
    run = sqlguha.mine(simple_task("at", "a", source=source), source=data)
    assert tables(run) == {"at(x) ⇒ a": (1, 0, 1, 0), "at(y) ⇒ a": (1, 0, 1, 0)}


def shopping(rows=400):
    rng = random.Random(2)
    baskets = [{f"i{int(60 * rng.random() ** 2)}" for _ in range(4)} for _ in range(rows)]
    return [sorted(basket | ({"x", "y"} if "i5" in basket else set())) for basket in baskets]


def test_prime_rules_and_why():
    run = sqlguha.mine(
        any_side(base=5, founded_implication=0.9) | {"keep": "prime"}, source=shopping()
    )
    assert run.why("i5 & x => y").prime in ("i5 ⇒ y", "x ⇒ y", "i5 ⇒ x", "x ⇒ i5")
    assert (
        0
        < len(run)
        < len(sqlguha.mine(any_side(base=5, founded_implication=0.9), source=shopping()))
    )


def test_a_holdout_does_not_depend_on_the_order_of_baskets():
    task = any_side(base=5, founded_implication=0.9) | {"holdout": {}}
    query = (
        "select rule, r.a, r.a + h.a, r.confirmed from rules r join rule_holdouts h using (rule_id)"
    )
    forth, back = (
        sorted(sqlguha.mine(task, source=baskets).sql(query).fetchall())
        for baskets in (shopping(), shopping()[::-1])
    )
    whole = tables(sqlguha.mine(any_side(base=5), source=shopping()))
    assert forth == back != []
    assert all(a < total == whole[rule][0] for rule, a, total, _ in forth if "∧" not in rule)


def test_items_as_conditions_of_a_correlation():
    baskets = shopping()
    rng = np.random.default_rng(1)
    x = rng.normal(size=len(baskets))
    numbers = {"u": x, "v": rng.normal(size=len(x)) + 3 * x * [("x" in b) for b in baskets]}
    task = {
        "procedure": "correl",
        "correlation": {"x": "u", "y": "v"},
        "condition": {"literals": ["*"], "length": [1, 1]},
        "quantifiers": {"base": 10, "spearman": 0.001},
    }
    run = sqlguha.mine(task, source=pa.table({"items": baskets, **numbers}))
    found = dict(run.sql("select condition, coefficient from correl_rules").fetchall())
    within = pd.DataFrame(numbers)[[("x" in basket) for basket in baskets]]
    assert found["x"] == pytest.approx(within.corr("spearman").u.v)


def test_the_command_line_needs_no_task(tmp_path):
    (tmp_path / "b.txt").write_text("".join(",".join(basket) + "\n" for basket in shopping()))
    status, out, _ = cli(tmp_path, "mine", "b.txt", "--basket", "lines")
    assert (status, "⇒" in out) == (0, True)
    assert "⇒ y · " in cli(tmp_path, "mine", "b.txt", "--basket", "lines", "--target", "y")[1]
    (tmp_path / "t.toml").write_text(cli(tmp_path, "init", "b.txt", "--basket", "lines")[1])
    assert "(item)" in cli(tmp_path, "explain", "t.toml")[1]
    assert cli(tmp_path, "mine", "t.toml")[1].split(" among")[0] == out.split(" among")[0]


def long_form(*rows):
    data = pa.table(list(zip(*rows, strict=True)), ["no", "item"])
    return tables(sqlguha.mine(any_side() | {"source": BY_ID}, source=data))


def test_an_item_that_is_repeated_counts_once():
    assert long_form((1, "A"), (1, "B"), (1, "B"), (2, "A"), (3, "B"))["A ⇒ B"] == (1, 1, 1, 0)


def test_null_is_no_item_but_its_basket_counts():
    found = long_form((1, "A"), (1, "B"), (2, "A"), (2, None), (3, None))
    assert found == {"A ⇒ B": (1, 1, 0, 1), "B ⇒ A": (1, 0, 1, 1)}


@pytest.mark.slow
def test_an_item_of_its_own_in_every_basket_costs_nothing():
    run = sqlguha.mine(any_side(base=2), source=[["A", "B", n] for n in range(100_000)])
    assert tables(run) == dict.fromkeys(["A ⇒ B", "B ⇒ A"], (100_000, 0, 0, 0))
    assert run.candidate_count > 10**19


@pytest.mark.slow
def test_pairs_of_fifty_thousand_frequent_items_are_never_listed():
    baskets = [[2 * n, 2 * n + 1] for n in range(25_000)] * 2
    assert len(sqlguha.mine(any_side(base=2), source=baskets)) == 50_000


def test_no_baskets(tmp_path):
    (tmp_path / "b.txt").write_text("\n")
    run = sqlguha.mine(any_side(), source={"path": tmp_path / "b.txt"} | LINES)
    assert (len(run), run.row_count) == (0, 0)


def test_a_title_or_a_broken_line_among_baskets_is_named(tmp_path):
    file = tmp_path / "b.txt"
    lines = "".join(",".join(basket) + "\n" for basket in shopping())
    file.write_text("Sales in May\n" + lines)
    [note] = sqlguha.mine(any_side(base=5), source={"path": file} | LINES).notes
    assert "'Sales in May' counts as a basket" in note
    file.write_text(lines + 'i1,"two\nlines",i2\n')
    assert "unclosed quote" in problems(any_side(), {"path": file} | LINES)["source.path"]


def test_a_blank_among_printed_lists_is_an_empty_basket():
    rows = pa.table({"items": ["[tea, jam]", None, "[tea]"]})
    task = simple_task("tea", "jam", source={"basket": {"item": "items"}})
    assert tables(sqlguha.mine(task, source=rows)) == {"tea ⇒ jam": (1, 1, 0, 1)}
