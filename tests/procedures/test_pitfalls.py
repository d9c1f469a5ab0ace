"""Small inputs on which other miners go wrong."""

import csv
import io
import json
import math

import duckdb
import pyarrow as pa
import pytest

import sqlguha
from tests.support.helpers import categories_of, cli, of_table, problems, simple_task, tables


def any_rule(baskets, **quantifiers):
    """Baskets as strings of one-letter items, and a task for rules of any length."""
    cedent = {"literals": ["*"], "length": [1, 30]}
    task = {"antecedent": cedent, "succedent": cedent, "quantifiers": quantifiers}
    return [list(basket) for basket in baskets], task


def measures(table, names):
    data, task = of_table(*table)
    return sqlguha.mine(task, source=data).sql(f"select {names} from rules").fetchall()[0]


def test_support_exactly_on_its_threshold():
    data, task = any_rule(["AB"] * 7 + ["C"] * 93, support=0.07)
    assert tables(sqlguha.mine(task, source=data)) == {
        "A ⇒ B": (7, 0, 0, 93),
        "B ⇒ A": (7, 0, 0, 93),
    }


@pytest.mark.parametrize(
    ("table", "name"), [((3, 2, 2, 3), "above_average"), ((2, 3, 3, 2), "below_average")]
)
def test_lift_exactly_on_its_threshold(table, name):
    data, task = of_table(*table)
    found = [
        len(sqlguha.mine(task | {"quantifiers": {name: p}}, source=data)) for p in (0.2, 0.2001)
    ]
    assert found == [1, 0]


@pytest.mark.parametrize(
    ("missing", "table"),
    [
        ("delete", (2, 0, 0, 1)),
        ("false", (2, 1, 0, 1)),
        ("secured", (2, 1, 0, 1)),
        ("optimistic", (3, 0, 0, 1)),
    ],
)
def test_unknown_is_not_absent(missing, table):
    data = pa.table({"x": list("aaab"), "y": ["u", "u", None, "v"]})
    run = sqlguha.mine(simple_task(missing=missing), source=data)
    assert tables(run)["x(a) ⇒ y(u)"] == table
    cells = "select f111, f1x1, f001 from rule_cells join rules using (rule_id) where a > 1"
    assert run.sql(cells).fetchall() == [(2, 1, 1)]
    assert f'1 unknown value (y 1). With missing = "{missing}"' in run.summary()


@pytest.mark.parametrize(
    ("rows", "blocker"),
    [("a,u\nb,v\n", "base = 2"), ("", "base = 2"), ("a,u\na,v\nb,u\nb,v\n" * 2, "lift")],
)
def test_no_rules_is_no_error_and_names_the_threshold(tmp_path, rows, blocker):
    (tmp_path / "d.csv").write_text("x,y\n" + rows)
    (tmp_path / "t.toml").write_text(
        'source.path = "d.csv"\nantecedent.literals = ["x"]\nsuccedent.literals = ["y"]\n'
        "quantifiers = { base = 2, lift = 1.5 }"
    )
    status, out, _ = cli(tmp_path, "mine", "t.toml")
    assert status == 0
    assert blocker in out.partition("No rules")[2]
    [header] = cli(tmp_path, "rules", "--format", "csv")[1].splitlines()
    assert {"rule_id", "antecedent", "a", "lift"} <= set(header.split(","))


def test_an_explosion_stops_at_the_rule_limit():
    items = [f"i{n}" for n in range(30)]
    cedent = {"length": [1, 30], "literals": [{"attribute": i, "categories": [1]} for i in items]}
    task = {
        "attributes": {item: {"order": [0, 1]} for item in items},
        "antecedent": cedent,
        "succedent": cedent,
        "limits": {"rules": 1000, "memory": "300MB"},
    }
    run = sqlguha.mine(task, source=pa.table(dict.fromkeys(items, (1,))))
    assert (run.status, len(run)) == ("incomplete", 1000)
    assert "limits.rules" in run.summary()


def test_a_limit_never_cuts_silently():
    data, task = any_rule(["ABCD"])
    runs = [sqlguha.mine(task | {"limits": {"rules": n}}, source=data) for n in (50, 10)]
    assert [(run.status, len(run)) for run in runs] == [("complete", 50), ("incomplete", 10)]
    assert "INCOMPLETE" in runs[1].summary()


