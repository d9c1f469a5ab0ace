"""How values become categories."""

from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import pyarrow as pa
import pytest

import sqlguha
from tests.support.helpers import categories_of, problems, simple_task, tables

DAYS = [date(2024, 1, 1) + timedelta(n) for n in range(4)]
CASES = {
    "numbers in numeric order": ([10, 9, -1], None, {"-1": 1, "9": 1, "10": 1}),
    "whole floats": ([3.0, 2.5], None, {"2.5": 1, "3": 1}),
    "decimals": ([Decimal("1.50"), Decimal("2.00")], None, {"1.5": 1, "2": 1}),
    "32-bit floats": (pa.array([0.1, 0.2], pa.float32()), None, {"0.1": 1, "0.2": 1}),
    "extreme bytes": (pa.array([-128, 100], pa.int8()), None, {"-128": 1, "100": 1}),
    "truth": ([True, False, None], None, {"false": 1, "true": 1, None: 1}),
    "NUL in text": (["a\0b", "a"], None, {"a": 1, "a\0b": 1}),
    "cuts": ([29, 30, 50], {"cuts": [30, 40, 50]}, {"<30": 1, "30–39": 1, "40–49": 0, "≥50": 1}),
    "cuts closed right": (
        [30, 31, 40],
        {"cuts": [30, 40], "closed": "right"},
        {"≤30": 1, "31–40": 2, ">40": 0},
    ),
    "cuts on fractions": ([0.1, 0.25], {"cuts": [0.1, 0.3]}, {"<0.1": 0, "0.1–<0.3": 2, "≥0.3": 0}),
    "cuts on 32-bit floats": (
        pa.array([0.7, 0.6], pa.float32()),
        {"cuts": [0.7]},
        {"<0.7": 1, "≥0.7": 1},
    ),
    "labels": ([1, 5], {"cuts": [3], "labels": ["low", "high"]}, {"low": 1, "high": 1}),
    "quantiles": (range(1, 9), {"quantiles": 4}, {"<3": 2, "3–4": 2, "5–6": 2, "≥7": 2}),
    "bins": ([0, 0.5, 1, 9], {"bins": 3}, {"<3": 3, "3–<6": 0, "≥6": 1}),
    "many numbers": (range(25), None, {"<5": 5, "5–9": 5, "10–14": 5, "15–19": 5, "≥20": 5}),
    "each value": (range(25), {"each_value": True}, {str(n): 1 for n in range(25)}),
    "groups": (
        list("ABCZ"),
        {"groups": {"good": ["A", "C"], "bad": ["B", "D"], "none": ["N"]}},
        {"good": 2, "bad": 1, "none": 0, None: 1},
    ),
    "other": (["A", "Z", None], {"order": ["A"], "other": "rest"}, {"A": 1, "rest": 1, None: 1}),
    "expression": ([1990, 1980], {"sql": "2020 - x -- age"}, {"30": 1, "40": 1}),
    "date cuts": (DAYS, {"cuts": ["2024-01-02"]}, {"<2024-01-02": 1, "≥2024-01-02": 3}),
    "date bins": (DAYS, {"bins": 2}, {"<2024-01-03": 2, "≥2024-01-03": 2}),
    "weekdays": (
        DAYS,
        {"date_part": "weekday"},
        {"Mon": 1, "Tue": 1, "Wed": 1, "Thu": 1, "Fri": 0, "Sat": 0, "Sun": 0},
    ),
    "time zones": (
        [
            datetime(2024, 1, 1, tzinfo=timezone(timedelta(hours=2))),
            datetime(2024, 1, 1, tzinfo=UTC),
        ],
        {"date_part": "year"},
        {"2024": 2},
    ),
    "no values": (pa.array([None], pa.int64()), {"cuts": [1]}, {"<1": 0, "≥1": 0, None: 1}),
}


@pytest.mark.parametrize("case", CASES)
def test_categories(case):
    values, spec, expected = CASES[case]
    found = categories_of(pa.table({"x": pa.array(values)}), spec)
    assert found == list((expected | {None: expected.get(None, 0)}).items())


INF = float("inf")


