"""Every procedure, with every feature of a task, through every later command.

Each cell of procedures × features is mined on the same 120 rows, and then either serves every
command or is listed in `REFUSED`.
"""

import csv
import json
import random
from pathlib import Path
from typing import NamedTuple

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import sqlguha
from sqlguha.procedures import registry
from sqlguha.store import writer
from tests.support.helpers import stored_clauses

EITHER = {"literals": ["A", "B"], "length": [1, 2], "connective": "or"}
BOTH = {"literals": ["A", "B"], "length": [1, 2]}
TASKS = {
    "4ft": {"antecedent": EITHER, "succedent": ["Y"], "condition": ["C"]},
    "assoc": {"antecedent": BOTH, "succedent": ["Y"], "quantifiers": {"simple_deviation": 0}},
    "impl": {
        "antecedent": BOTH,
        "succedent": {"literals": ["Y", "D"], "length": [1, 2]},
        "quantifiers": {"founded_implication": 0.5},
    },
    "correl": {
        "correlation": {"x": "p", "y": "q"},
        "condition": BOTH,
        "quantifiers": {"spearman": 0.05},
    },
    "contrast": {"metric": {"column": "p"}, "antecedent": EITHER, "condition": ["C"]},
    "change": {
        "metric": {"column": "p"},
        "between": {"attribute": "Y", "before": "absent", "after": "present"},
        "antecedent": EITHER,
        "condition": ["C"],
    },
    "sd4ft": {"antecedent": EITHER, "succedent": ["Y"], "first_set": ["C"], "second_set": ["D"]},
    "ac4ft": {
        "antecedent": EITHER,
        "flexible_antecedent": [{"attribute": "C", "sign": "both"}],
        "succedent": ["Y"],
    },
    "cf": {"histogram": {"attribute": "Y"}, "condition": EITHER},
    "uic": {
        "histogram": {"attribute": "Y", "weights": {"present": 1}},
        "antecedent": EITHER,
        "condition": ["C"],
    },
    "kl": {"table": {"rows": "D", "columns": "Y"}, "condition": EITHER},
    "sdcf": {"histogram": {"attribute": "Y"}, "first_set": EITHER, "second_set": {"rest": True}},
    "sdkl": {
        "table": {"rows": "D", "columns": "Y"},
        "condition": ["C"],
        "first_set": ["A"],
        "second_set": ["B"],
    },
}
DECLARED = {
    "A": {"column": "amount", "cuts": [50], "labels": ["absent", "present"]},
    "B": {"column": "town", "groups": {"present": ["Brno", "Most"]}, "other": "absent"},
    "C": {"sql": "case when weekday(day) = 1 then 'present' else 'absent' end"},
    "D": {"column": "note", "order": ["present"], "unknown": "absent"},
    "Y": {"column": "outcome", "order": ["present", "absent"]},
    "p": {"sql": "2 * half", "quantiles": 3},
}
MODES = ("known", "delete", "false", "secured", "optimistic")
FEATURES = {
    "declared": ("raw.csv", {"attributes": DECLARED}),
    "baskets": ("long.csv", {"source": {"basket": {"id": "no", "item": "item"}}}),
    **{mode: ("blanks.parquet", {"missing": mode}) for mode in MODES},
    "prime": ("blanks.parquet", {"keep": "prime"}),
    "top": ("blanks.parquet", {"top": {"k": 2}}),
    "none": ("blanks.parquet", {"quantifiers": {"base": 1000}}),
}
"""The file that each is mined on, and what it adds to the task."""

NOT_CLASSICAL = [name for name in TASKS if name not in ("4ft", "assoc", "impl")]
REFUSED = {
    **{(name, "secured"): f'{name} has no "secured" form' for name in NOT_CLASSICAL},
    **{(name, "optimistic"): f'{name} has no "optimistic" form' for name in NOT_CLASSICAL},
    **{(name, "prime"): f"{name} has no deduction rules" for name in NOT_CLASSICAL},
}
WORKING = [(name, feature) for name in TASKS for feature in FEATURES]
WORKING = [cell for cell in WORKING if cell not in REFUSED]
NO_SUCH_RULE = "r0000000000000001"
FIRING_ROLES = ("antecedent", "condition", "first_set", "antecedent_before")


def make_rows(blank_share):
    """Each attribute is "present" or "absent", as an item is; p and q rise together."""
    rng = random.Random(5)
    rows = []
    for _ in range(120):
        has = {name: rng.random() < 0.5 for name in "ABCD"}
        has["Y"] = rng.random() < (0.95 if has["A"] else 0.2)
        row = {name: "present" if there else "absent" for name, there in has.items()}
        row["p"] = rng.randrange(100)
        row["q"] = row["p"] + rng.randrange(30)
        rows.append({name: None if rng.random() < blank_share else x for name, x in row.items()})
    return rows


