"""The attributes that a task wants, and the column or expression that each rests on."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from sqlguha.engines.dialect import Typed, Values
from sqlguha.errors import Problem, refusal, suggest
from sqlguha.logic.scales import Value
from sqlguha.logic.times import HOUR, MICROSECOND
from sqlguha.task.model import EVERY, AttributeSpec, SourceSpec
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
_WORD = re.compile(r"""'[^']*'|"((?:[^"]|"")+)"|`([^`]+)`|(\w+)""")
"""A text, or else a name in quotes, in backticks or bare. Each kind of name has a group."""


@dataclass(kw_only=True, eq=False)
class Wanted(Typed):
    """An attribute that the task declares, names, or reaches through `"*"`.

    Its `sql` is empty until a source has given it a column of `vals`.
    """

    name: str
    key: str
    """Where in the task to point if it has a problem."""
    spec: AttributeSpec
    columns: list[str]
    """The source's columns that it reads."""
    named: bool = False
    """Some literal of the task has its name."""
    declared: bool = False
    """It has an entry under `[attributes]`."""
    measured: bool = False
    """Its values are ranked or summed, and it has no categories."""
    periods: Sequence[str] = ()
    """The categories that it must have, though it is not declared."""
    verbatim: bool = False
    """It holds the names of baskets or items."""
    maybe_item: bool = False
    """It is an item if it holds nothing but true and false."""
    is_item: bool = False
    stored: bool = False
    """It is a stored run's, whose categories all keep their place."""
    merge_case: bool = False
    fine: bool = False
    """A guided search chooses its coefficients, so its ranges are many and narrow."""
    rounded: bool = False
    """Any quantiles that it gets by default are cut at round values, as in a guided task."""
    zone: str | None = None
    """The time zone on whose clock its moments are read, if that is not UTC."""

    @property
    def is_optional(self) -> bool:
        """Only `"*"` reaches it, so it can be left out with a note."""
        return not (self.named or self.declared)

    def become(self, typed: Typed, column: str) -> None:
        """Take a column of `vals`."""
        self.sql = column
        self.kind = typed.kind
        self.sql_type = typed.sql_type
        self.order = typed.order

    def value_of(self, fetched: Value) -> Value:
        """What a value of its column stands for."""
        if not isinstance(fetched, int | float | Decimal):
            return fetched
        if self.kind == "time":
            return int(fetched) * MICROSECOND
        if self.sql_type == "FLOAT":
            return shortest_single(float(fetched))
        return fetched


def shortest_single(value: float) -> float:
    """The decimal that a 32-bit float stands for.

    >>> shortest_single(0.10000000149011612)
    0.1
    """
    return float(str(np.float32(value)))


def plain(name: str, key: str, column: str) -> Wanted:
    """A column as it is, with nothing declared."""
    return Wanted(name=name, key=key, spec=AttributeSpec(), columns=[column])


class Wants(NamedTuple):
    """What the names in a task stand for."""

    attributes: list[Wanted]
    """All that are to be made."""
    by_name: dict[str, Wanted]
    """Those that the task declares or names, by each spelling that it uses."""
    item_names: dict[str, str]
    """The names that can only be items, each with the key at which the task first uses it."""


def find_wanted(
    request: Request, columns: Sequence[str], usable: Sequence[str], items: str | None
) -> Wants:
    """Adds to the request's problems each name that stands for nothing.

    Only the `usable` columns are attributes in their own right. `items` is what the task calls all
    the items together, if the source has any.
    """
    task = request.task
    names = _Names(request, _declared(request, columns), usable, has_items=items is not None)
    names.read_literals()
    if items is not None:
        names.read_classes()
    attributes = names.attributes()
    item_names = {
        text: key for text, key in names.item_names.items() if _folded(text) != _folded(items or "")
    }
    asks_for_all_items = len(item_names) < len(names.item_names)
    if task.has_wildcard() or (asks_for_all_items and task.source.basket == "columns"):
        attributes = _in_order_of(columns, attributes + names.reached_by_wildcard())
    is_guided = task.is_guided and items is None
    for attribute in attributes:
        attribute.merge_case = task.source.merge_case
        attribute.rounded = is_guided and not attribute.spec.quantiles
        entry = attribute.name if attribute.named else EVERY
        attribute.fine = is_guided and task.chooses_coefficients_of(entry)
    for subject in filter(None, task.subjects().values()):
        if subject in names.by_name and not names.by_name[subject].declared:
            names.by_name[subject].periods = task.outline.periods(task)
    return Wants(attributes, names.by_name, item_names)


