"""ASSOC and IMPL, and unknown values on real data."""

import pyarrow as pa
import pytest

import sqlguha
from tests.support.helpers import SHARED, categories_of, needs_shared, problems, simple_task, tables

DATA = pa.table({"x": list("aaabbb"), "y": list("uuvvvv"), "z": list("pqqppp")})
WIDE = {"length": [1, 2], "literals": ["y", "z"]}


def test_impl_is_4ft_with_a_disjunctive_succedent():
    task = simple_task(quantifiers={"founded_implication": 1, "support": 0.3})
    found = tables(sqlguha.mine(task | {"procedure": "impl", "succedent": WIDE}, source=DATA))
    assert "x(a) ⇒ y(u) ∨ z(q)" in found
    assert found == tables(
        sqlguha.mine(task | {"succedent": WIDE | {"connective": "or"}}, source=DATA)
    )


def test_assoc_is_4ft_with_conjunctions():
    task = simple_task(quantifiers={"fisher": 0.05}) | {"succedent": WIDE}
    run = sqlguha.mine(task | {"procedure": "assoc"}, source=DATA)
    assert tables(run) == {"x(b) ⇒ y(v) ∧ z(p)": (3, 0, 0, 3)}
    assert run.sql("select procedure from runs").fetchall() == [("assoc",)]


@pytest.mark.parametrize(
    ("procedure", "keys", "key"),
    [
        ("assoc", {"quantifiers": {"above_average": 1}}, "quantifiers.above_average"),
        ("assoc", {"quantifiers": {"base": 2}}, "quantifiers"),
        ("assoc", {"succedent": WIDE | {"connective": "or"}}, "succedent.connective"),
        ("impl", {"quantifiers": {"fisher": 0.05}}, "quantifiers.fisher"),
        ("impl", {"antecedent": WIDE | {"connective": "or"}}, "antecedent.connective"),
        ("impl", {"succedent": WIDE | {"connective": "and"}}, "succedent.connective"),
        ("impl", {"succedent": {"parts": [WIDE, WIDE]}}, "succedent.parts"),
        ("4ft", {"quantifiers": {"spearman": 0.05}}, "quantifiers.spearman"),
        ("4ft", {"quantifiers": {"base": True}}, "quantifiers.base"),
        ("4ft", {"correlation": {"x": "x"}}, "correlation"),
    ],
)
def test_a_task_must_fit_its_procedure(procedure, keys, key):
    task = simple_task(procedure=procedure, quantifiers={"founded_implication": 0.9}) | keys
    assert list(problems(task, DATA)) == [key]


@pytest.mark.parametrize(
    ("name", "copies", "advice"),
    [
        ("fisher", 1, "fisher is advised from 8 rows, and there are 6"),
        ("fisher", 2, None),
        ("chi_square", 6, "chi_square is advised from 40 rows, and there are 36"),
        ("chi_square", 7, None),
    ],
)
def test_sample_size_advice(name, copies, advice):
    task = simple_task(quantifiers={name: 0.05}) | {"succedent": WIDE}
    summary = sqlguha.mine(task, source=pa.concat_tables([DATA] * copies)).summary()
    assert advice in summary if advice else "advised" not in summary


def test_unknown_as_a_category():
    data = pa.table({"x": ["a", None, "none", "b"]})
    assert categories_of(data, {"order": ["a"], "unknown": "?"}) == [("a", 1), ("?", 3), (None, 0)]
    assert categories_of(data, {"unknown": "none"}) == [("a", 1), ("b", 1), ("none", 2), (None, 0)]
    assert categories_of(data[:1], {"unknown": "?"}) == [("a", 1), (None, 0)]


@pytest.mark.parametrize(
    ("coefficient", "expected"),
    [
        ("interval", {"<2", "2", "≥3", "<3", "≥2", "blank"}),
        ("right_cut", {"≥3", "≥2", "blank"}),
        (
            "subset",
            {"<2", "2", "≥3", "<3", "≥2", "<2, ≥3", "blank", "<2, blank", "2, blank", "≥3, blank"},
        ),
    ],
)
def test_the_category_of_unknowns_is_no_neighbour_of_any_range(coefficient, expected):
    data = pa.table({"x": [1, 2, 3, None], "y": list("uuuv")})
    literal = {"attribute": "x", "coefficient": coefficient, "size": [1, 2]}
    task = simple_task(literal, attributes={"x": {"cuts": [2, 3], "unknown": "blank"}})
    assert {
        rule[2:].partition(")")[0] for rule in tables(sqlguha.mine(task, source=data))
    } == expected


@needs_shared
@pytest.mark.parametrize(
    ("file", "columns"),
    [("house-votes/house-votes-84.data", 17), ("mushroom/agaricus-lepiota.data", 23)],
)
def test_real_unknowns_in_all_four_modes(file, columns):
    names = [f"c{n}" for n in range(columns)]
    task = {
        "source": {"path": SHARED / "data" / file, "columns": names, "missing_values": ["?"]},
        "antecedent": {"length": [1, 2], "literals": [{"attribute": "*", "sign": "both"}]},
        "succedent": {"literals": ["c0"]},
        "quantifiers": {"base": 30, "founded_implication": 0.9},
    }
    found = {}
    for missing in ("secured", "false", "delete", "optimistic"):
        batches, cubes = (
            tables(sqlguha.mine(task | {"missing": missing, "counting": plan}))
            for plan in ("batches", "cubes")
        )
        assert batches == cubes
        found[missing] = batches.keys()
    assert set() < found["secured"] < found["false"] < found["optimistic"]
    assert found["secured"] < found["delete"] < found["optimistic"]
