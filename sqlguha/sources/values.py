"""The view `vals`: for each attribute, the column or expression that its categories rest on."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import duckdb

from sqlguha.db.engine import Engine, is_one_query, reason
from sqlguha.db.spelling import name
from sqlguha.errors import Problem, suggest
from sqlguha.sources.base import Kind, Loaded, Source, kind_of
from sqlguha.task.loading import Request
from sqlguha.task.model import EVERY, AttributeSpec

_WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
_MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]
DATE_PARTS: dict[str, tuple[str, Sequence[str | int]]] = {
    "year": ("year({})", ()),
    "quarter": ("quarter({})", range(1, 5)),
    "month": ("strftime({}, '%b')", _MONTHS),
    "day": ("day({})", range(1, 32)),
    "weekday": ("strftime({}, '%a')", _WEEKDAYS),
    "hour": ("hour({})", range(24)),
}
"""The SQL of each part of a date, and the values that it can take."""


@dataclass
class Wanted:
    """An attribute that the task declares, names, or reaches through `"*"`."""

    name: str
    key: str
    """Where in the task to point if it has a problem."""
    spec: AttributeSpec
    columns: list[str]
    """The source's columns that it reads."""
    named: bool = False
    declared: bool = False
    sql: str = ""
    """Its column in `vals`."""
    kind: Kind = "text"
    sql_type: str = ""
    order: list[str] | None = None
    doubt: str | None = None


def find_wanted(request: Request, columns: Sequence[str]) -> tuple[list[Wanted], dict[str, Wanted]]:
    """The attributes to make, and which of them each name in the task stands for."""
    task = request.task
    column_for = _finder(columns)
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
        by_name[attribute] = Wanted(attribute, key, spec, read, declared=True)
    plain: dict[str, Wanted] = {}
    declared = {_folded(attribute) for attribute in task.attributes}
    wild = False
    for key, literal in task.keyed_literals():
        text = literal.attribute
        wild |= text == EVERY
        if text in (EVERY, "") or (text not in by_name and request.failed(f"attributes.{text}")):
            continue
        if text not in by_name:
            column = column_for(text) if text in columns or _folded(text) not in declared else None
            if column is None:
                remedy = suggest(text, [*columns, *task.attributes])
                request.problems.append(Problem(key, f"no attribute or column {text!r}. {remedy}"))
                continue
            by_name[text] = plain.setdefault(column, Wanted(text, key, AttributeSpec(), [column]))
        by_name[text].named = True
    wanted = [w for w in by_name.values() if w.declared] + list(plain.values())
    if wild:
        # An attribute made from one column stands in for it; beside it, the column is a near-copy.
        taken = {w.columns[0] for w in wanted if len(w.columns) == 1} | by_name.keys()
        wanted += [Wanted(c, EVERY, AttributeSpec(), [c]) for c in columns if c not in taken]
        place = {column: number for number, column in enumerate(columns)}
        wanted.sort(key=lambda w: place[w.columns[0]] if w.columns else len(place))
    return wanted, by_name


def find_measured(
    request: Request, columns: Sequence[str], by_name: dict[str, Wanted]
) -> list[Wanted]:
    """The columns that CORREL ranks. A declared attribute gives its value before any cuts."""
    task, column_for = request.task, _finder(columns)
    found: dict[str, Wanted] = {}
    for side in "xy" if task.procedure == "correl" else "":
        for text in getattr(task.correlation, side):
            key, column = f"correlation.{side}", column_for(text)
            if text in task.attributes:
                found |= {text: replace(by_name[text], key=key)} if text in by_name else {}
            elif column:
                found[text] = Wanted(text, key, AttributeSpec(), [column])
            else:
                remedy = suggest(text, [*columns, *task.attributes])
                request.problems.append(Problem(key, f"no attribute or column {text!r}. {remedy}"))
    return list(found.values())


