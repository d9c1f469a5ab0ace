"""Whole tasks on public data, against the results of other programs."""

import contextlib
import csv
import tomllib
from collections import Counter

import pandas as pd
import pytest

import sqlguha
from tests.support.helpers import SHARED, needs_shared, simple_task, stored_rules, tables

pytestmark = needs_shared
PLANS = ["batches", "cubes"]


def mine_case(name, **changes):
    task = tomllib.loads((SHARED / "cases" / f"{name}.toml").read_text("utf-8")) | changes
    with contextlib.chdir(SHARED / "cases"):
        return sqlguha.mine(task)


def lisp_miners_rules():
    def cedent(row, names):
        literals = ((name, False, frozenset(row[name].split("|"))) for name in names if row[name])
        return frozenset(frozenset([literal]) for literal in literals)

    with (SHARED / "cases/barbora-quality.csv").open(encoding="utf-8") as file:
        return {
            (
                cedent(row, ["Born", "Amount", "District", "Duration", "Salary"]),
                cedent(row, ["Quality"]),
                frozenset(),
            ): tuple(int(row[cell]) for cell in "abcd")
            for row in csv.DictReader(file)
        }


@pytest.mark.parametrize("counting", PLANS)
def test_barbora_gives_lisp_miners_rules_and_tables(counting):
    expected = lisp_miners_rules()
    assert len(expected) == 258
    assert stored_rules(mine_case("barbora-quality", counting=counting)) == expected


def test_barbora_with_idle_categories():
    assert len(mine_case("barbora-quality", drop_idle_categories=False)) == 276


@pytest.mark.parametrize(("name", "rules"), [("adult-coefficients", 59_864), ("adult-plain", 2812)])
def test_adult(name, rules):
    digest = "select count(distinct rule_id), sum(hash(rule_id, a, b, c, d)) from rules"
    batches, cubes = (mine_case(name, counting=plan).sql(digest).fetchall() for plan in PLANS)
    assert batches == cubes
    assert batches[0][0] == rules


def test_adult_deep_has_the_lengths_that_arules_finds():
    lengths = Counter(
        n for (n,) in mine_case("adult-deep").rules().project("antecedent_length").fetchall()
    )
    expected = [6, 432, 4981, 22127, 52669, 75104, 67198, 38094, 13244, 2588]
    assert lengths == dict(enumerate(expected))


def test_groceries_have_the_lengths_that_arules_finds():
    query = "select antecedent_length, count(*) from rules group by 1"
    lengths = dict(mine_case("groceries").sql(query).fetchall())
    assert lengths == {1: 11, 2: 1461, 3: 3211, 4: 939, 5: 46}


@pytest.mark.parametrize(
    ("name", "base", "rules"),
    [("retail", 44, 12_622), ("T10I4D100K", 100, 70_795), ("mushroom", 1625, 373_864)],
)
def test_fimi_files_give_pyfims_counts(name, base, rules):
    task = simple_task("*", "*", quantifiers={"base": base, "founded_implication": 0.6})
    task["antecedent"]["length"] = [1, 30]
    source = {"path": SHARED / f"data/fimi/{name}.dat", "basket": "lines"}
    assert len(sqlguha.mine(task, source=source)) == rules


def test_the_bakery_in_long_form_by_weekday():
    file = SHARED / "data/bread-basket/BreadBasket_DMS.csv"
    names = ["date", "time", "id", "item"]
    task = simple_task("item", "item", quantifiers={"base": 20, "founded_implication": 0.5})
    task |= {
        "source": {"path": file, "columns": names, "basket": {"id": "id", "item": "item"}},
        "attributes": {"Day": {"column": "date", "date_part": "weekday"}},
        "condition": {"literals": ["Day"], "length": [1, 1]},
    }
    run = sqlguha.mine(task)
    rows = pd.read_csv(file, names=names, parse_dates=["date"])
    sundays = rows[rows.date.dt.day_of_week == 6].groupby("id").item.apply(set)
    expected = Counter(("Toast" in basket, "Coffee" in basket) for basket in sundays)
    expected = tuple(expected[i, j] for i in (True, False) for j in (True, False))
    assert tables(run)["Toast ⇒ Coffee / Day(Sun)"] == expected
    assert run.row_count == rows.id.nunique()