FULL = make_rows(0)
ROWS = {"raw.csv": FULL, "long.csv": FULL, "blanks.parquet": make_rows(0.06)}


def as_raw(number, row):
    """The columns from which `DECLARED` makes the row."""
    towns = ["Brno", "Most"] if row["B"] == "present" else ["Cheb", "Zlín"]
    return {
        "amount": number % 50 + (50 if row["A"] == "present" else 0),
        "town": towns[number % 2],
        "day": "2024-01-01" if row["C"] == "present" else "2024-01-02",
        "note": "present" if row["D"] == "present" else None,
        "outcome": row["Y"],
        "half": row["p"] / 2,
        "q": row["q"],
    }


def as_long(number, row):
    items = ["bag", *(name for name in "ABCDY" if row[name] == "present")]
    return [{"no": number, "item": item, "p": row["p"], "q": row["q"]} for item in items]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("crossing")
    files = {
        "raw.csv": [as_raw(*pair) for pair in enumerate(FULL, 1)],
        "long.csv": [line for pair in enumerate(FULL, 1) for line in as_long(*pair)],
    }
    pq.write_table(pa.Table.from_pylist(ROWS["blanks.parquet"]), folder / "blanks.parquet")
    for name, lines in files.items():
        with (folder / name).open("w", encoding="utf-8", newline="") as file:
            table = csv.DictWriter(file, lines[0])
            table.writeheader()
            table.writerows(lines)
    return folder


def task_of(procedure, feature, folder):
    file, keys = FEATURES[feature]
    task = {"procedure": procedure} | TASKS[procedure] | keys
    task["quantifiers"] = TASKS[procedure].get("quantifiers", {}) | keys.get("quantifiers", {})
    task["source"] = {"path": folder / file} | keys.get("source", {})
    return task


class Cell(NamedTuple):
    procedure: str
    feature: str
    run: sqlguha.Run
    file: Path
    rows: list
    rules: list
    """As rows of the procedure's view, the longest rule first."""


@pytest.fixture(scope="module", params=WORKING, ids="-".join)
def cell(request, folder):
    procedure, feature = request.param
    task = task_of(procedure, feature, folder)
    run = sqlguha.mine(task)
    rules = run.rules().to_arrow_table().to_pylist()
    rules.sort(key=lambda rule: -len(rule["rule"]))
    assert bool(rules) == (feature != "none")
    assert feature != "top" or len(rules) == 2
    file = task["source"]["path"]
    return Cell(procedure, feature, run, file, ROWS[file.name], rules)


def stored_tables(cell, rule):
    """The counts of each of a rule's tables."""
    if cell.procedure in ("correl", "contrast", "change"):
        return [[rule["n"]]]
    if "succedent" in registry.named(cell.procedure).cedent_keys:
        sides = [side for side in ("", "1", "2") if f"a{side}" in rule]
        return [[rule[name + side] for name in "abcd"] for side in sides]
    tables = cell.run.sql(
        "select list(row_count order by position, column_position) from rule_counts"
        f" where run_id = 1 and rule_id = '{rule['rule_id']}' group by side order by side"
    )
    return [counts for (counts,) in tables.fetchall()]


def fires(clauses, row, missing):
    def is_true(attribute, negated, categories):
        if row[attribute] is None and missing != "false":
            return False
        return (row[attribute] in categories) != negated

    if missing == "known" and any(row[name] is None for c in clauses for name, _, _ in c):
        return False
    return all(any(is_true(*literal) for literal in clause) for clause in clauses)


def test_every_procedure_is_crossed():
    assert set(TASKS) == set(registry.names())


@pytest.mark.parametrize(("procedure", "feature"), REFUSED)
def test_refused(procedure, feature, folder):
    with pytest.raises(sqlguha.TaskError, match=REFUSED[procedure, feature]):
        sqlguha.mine(task_of(procedure, feature, folder))


