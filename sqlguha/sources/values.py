"""The attributes that a task wants, and the column or expression that each rests on."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sqlguha.engines.dialect import Typed, Values
from sqlguha.errors import Problem, refusal, suggest
from sqlguha.logic.times import HOUR, MICROSECOND
from sqlguha.task.model import EVERY, AttributeSpec, SourceSpec, Task
from sqlguha.task.request import Request

_WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
_MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]
DATE_PARTS: dict[str, Sequence[str | int]] = {
    "year": (),
    "quarter": range(1, 5),
    "month": _MONTHS,
    "day": range(1, 32),
    "weekday": _WEEKDAYS,
    "hour": range(24),
}
"""The values that each part of a date can take."""


@dataclass(kw_only=True, eq=False)
class Wanted(Typed):
    """An attribute that the task declares, names, or reaches through `"*"`."""

    name: str
    key: str
    """Where in the task to point if it has a problem."""
    spec: AttributeSpec
    columns: list[str]
    """The source's columns that it reads."""
    named: bool = False
    declared: bool = False
    measured: bool = False
    """CORREL ranks its values, and it has no categories."""
    verbatim: bool = False
    """It holds the names of baskets or items."""
    maybe_item: bool = False
    """It is an item if it holds nothing but true and false."""
    is_item: bool = False
    stored: bool = False
    """It is a stored run's, whose categories all keep their place."""
    merge_case: bool = False
    zone: str | None = None
    """The time zone on whose clock its moments are read, if that is not UTC."""

    def become(self, typed: Typed, column: str) -> None:
        """Take a column of `vals`."""
        self.sql = column
        self.kind = typed.kind
        self.sql_type = typed.sql_type
        self.order = typed.order

    def value_of(self, fetched: Any) -> Any:
        """What a value of its column stands for."""
        if self.kind == "time":
            return int(fetched) * MICROSECOND
        return shortest_single(fetched) if self.sql_type == "FLOAT" else fetched


def shortest_single(value: float) -> float:
    """The decimal that a 32-bit float stands for.

    >>> shortest_single(0.10000000149011612)
    0.1
    """
    return float(str(np.float32(value)))


def find_wanted(
    request: Request, columns: Sequence[str], usable: Sequence[str], items: str | None
) -> tuple[list[Wanted], dict[str, Wanted], dict[str, str]]:
    """The attributes to make, and which of them each name in the task stands for.

    Only the `usable` columns are attributes in their own right. `items` is what the task calls all
    the items, if there are any; the names that may be items come last, each with its key.
    """
    task = request.task
    column_for = column_finder(columns)
    by_name: dict[str, Wanted] = {}
    for attribute, spec in task.attributes.items():
        key, text = f"attributes.{attribute}", spec.column or attribute
        if spec.sql is not None:
            read = list(dict.fromkeys(filter(None, map(column_for, _identifiers(spec.sql)))))
        elif column := column_for(text):
            read = [column]
        else:
            if not request.failed(key):
                problem = f"the source has no column {text!r}. {suggest(text, columns)}"
                request.problems.append(Problem(key, problem))
            continue
        by_name[attribute] = Wanted(name=attribute, key=key, spec=spec, columns=read, declared=True)
        by_name[attribute].stored = request.stored_texts is not None
        by_name[attribute].verbatim = attribute in (request.stored_texts or ())
    undeclared: dict[str, Wanted] = {}
    declared, column_for = {_folded(name) for name in task.attributes}, column_finder(usable)
    wild, asked = False, dict[str, str]()
    for key, literal in task.keyed_literals():
        wild |= literal.attribute == EVERY
        for place, text in enumerate([literal.attribute, *literal.without]):
            if text in by_name:
                by_name[text].named |= not place
                continue
            if text in (EVERY, "") or request.failed(f"attributes.{text}"):
                continue
            column = column_for(text) if text in usable or _folded(text) not in declared else None
            if column and not place:
                by_name[text] = undeclared.setdefault(column, plain(text, key, column))
                by_name[text].named = True
            elif not column and items is None:
                remedy = suggest(text, [*usable, *task.attributes])
                request.problems.append(Problem(key, f"no attribute or column {text!r}. {remedy}"))
            elif not column and items is not None:
                asked.setdefault(text, key)
    for role in task.roles if items is not None else ():
        for key, part in [(role, task.cedent(role)), *task.cedent(role).keyed_parts(role)]:
            for text in (name for names in part.classes for name in names):
                if text not in by_name and not column_for(text):
                    asked.setdefault(text, f"{key}.classes")
    wanted = [w for w in by_name.values() if w.declared] + list(undeclared.values())
    group = [text for text in asked if _folded(text) == _folded(items or "")]
    wild |= bool(group) and task.source.basket == "columns"
    if wild:
        # An attribute made from one column stands in for it; beside it, the column is a near-copy.
        taken = {w.columns[0] for w in wanted if len(w.columns) == 1} | by_name.keys()
        taken |= _shunned(task, column_for)
        wanted += [plain(c, EVERY, c) for c in usable if c not in taken]
        order = {column: number for number, column in enumerate(columns)}
        wanted.sort(key=lambda w: order[w.columns[0]] if w.columns else len(order))
    for one in wanted:
        one.merge_case = task.source.merge_case
    return wanted, by_name, {text: key for text, key in asked.items() if text not in group}