@pytest.mark.parametrize(
    ("values", "spec"),
    [
        ([*range(30), *[INF] * 30], None),
        ([*range(30), *[INF] * 30, *[-INF] * 30], {"quantiles": 5, "closed": "right"}),
        ([*range(30), INF, -INF], {"bins": 3}),
        ([1.0, 7.0, INF, -INF, 1e308, 5e-324], None),
        (pa.array([0.1, INF], pa.float32()), None),
        ([INF, INF, None], {"quantiles": 2, "unknown": "blank"}),
        ([7, 7, None], {"bins": 2, "unknown": "blank"}),
    ],
)
def test_extreme_numbers_are_mined_and_found_again(values, spec):
    data = pa.table({"x": pa.array(values), "y": ["v"] + ["u"] * (len(values) - 1)})
    run = sqlguha.mine(simple_task(attributes={"x": spec} if spec else {}), source=data)
    assert sum(a for a, *_ in tables(run).values()) == len(values)
    mined = {rule: a + b for rule, (a, b, *_) in tables(run).items()}
    assert dict(run.apply(data).aggregate("rule, count(*)").fetchall()) == mined
    assert run.check(data).failed == 0


@pytest.mark.parametrize("spec", [{"each_value": True}, {"quantiles": 2}])
def test_an_infinite_category_meets_integers(spec):
    data = pa.table({"x": [1, INF], "y": list("uv")})
    run = sqlguha.mine(simple_task(attributes={"x": spec}), source=data)
    assert run.apply(pa.table({"x": [1]})).project("succedent").fetchall() == [("y(u)",)]


def test_many_cuts_place_every_value():
    found = categories_of(pa.table({"x": range(900)}), {"cuts": list(range(3, 900, 3))})
    assert [rows for _, rows in found] == [3] * 300 + [0]


def test_neighbouring_ranges_are_written_as_one():
    data = pa.table({"x": [35, 45, 60], "y": list("uuv")})
    literal = {"attribute": "x", "coefficient": "interval", "size": [2, 2]}
    task = simple_task(literal, attributes={"x": {"cuts": [30, 40, 50]}}, quantifiers={"base": 2})
    assert tables(sqlguha.mine(task, source=data)) == {"x(30–49) ⇒ y(u)": (2, 0, 0, 1)}


def test_the_wildcard_leaves_out_identifiers_and_constants_and_says_so():
    rows = range(60)
    data = pa.table(
        {
            "serial": rows,
            "name": [f"n{n}" for n in rows],
            "same": [1] * 60,
            "weight": [n * n / 7 for n in rows],
            "y": [n % 2 for n in rows],
        }
    )
    run = sqlguha.mine(simple_task("*"), source=data)
    assert run.sql("select distinct attribute from rule_literals order by 1").fetchall() == [
        ("weight",),
        ("y",),
    ]
    for remark in ("serial, name — left out", "same — left out", "weight — cut into quantiles"):
        assert remark in run.summary()


def test_unlisted_values_are_counted_in_the_summary():
    data = pa.table({"x": list("ABZZ"), "y": list("uvuv")})
    run = sqlguha.mine(simple_task(attributes={"x": {"order": ["A", "B"]}}), source=data)
    assert "unknown in 2 rows with unlisted values, such as 'Z'" in run.summary()


@pytest.mark.parametrize(
    ("values", "spec", "cause"),
    [
        (["a", "1"], {"cuts": [1]}, "holds text such as 'a'"),
        ([1, 2], {"cuts": [2, 1]}, "do not ascend"),
        ([1, 2], {"order": ["a"]}, "List numbers"),
        ([1, 2], {"date_part": "year"}, "needs dates"),
        ([1, 2], {"column": "xx"}, "Did you mean 'x'?"),
        ([1, 2], {"sql": "xx + 1"}, "Did you mean 'x'?"),
        ([1, 2], {"sql": "x +"}, "not valid"),
        ([1, 2], {"sql": "x) as v from source; drop table copied; select (1"}, "one expression"),
        (["a", "1"], {"sql": "x::integer"}, "try_cast"),
        ([1, 1, 2], {"quantiles": 3, "labels": list("abc")}, "allow 2 ranges"),
        ([[1], [2]], {}, "If they are items"),
        ([str(n) for n in range(50_001)], {}, "limit of 50,000"),
    ],
)
def test_faults(values, spec, cause):
    task = simple_task("x", "x", attributes={"x": spec})
    assert cause in problems(task, pa.table({"x": values}))["attributes.x"]