def test_show(cell):
    if not cell.rules:
        with pytest.raises(sqlguha.InputError, match=f"no rule {NO_SUCH_RULE}"):
            cell.run.show(NO_SUCH_RULE)
        return
    rule = cell.rules[0]
    shown = cell.run.show(rule["rule_id"], rows=1000)
    tables = stored_tables(cell, rule)
    drawn = [count for _, _, _, count, _ in shown.picture.cells]
    assert rule["rule"] in str(shown)
    if cell.feature in ("secured", "optimistic"):
        assert drawn[4:] == tables[0]
        assert (" worst case" if cell.feature == "secured" else " best case") in shown.words
    elif cell.procedure == "contrast":
        assert drawn == [rule["mean"], rule["rest_mean"]]
    elif cell.procedure == "change":
        assert drawn[:2] == [rule["value1"], rule["value2"]]
    elif cell.procedure != "correl":
        assert drawn == [count for table in tables for count in table]
    if "succedent" in registry.named(cell.procedure).cedent_keys:
        a, b = drawn[:2]
        assert f"({a} of {a + b})" in shown.words
        assert (len(shown.examples.rows), len(shown.counterexamples.rows)) == (a, b)
        assert shown.contributions.rows[0][:3] == ("(nothing)", a + b, a / (a + b))
    else:
        assert len(shown.examples.rows) == sum(tables[0])
    assert ("baskets" in shown.words) == (cell.feature == "baskets")
    if cell.feature in ("known", "prime", "top") and cell.procedure != "change":
        assert " known" in shown.words
    if cell.feature in ("declared", "baskets"):
        assert " known" not in shown.words


def test_sql(cell):
    if not cell.rules:
        with pytest.raises(sqlguha.InputError, match=f"no rule {NO_SUCH_RULE}"):
            cell.run.query(NO_SUCH_RULE)
        return
    rule = cell.rules[0]
    with duckdb.connect() as connection:
        found = connection.execute(cell.run.query(rule["rule_id"])).fetchall()
    if cell.procedure == "contrast":
        figures = "n", "total", "mean", "rest_mean", "shift", "score"
        assert found == [pytest.approx([rule[name] for name in figures])]
        return
    if cell.procedure == "change":
        figures = (
            "n1",
            "n2",
            "value1",
            "value2",
            "change",
            "unexpected",
            "effect",
            "excess",
            "score",
        )
        assert found == [pytest.approx([rule[name] for name in figures])]
        return
    if len(found) > 1:
        found = [counts for _side, *counts in found]
    assert [list(counts) for counts in found] == stored_tables(cell, rule)


def test_check(cell):
    checked = cell.run.check(cell.file)
    assert (checked.held, checked.failed, checked.unclear) == (len(cell.rules), 0, 0)
    if cell.feature not in MODES:
        return
    names = "rule_id", "a", "d", "a1", "d2", "n", "n2"
    columns = [name for name in names if name in checked.rules.columns]
    stored = {tuple(rule[column] for column in columns) for rule in cell.rules}
    assert set(checked.rules.project(", ".join(columns)).fetchall()) == stored


def test_apply(cell):
    missing = cell.feature if cell.feature in MODES else "known"
    cedents = stored_clauses(cell.run)
    expected = set()
    for rule in cell.rules:
        roles = cedents[rule["rule_id"]]
        clauses = [clause for role in FIRING_ROLES for clause in roles[role].values()]
        for number, row in enumerate(cell.rows, 1):
            if fires(clauses, row, missing):
                expected.add((number, rule["rule_id"]))
    fired = cell.run.apply(cell.file).project("row::integer, rule_id").fetchall()
    assert sorted(fired) == sorted(expected)


def test_diff(cell):
    """The run is stored once more, which is much quicker than mining it again."""
    store = sqlguha.Store.in_memory(cell.run._record, 1)
    writer.write(store.session, cell.run._record, "memory", 2)
    assert store.runs().project("rule_count").fetchall() == [(len(cell.rules),)] * 2
    assert store.diff(1, 2).fetchall() == []


def test_report(cell, folder):
    cell.run.report(folder / "report.html")
    page = (folder / "report.html").read_text("utf-8")
    data = page.partition('<script type="application/json" id="data">')[2].partition("</script>")[0]
    reported = {rule["id"]: rule["text"] for rule in json.loads(data)["rules"]}
    assert reported == {rule["rule_id"]: rule["rule"] for rule in cell.rules}
    assert f"<h1>Patterns in {cell.file.name}</h1>" in page
    assert str(folder) not in page


def test_export(cell, folder):
    cell.run.export(folder / "rules.csv")
    with (folder / "rules.csv").open(encoding="utf-8-sig", newline="") as file:
        reader = csv.DictReader(file)
        exported = {row["rule_id"]: row["rule"] for row in reader}
    assert exported == {rule["rule_id"]: rule["rule"] for rule in cell.rules}
    assert {"rule_id", "rule"} < set(reader.fieldnames)