def test_explain_counts_the_candidates():
    data = pa.table({name: list("pqrs") for name in "ABC"} | {"y": list("uuvv")})
    task = {
        "antecedent": {"length": [1, 2], "literals": list("ABC")},
        "succedent": {"literals": ["y"]},
    }
    assert str(sqlguha.explain(task, source=data)).startswith("120 candidates")


def test_counts_are_not_rebuilt_from_floats():
    data, task = any_rule(["AB"] + ["A"] * 48)
    assert tables(sqlguha.mine(task, source=data))["A ⇒ B"] == (1, 48, 0, 0)


def test_infinite_and_undefined_measures(tmp_path):
    assert measures((2, 0, 1, 1), "conviction") == (math.inf,)
    assert measures((1, 0, 1, 0), "conviction") == (None,)
    data, task = of_table(2, 0, 1, 1)
    sqlguha.mine(task, source=data, store=tmp_path / "rules.duckdb")
    text = cli(tmp_path, "rules", "--format", "json")[1]
    assert json.loads(text, parse_constant=pytest.fail)[0]["conviction"] == "Infinity"


@pytest.mark.parametrize("scale", [1, 10**5])
def test_measures_do_not_overflow(tmp_path, scale):
    data, task = of_table(60_000, 20_000, 20_000, 60_000)
    store = tmp_path / "rules.duckdb"
    sqlguha.mine(task | {"quantifiers": {"chi_square": {"min": 40_000}}}, source=data, store=store)
    with duckdb.connect(store) as connection:
        connection.execute(
            f"update guha_rules set {', '.join(f'{x} = {x} * {scale}' for x in 'abcd')}"
        )
        found = connection.sql("select chi_square, lift from rules").fetchall()
    assert found == [pytest.approx((40_000 * scale, 1.5))]


def test_phi():
    assert measures((3, 1, 1, 3), "phi") == (0.5,)


def test_binning_with_ties():
    found = categories_of(pa.table({"x": [1, 1, 1, 1, 2, None]}), {"quantiles": 3})
    assert found == [("<2", 4), ("≥2", 1), (None, 1)]


def test_a_count_is_not_taken_for_a_share():
    data, task = of_table(1, 1, 1, 1)
    found = problems(task | {"quantifiers": {"support": 10, "base": 0.5}}, data)
    assert "`base`" in found["quantifiers.support"]
    assert "`support`" in found["quantifiers.base"]


def test_a_misspelt_quantifier():
    data, task = of_table(1, 1, 1, 1)
    [message] = problems(task | {"quantifiers": {"founded_implicaton": 0.9}}, data).values()
    assert "Did you mean 'founded_implication'?" in message


@pytest.mark.parametrize("form", ["frame", "csv"])
def test_values_neither_merge_nor_break_sql(tmp_path, form):
    texts = ["a,b", "a", "b", "a b", "O'Neil", "50%", "01", "1", "NULL", "a, b", "=1+1"]
    large = [2**53 + n % 2 for n in range(len(texts))]
    source = pa.table({"order": texts, 'a"b': large})
    if form == "csv":
        source = tmp_path / "d.csv"
        with source.open("w", newline="") as file:
            csv.writer(file).writerows([["order", 'a"b'], *zip(texts, large, strict=True)])
    task = simple_task({"attribute": "order", "size": [1, 2]}, 'a"b')
    run = sqlguha.mine(task, source=source, store=tmp_path / "rules.duckdb")
    assert len(tables(run)) == len(run)
    query = "select distinct category from rule_literals"
    expected = {*texts, *map(str, large)}
    exported = json.loads(cli(tmp_path, "sql", query, "--format", "json")[1])
    assert {row["category"] for row in exported} == expected
    rows = csv.DictReader(io.StringIO(cli(tmp_path, "sql", query, "--format", "csv")[1]))
    assert {row["category"] for row in rows} == expected - {"=1+1"} | {"'=1+1"}


def test_a_declared_order_is_kept():
    order = ["6 months", "1 year", "2 years"]
    data = pa.table({"x": order, "y": list("uuv")})
    task = simple_task({"attribute": "x", "coefficient": "left_cut", "size": [2, 2]})
    run = sqlguha.mine(task | {"attributes": {"x": {"order": order}}}, source=data)
    assert tables(run) == {"x(6 months, 1 year) ⇒ y(u)": (2, 0, 0, 1)}


def test_succedents_of_several_literals():
    data, task = any_rule(["ABC", "ABC", "D"])
    found = tables(sqlguha.mine(task, source=data))
    assert len(found) == 12
    assert found["A ⇒ B ∧ C"] == (2, 0, 0, 1)