def _declared(request: Request, columns: Sequence[str]) -> dict[str, Wanted]:
    """The entries under `[attributes]`, without those whose column is not there."""
    column_for = column_finder(columns)
    declared = {}
    for name, spec in request.task.attributes.items():
        key = f"attributes.{name}"
        text = spec.column or name
        if spec.sql is not None:
            read = _columns_in(spec.sql, column_for)
        elif column := column_for(text):
            read = [column]
        else:
            if not request.failed(key):
                problem = f"the source has no column {text!r}. {suggest(text, columns)}"
                request.problems.append(Problem(key, problem))
            continue
        declared[name] = Wanted(
            name=name,
            key=key,
            spec=spec,
            columns=read,
            declared=True,
            stored=request.stored_texts is not None,
            verbatim=name in (request.stored_texts or ()),
        )
    return declared


def _columns_in(sql: str, column_for: Callable[[str], str | None]) -> list[str]:
    mentioned = filter(None, map(column_for, _identifiers(sql)))
    return list(dict.fromkeys(mentioned))


class _Names:
    """Sorts the names in a task's cedents into declared attributes, plain columns and items."""

    def __init__(
        self, request: Request, declared: dict[str, Wanted], usable: Sequence[str], has_items: bool
    ) -> None:
        self._request = request
        self._task = request.task
        self._usable = usable
        self._has_items = has_items
        self._column_for = column_finder(usable)
        self._declared = declared
        self._folded_declarations = {_folded(name) for name in self._task.attributes}
        self._plain_by_column: dict[str, Wanted] = {}
        self.by_name = dict(declared)
        self.item_names: dict[str, str] = {}

    def attributes(self) -> list[Wanted]:
        return [*self._declared.values(), *self._plain_by_column.values()]

    def read_literals(self) -> None:
        for key, literal in self._task.keyed_literals():
            self._read(literal.attribute, key, is_used=True)
            for left_out in literal.without:
                self._read(left_out, key, is_used=False)

    def _read(self, text: str, key: str, is_used: bool) -> None:
        if text in self.by_name:
            if is_used:
                self.by_name[text].named = True
            return
        if text in (EVERY, "") or self._request.failed(f"attributes.{text}"):
            return
        column = self._column_meant_by(text)
        if column:
            if is_used:
                attribute = self._plain_by_column.setdefault(column, plain(text, key, column))
                attribute.named = True
                self.by_name[text] = attribute
        elif self._has_items:
            self.item_names.setdefault(text, key)
        else:
            remedy = suggest(text, [*self._usable, *self._task.attributes])
            self._request.problems.append(
                Problem(key, f"no attribute or column {text!r}. {remedy}")
            )

    def _column_meant_by(self, text: str) -> str | None:
        """A loose spelling is not taken for a column if it could be meant for a declaration."""
        if text not in self._usable and _folded(text) in self._folded_declarations:
            return None
        return self._column_for(text)

    def read_classes(self) -> None:
        """A class may list items that no literal names."""
        for role in self._task.roles:
            cedent = self._task.cedent(role)
            for key, part in [(role, cedent), *cedent.keyed_parts(role)]:
                members = [text for one_class in part.classes for text in one_class]
                for text in members:
                    if text not in self.by_name and not self._column_for(text):
                        self.item_names.setdefault(text, f"{key}.classes")

    def reached_by_wildcard(self) -> list[Wanted]:
        # An attribute made from one column stands in for it; beside it, the column is a near-copy.
        stood_in_for = {one.columns[0] for one in self.attributes() if len(one.columns) == 1}
        taken = stood_in_for | self.by_name.keys() | self._left_out_by_every_wildcard()
        return [plain(column, EVERY, column) for column in self._usable if column not in taken]

    def _left_out_by_every_wildcard(self) -> set[str]:
        """These columns need not be read at all."""
        left_out = [
            set(filter(None, map(self._column_for, literal.without)))
            for _, literal in self._task.keyed_literals()
            if literal.attribute == EVERY
        ]
        return set.intersection(*left_out) if left_out else set()


def _in_order_of(columns: Sequence[str], attributes: list[Wanted]) -> list[Wanted]:
    """By the first column that each reads. Those that read none come last."""
    places = {column: place for place, column in enumerate(columns)}

    def place_of(attribute: Wanted) -> int:
        return places[attribute.columns[0]] if attribute.columns else len(places)

    return sorted(attributes, key=place_of)