def _finder(columns: Sequence[str]) -> Callable[[str], str | None]:
    spellings = {_folded(column): column for column in columns} | {c: c for c in columns}
    return lambda text: spellings.get(text) or spellings.get(_folded(text))


def _folded(text: str) -> str:
    return " ".join(text.split()).casefold()


def _identifiers(sql: str) -> Iterable[str]:
    """The words of an expression that may name columns."""
    words = re.findall(r"""'[^']*'|"((?:[^"]|"")+)"|(\w+)""", sql)
    return (quoted.replace('""', '"') or bare for quoted, bare in words)


def publish_values(engine: Engine, source: Source, request: Request, wanted: list[Wanted]) -> None:
    """Load the source and make `vals`. An attribute that gets a column in it has its `sql` set."""
    read = {column for attribute in wanted for column in attribute.columns}
    loaded = source.load([c for c in source.columns if c in read] or source.columns[:1])
    types = engine.types("from source")
    selected, made = ["true as present"], []
    for number, attribute in enumerate(wanted):
        try:
            sql = _expression(engine, attribute, types, loaded, source.columns)
        except ValueError as error:
            request.problems.append(Problem(attribute.key, str(error)))
            continue
        attribute.sql = f"v{number}"
        selected.append(f"{sql} as {attribute.sql}")
        made.append(attribute)
    # An expression is worked out once, since it may be slow or not repeatable.
    holder = "table" if any(attribute.spec.sql for attribute in made) else "view"
    try:
        engine.run(f"create {holder} vals as select {', '.join(selected)} from source")
    except (duckdb.DataError, duckdb.InvalidInputException) as error:
        keys = ", ".join(attribute.key for attribute in made if attribute.spec.sql)
        problem = f"the SQL fails on the data: {reason(error)} try_cast gives NULL instead."
        request.problems.append(Problem(keys, problem))
        request.check()


def _expression(
    engine: Engine, attribute: Wanted, types: dict[str, object], loaded: Loaded, known: list[str]
) -> str:
    """The attribute's SQL over `source`. Notes its type, order and doubts on the way."""
    spec = attribute.spec
    doubts = [
        f"{c!r} is read as text: {loaded.doubts[c]}"
        for c in attribute.columns
        if c in loaded.doubts
    ]
    if spec.sql is None:
        [column] = attribute.columns
        sql, sql_type = name(column), types[column]
        attribute.order, attribute.doubt = loaded.orders.get(column), next(iter(doubts), None)
    else:
        sql = f"({spec.sql}\n)"
        try:
            query = f"select {sql} as v, rowid from (select *, 0 as rowid from source)"
            if not is_one_query(engine.connection, query) or len(found := engine.types(query)) != 2:
                raise ValueError('sql must be one expression, such as "2027 - birth_year".')
        except duckdb.Error as error:
            absent = re.search(r'column "(.*?)" (?:was )?not found', str(error))
            if absent:
                message = f"the source has no column {absent[1]!r}. {suggest(absent[1], known)}"
            else:
                message = " ".join([f"the SQL is not valid: {reason(error)}", *doubts])
            raise ValueError(message) from None
        sql_type = found["v"]
    if spec.date_part:
        template = DATE_PARTS[spec.date_part][0]
        if kind_of(sql_type) not in ("date", "timestamp") and str(sql_type) != "TIME":
            if engine.row(f"select count({sql}) from source")[0]:
                raise ValueError(attribute.doubt or "date_part needs dates. Convert with sql.")
            sql = "null::date"
        sql = template.format(sql)
        try:
            [sql_type] = engine.types(f"select {sql} from source").values()
        except duckdb.Error:
            raise ValueError(f"a time of day has no {spec.date_part}. Use a date.") from None
    attribute.kind, attribute.sql_type = kind_of(sql_type), str(sql_type)
    cast = {"text": "::varchar", "timestamp": "::timestamp"}.get(attribute.kind, "")
    return sql + cast