def _shunned(task: Task, column_for: Callable[[str], str | None]) -> set[str]:
    """The columns that every `"*"` leaves out, which need not be read at all."""
    left_out = [
        set(filter(None, map(column_for, literal.without)))
        for _, literal in task.keyed_literals()
        if literal.attribute == EVERY
    ]
    return set.intersection(*left_out) if left_out else set()


def find_measured(
    request: Request, columns: Sequence[str], by_name: dict[str, Wanted]
) -> list[Wanted]:
    """The columns that CORREL ranks. A declared attribute gives its value before any cuts."""
    task, column_for = request.task, column_finder(columns)
    found: dict[str, Wanted] = {}
    for key, text in task.measured():
        column = column_for(text)
        if text in task.attributes:
            found |= {text: replace(by_name[text], key=key)} if text in by_name else {}
        elif column:
            found[text] = plain(text, key, column)
        else:
            remedy = suggest(text, [*columns, *task.attributes])
            request.problems.append(Problem(key, f"no attribute or column {text!r}. {remedy}"))
    return [replace(one, measured=True) for one in found.values()]


def plain(name: str, key: str, column: str) -> Wanted:
    return Wanted(name=name, key=key, spec=AttributeSpec(), columns=[column])


def column_finder(columns: Collection[str]) -> Callable[[str], str | None]:
    spellings = {_folded(column): column for column in columns} | {c: c for c in columns}
    return lambda text: spellings.get(text) or spellings.get(_folded(text))


def declared_text(spec: SourceSpec, columns: Sequence[str]) -> set[str]:
    """The columns that `text` lists under `[source]`."""
    column_for = column_finder(columns)
    found = set()
    for text in spec.text:
        if (column := column_for(text)) is None:
            remedy = suggest(text, columns)
            raise refusal("source.text", f"the source has no column {text!r}. {remedy}")
        found.add(column)
    return found


def _folded(text: str) -> str:
    return " ".join(text.split()).casefold()


def _identifiers(sql: str) -> Iterable[str]:
    """The words of an expression that may name columns."""
    words = re.findall(r"""'[^']*'|"((?:[^"]|"")+)"|`([^`]+)`|(\w+)""", sql)
    return (quoted.replace('""', '"') or ticked or bare for quoted, ticked, bare in words)


def take_date_part(values: Values, typed: Typed, wanted: Wanted) -> Typed:
    """Raises a ValueError that gives the remedy."""
    dialect, part, sql = values.dialect, str(wanted.spec.date_part), typed.sql
    if typed.sql_type == "INTERVAL":
        raise ValueError('a duration has no date_part. Give cuts, such as ["0:30", "2 days"].')
    if typed.sql_type == "TIME":
        if part != "hour":
            raise ValueError(f"a time of day has no {part}. Use a date.")
        if typed.kind == "time":
            return Typed(dialect.widened(f"({sql} - {sql} % {HOUR}) / {HOUR}"), "integer", "BIGINT")
        sql = f"cast({sql} as time)"
    elif typed.sql_type == "TIMESTAMPTZ":
        raise ValueError(
            "sqlguha does not know on which clock this engine reads a moment with a time zone. "
            "Take the part with sql, in the engine's own words."
        )
    elif typed.kind not in ("date", "timestamp"):
        if values.row(f"select count({sql}) from {values.vals}")[0]:
            raise ValueError(wanted.doubt or "date_part needs dates. Convert with sql.")
        sql = "cast(null as date)"
    elif typed.kind == "date" and part == "hour":
        return Typed(f"case when {sql} is not null then 0 end", "integer", "BIGINT")
    number = dialect.date_part(sql, part)
    if part not in ("month", "weekday"):
        return Typed(number, "integer", "BIGINT")
    names = (
        f"when {n} then {dialect.constant(name)}" for n, name in enumerate(DATE_PARTS[part], 1)
    )
    return Typed(f"case {number} {' '.join(names)} end", "text", "VARCHAR")