def test_the_air_quality_csv_and_workbook_give_the_same_rules():
    """The CSV has the workbook's numbers rounded, so cuts lie where rounding cannot cross them."""
    attributes = {
        "Hour": {"column": "Time", "date_part": "hour"},
        "Month": {"column": "Date", "date_part": "month"},
        "CO": {"column": "CO(GT)", "quantiles": 4},
        "NOx": {"column": "NOx(GT)", "cuts": [99.5, 299.5]},
    }
    task = {
        "attributes": attributes,
        "antecedent": {"literals": ["Hour", "Month", "NOx"]},
        "succedent": {"literals": ["CO"]},
        "missing": "delete",
        "quantifiers": {"base": 20, "above_average": 0.5},
    }
    files = (SHARED / f"data/air-quality/AirQualityUCI.{kind}" for kind in ("csv", "xlsx"))
    text, book = (sqlguha.mine(task, source={"path": f, "missing_values": [-200]}) for f in files)
    assert tables(text) == tables(book)
    assert (len(text) > 100, text.row_count, book.row_count) == (True, 9357, 9357)


def nameless(count, **keys):
    return {"columns": [f"c{n}" for n in range(count)], **keys}


FILES = {
    "adult/adult.data": (32_561, nameless(15)),
    "adult/adult-test.csv": (16_281, nameless(15)),
    "air-quality/AirQualityUCI.csv": (9357, {}),
    "air-quality/AirQualityUCI.xlsx": (9357, {}),
    "bank-marketing/bank-full.csv": (45_211, {}),
    "bank-marketing/bank.csv": (4521, {}),
    "barbora/loans.csv": (6181, {}),
    **{
        f"berka/{name}.asc": (rows, {})
        for name, rows in zip(
            ("account", "card", "client", "disp", "district", "loan", "order"),
            (4500, 892, 5369, 5369, 77, 682, 6471),
            strict=True,
        )
    },
    "bread-basket/BreadBasket_DMS.csv": (21_293, nameless(4)),
    **{
        f"fimi/{name}.dat": (rows, {"basket": "lines"})
        for name, rows in zip(
            ("T10I4D100K", "chess", "mushroom", "retail"),
            (100_000, 3196, 8124, 88_162),
            strict=True,
        )
    },
    "groceries/groceries.csv": (9835, {"basket": "lines"}),
    "house-votes/house-votes-84.data": (435, nameless(17)),
    "mushroom/agaricus-lepiota.data": (8124, nameless(23)),
    "penguins/penguins.csv": (344, {}),
    "titanic/titanic-clean.csv": (889, {}),
    "titanic/titanic.csv": (891, {}),
    "wine-quality/winequality-red.csv": (1599, {}),
    "wine-quality/winequality-white.csv": (4898, {}),
}


@pytest.mark.parametrize("file", FILES)
def test_every_public_file_loads_whole(file):
    rows, keys = FILES[file]
    task = simple_task("*", "*", quantifiers={"support": 0.5})
    task["antecedent"]["length"] = [0, 0]
    run = sqlguha.mine(task, source={"path": SHARED / "data" / file, **keys})
    assert run.row_count == rows
    assert not [note for note in run.notes if "read as text" in note or "skipped" in note]


@pytest.mark.parametrize(
    ("file", "target", "telling", "useless"),
    [
        ("titanic/titanic.csv", "Survived", "Sex(", ["PassengerId", "Name", "Ticket"]),
        ("penguins/penguins.csv", "species", "bill_length_mm(", []),
        ("bank-marketing/bank-full.csv", "y", "duration(", []),
    ],
)
def test_a_target_is_enough_for_public_files_as_they_are(file, target, telling, useless):
    run = sqlguha.mine(source=SHARED / "data" / file, target=target)
    best = [rule for (rule,) in run.best(8).project("rule").fetchall()]
    assert 3 <= len(set(best)) == len(best) <= 8
    assert any(telling in rule for rule in best[:3])
    used = run.sql("select attribute from rule_literals union select category from rule_literals")
    assert not {name for (name,) in used.fetchall()} & set(useless)
    assert "Chose base" in run.summary()


def test_na_is_unknown_among_the_penguins_numbers_and_is_pointed_out_in_their_text():
    run = sqlguha.mine(source=SHARED / "data/penguins/penguins.csv", target="species")
    having = run.sql("select attribute from categories where category = 'NA'")
    assert having.fetchall() == [("sex",)]
    assert "sex — 'NA' counts among the categories" in run.summary()