def find_measured(
    request: Request, columns: Sequence[str], by_name: dict[str, Wanted]
) -> list[Wanted]:
    """The columns whose values are kept. A declared attribute gives its value before any cuts."""
    task = request.task
    column_for = column_finder(columns)
    measured: dict[str, Wanted] = {}
    expressions = {metric.name: metric.sql for metric in task.metrics()}
    for key, text in task.measured():
        if sql := expressions.get(text):
            read = _columns_in(sql, column_for)
            measured[text] = Wanted(name=text, key=key, spec=AttributeSpec(sql=sql), columns=read)
        elif text in task.attributes:
            if text in by_name:  # otherwise its declaration has a problem already
                measured[text] = replace(by_name[text], key=key)
        elif column := column_for(text):
            measured[text] = plain(text, key, column)
        else:
            remedy = suggest(text, [*columns, *task.attributes])
            request.problems.append(Problem(key, f"no attribute or column {text!r}. {remedy}"))
    return [replace(one, measured=True) for one in measured.values()]


def column_finder(columns: Collection[str]) -> Callable[[str], str | None]:
    """Finds a column by its exact name, or else in any letter case and spacing.

    >>> column_finder(["Birth year"])("birth  YEAR")
    'Birth year'
    """
    spellings = {_folded(column): column for column in columns}
    spellings.update((column, column) for column in columns)

    def column_for(text: str) -> str | None:
        return spellings.get(text) or spellings.get(_folded(text))

    return column_for


def declared_text(spec: SourceSpec, columns: Sequence[str]) -> set[str]:
    """The columns that `text` lists under `[source]`."""
    column_for = column_finder(columns)
    text_columns = set()
    for text in spec.text:
        column = column_for(text)
        if column is None:
            remedy = suggest(text, columns)
            raise refusal("source.text", f"the source has no column {text!r}. {remedy}")
        text_columns.add(column)
    return text_columns


def _folded(text: str) -> str:
    return " ".join(text.split()).casefold()


def _identifiers(sql: str) -> Iterator[str]:
    """The words of an expression that may name columns.

    >>> list(_identifiers(''' "net pay" / months || 'EUR' '''))
    ['net pay', 'months']
    """
    for quoted, in_backticks, bare in _WORD.findall(sql):
        if quoted:
            yield quoted.replace('""', '"')
        elif in_backticks:
            yield in_backticks
        elif bare:
            yield bare


def take_date_part(values: Values, typed: Typed, wanted: Wanted) -> Typed:
    """The part of `typed` that `wanted` declares. Raises a ValueError that gives the remedy."""
    dialect = values.dialect
    part = str(wanted.spec.date_part)
    sql = typed.sql
    if typed.sql_type == "INTERVAL":
        raise ValueError('a duration has no date_part. Give cuts, such as ["0:30", "2 days"].')
    if typed.sql_type == "TIMESTAMPTZ":
        raise ValueError(
            "sqlguha does not know on which clock this engine reads a moment with a time zone. "
            "Take the part with sql, in the engine's own words."
        )
    if typed.sql_type == "TIME":
        if part != "hour":
            raise ValueError(f"a time of day has no {part}. Use a date.")
        if typed.kind == "time":
            # Engines round a division in different ways, so this one leaves no remainder.
            hours = f"({sql} - {dialect.remainder(sql, HOUR)}) / {HOUR}"
            return Typed(dialect.widened(hours), "integer", "BIGINT")
        sql = dialect.cast(sql, "time")
    elif typed.kind not in ("date", "timestamp"):
        [known] = values.row(f"select count({sql}) from {values.vals}")
        if known:
            raise ValueError(wanted.doubt or "date_part needs dates. Convert with sql.")
        sql = dialect.cast("null", "date")
    elif typed.kind == "date" and part == "hour":
        return Typed(f"case when {sql} is not null then 0 end", "integer", "BIGINT")
    number = dialect.date_part(sql, part)
    if part not in ("month", "weekday"):
        return Typed(number, "integer", "BIGINT")
    names = enumerate(DATE_PARTS[part], 1)
    cases = " ".join(f"when {place} then {dialect.constant(name)}" for place, name in names)
    return Typed(f"case {number} {cases} end", "text", "VARCHAR")
