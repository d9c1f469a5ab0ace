"""The keys that every task has, as typed classes that mirror the task file.

Each procedure adds sections of its own. `sqlguha.Task` is the class that has them all.
"""

import json
import sys
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from decimal import Decimal
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from sqlguha.errors import listing, suggest
from sqlguha.logic.coefficients import CoefficientType
from sqlguha.logic.scales import Value, label
from sqlguha.quantifiers.corrections import Correction
from sqlguha.quantifiers.judge import Missing
from sqlguha.task.defaults import DEFAULT_PROCEDURE
from sqlguha.task.values import (
    Basket,
    Bytes,
    Cell,
    Groups,
    Labels,
    OneOrMore,
    Range,
    Setting,
    formulas,
    mode_name,
    spelt,
)

if TYPE_CHECKING:
    from sqlguha.task.outline import MetricColumn, Outline

DatePart = Literal["year", "quarter", "month", "day", "weekday", "hour"]
Counting = Literal["auto", "batches", "cubes"]
EVERY = "*"
DEFINING_THE_DATA = ("source", "attributes")
"""The keys that say which rows there are, and which categories.

Tasks share a table of codes only if these agree, and a stored run's data is read again by them.
"""
_LAST_KEYS = ("quantifiers", "holdout", "top", "limits")
"""In a written task they follow the procedure's own sections."""


class Spec(BaseModel):
    """A table of a task file."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, hide_input_in_errors=True, defer_build=True
    )

    def given(self, *keys: str) -> list[str]:
        """Those of the keys that the user set."""
        values = {key: getattr(self, key) for key in keys if key in self.model_fields_set}
        return [key for key, value in values.items() if value is not None and value is not False]

    def _at_most_one(self, *keys: str) -> None:
        given = self.given(*keys)
        if len(given) > 1:
            raise ValueError(f"has {' and '.join(given)}, which exclude each other. Keep one.")

    def _needs(self, key: str, *others: str) -> None:
        if self.given(key) and not self.given(*others):
            raise ValueError(f"{key} goes with {' or '.join(others)}. Add that, or remove {key}.")


Section = TypeVar("Section", bound=Spec)


def _no_repeats(key: str, values: Iterable[Value]) -> None:
    repeated = [text for text, times in Counter(map(label, values)).items() if times > 1]
    if repeated:
        raise ValueError(f"{key} has {listing(repeated)} more than once. List each just once.")


class SourceSpec(Spec):
    """Where the rows come from."""

    path: Annotated[OneOrMore, Field(min_length=1)] | None = None
    url: str | None = Field(default=None, repr=False)
    table: str | None = None
    query: str | None = None
    sheet: str | None = None
    basket: Basket = None
    missing_values: Labels = []
    merge_case: bool = False
    count_in: Literal["auto", "source", "local"] = "auto"
    columns: Annotated[list[str], Field(min_length=1)] | None = None
    delimiter: Annotated[str, Field(min_length=1, max_length=1)] | None = None
    encoding: str | None = None
    skip: Annotated[int, Field(ge=0)] | None = None
    decimal: Literal[".", ","] | None = None
    date_format: str | None = None
    text: Labels = []

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str | None) -> str | None:
        try:
            if encoding is not None:
                "".encode(encoding)
            return encoding
        except LookupError:
            raise ValueError(f'got {encoding!r}. Give a name such as "cp1250".') from None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        self._at_most_one("path", "url")
        self._at_most_one("table", "query")
        if self.basket and self.count_in == "source":
            raise ValueError("has baskets, which are always counted locally. Remove count_in.")
        _no_repeats("columns", (name.casefold() for name in self.columns or ()))
        return self


class AttributeSpec(Spec):
    """How a column or an expression becomes categories."""

    column: str | None = None
    sql: str | None = None
    date_part: DatePart | None = None
    cuts: Annotated[list[Cell], Field(min_length=1, max_length=1000)] | None = None
    quantiles: Annotated[int, Field(ge=2, le=1000)] | None = None
    bins: Annotated[int, Field(ge=2, le=1000)] | None = None
    groups: Annotated[Groups, Field(min_length=1)] | None = None
    order: Annotated[list[Cell], Field(min_length=1)] | None = None
    each_value: bool = False
    closed: Literal["left", "right"] = "left"
    labels: Labels | None = None
    other: str | None = None
    unknown: Annotated[str, Field(min_length=1)] | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        self._at_most_one("column", "sql")
        self._at_most_one("cuts", "quantiles", "bins", "groups", "order", "each_value")
        self._needs("closed", "cuts", "quantiles", "bins")
        self._needs("labels", "cuts", "quantiles", "bins")
        self._needs("other", "groups", "order")
        _no_repeats("labels", self.labels or ())
        _no_repeats("order", self.order or ())
        _no_repeats("groups", (value for group in (self.groups or {}).values() for value in group))
        ranges = len(self.cuts) + 1 if self.cuts else self.quantiles or self.bins
        if self.labels is not None and len(self.labels) != ranges:
            raise ValueError(f"makes {ranges} ranges but has {len(self.labels)} labels. Name each.")
        return self


class LiteralSpec(Spec):
    """The literals that one attribute gives."""

    attribute: str
    coefficient: Literal[CoefficientType, "best"] = "subset"
    size: Range = (1, 1)
    categories: Annotated[Labels, Field(min_length=1)] | None = None
    sign: Literal["positive", "negative", "both"] = "positive"
    role: Literal["basic", "remaining"] = "basic"
    required: bool = False
    without: Labels = []
    to: Annotated[Labels, Field(min_length=1)] | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        self._at_most_one("categories", "coefficient")
        self._at_most_one("categories", "size")
        _no_repeats("categories", self.categories or ())
        if self.size[0] < 1:
            raise ValueError("size starts at 0, but a coefficient is never empty. Start it at 1.")
        if self.attribute == EVERY and self.given("categories", "required", "to"):
            raise ValueError('"*" takes no categories, to or required. Name the attribute.')
        if self.is_best and (unfit := self.given("size", "sign")):
            raise ValueError(f'coefficient = "best" chooses its own {unfit[0]}. Remove {unfit[0]}.')
        return self

    @property
    def is_best(self) -> bool:
        """Whether a guided search chooses its coefficient in each rule."""
        return self.coefficient == "best"


def _as_literal(given: object) -> object:
    """A name stands for its attribute's literals."""
    if isinstance(given, str) or type(given) is int:
        return {"attribute": str(given)}
    return given


_LiteralOrName = Annotated[LiteralSpec, BeforeValidator(_as_literal)]


class PartSpec(Spec):
    """A partial cedent."""

    literals: list[_LiteralOrName] = []
    length: Range | None = None
    connective: Literal["and", "or"] = "and"
    classes: list[list[str]] = []


class CedentSpec(PartSpec):
    """A cedent: either one list of literals, or a conjunction of `parts`."""

    parts: list[PartSpec] = []

    @model_validator(mode="before")
    @classmethod
    def _from_list(cls, given: object) -> object:
        """A list stands for its literals."""
        return {"literals": given} if isinstance(given, list | tuple) else given

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.parts and (self.literals or self.connective == "or"):
            raise ValueError(
                "has parts, which are joined by and. Move its literals and connective into a part."
            )
        return self

    def keyed_parts(self, role: str) -> list[tuple[str, PartSpec]]:
        """Each part, after its key in the task."""
        if not self.parts:
            return [(role, self)]
        return [(f"{role}.parts[{place}]", part) for place, part in enumerate(self.parts)]


class HoldoutSpec(Spec):
    """Rows that the search never sees, and on which its rules are confirmed."""

    share: Annotated[float, Field(gt=0, lt=1)] = 0.5
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0


class TopSpec(Spec):
    """Keep only the best of the true rules."""

    k: Annotated[int, Field(ge=1, le=10_000_000)] = 100
    by: str | None = None
    diverse: bool = False


class Limits(Spec):
    """Where a run stops, keeping what it has found."""

    rules: Annotated[int, Field(ge=1)] = 10_000_000
    seconds: Annotated[float, Field(gt=0)] | None = 86_400
    memory: Bytes | None = None
    threads: Annotated[int, Field(ge=1)] | None = None


class Task(Spec):
    """A mining task. `Task(**tomllib.load(file))` reads a task file."""

    outlines: ClassVar["Mapping[str, Outline]"] = {}
    """Of the registered procedures, by their names."""

    procedure: str = DEFAULT_PROCEDURE
    missing: Annotated[Missing, BeforeValidator(mode_name)] = "known"
    keep: Literal["all", "prime", "productive", "significant"] = "all"
    correction: Correction = "none"
    drop_idle_categories: bool = False
    counting: Counting = "auto"
    source: SourceSpec = Field(default_factory=SourceSpec)
    attributes: dict[str, AttributeSpec] = {}
    antecedent: CedentSpec = Field(default_factory=CedentSpec)
    succedent: CedentSpec = Field(default_factory=CedentSpec)
    condition: CedentSpec = Field(default_factory=CedentSpec)
    quantifiers: Annotated[dict[str, Setting], BeforeValidator(formulas)] = {}
    holdout: HoldoutSpec | None = None
    top: TopSpec | None = None
    limits: Limits = Field(default_factory=Limits)

    @field_validator("procedure", mode="before")
    @classmethod
    def _registered(cls, name: object) -> object:
        if not isinstance(name, str) or name not in cls.outlines:
            raise ValueError(f"got {spelt(name)}. {suggest(str(name), cls.outlines)}")
        return name

    @property
    def outline(self) -> "Outline":
        return self.outlines[self.procedure]

    @property
    def is_corrected(self) -> bool:
        return self.correction != "none"

    @property
    def roles(self) -> tuple[str, ...]:
        """The keys of its cedents."""
        return self.outline.cedent_keys_of(self)

    def section(self, key: str, kind: type[Section]) -> Section:
        """One that a procedure has added to the common keys."""
        section = getattr(self, key)
        assert isinstance(section, kind)
        return section

    def cedent(self, key: str) -> CedentSpec:
        return self.section(key, CedentSpec)

    def subjects(self) -> dict[str, str | None]:
        """The keys that name the attributes of its histogram or table, with those names."""
        return self.outline.subjects(self)

    def measured(self) -> list[tuple[str, str]]:
        """The columns whose values it needs, and not their categories; each after its key."""
        return self.outline.measured(self)

    def metrics(self) -> "list[MetricColumn]":
        """Those of them that it sums."""
        return self.outline.metrics(self)

    def keyed_literals(self) -> Iterator[tuple[str, LiteralSpec]]:
        """All that name an attribute, each after its key."""
        for role in self.roles:
            for key, part in self.cedent(role).keyed_parts(role):
                for place, literal in enumerate(part.literals):
                    yield f"{key}.literals[{place}]", literal
        for key, name in self.subjects().items():
            yield key, LiteralSpec(attribute=name or "")

    def has_wildcard(self) -> bool:
        """Whether some literal is `*`, which stands for every attribute."""
        return any(literal.attribute == EVERY for _, literal in self.keyed_literals())

    @property
    def is_guided(self) -> bool:
        """Whether only promising candidates are tried, and not all."""
        return any(literal.is_best for _, literal in self.keyed_literals())

    def chooses_coefficients_of(self, name: str) -> bool:
        """Whether an attribute, or `*`, has `coefficient = "best"`."""
        return any(one.is_best and one.attribute == name for _, one in self.keyed_literals())

    def least_item_count(self, rows: int, wildcards: Collection[str], blanks: bool) -> int:
        """How many of the baskets an item must be in, for a wildcard to make a true rule of it.

        `blanks` says whether any attribute of the baskets has unknown values.
        """
        names = [literal.attribute.casefold() for _, literal in self.keyed_literals()]
        if not any(name in wildcards for name in names):
            return sys.maxsize
        for role in self.roles:
            for _, part in self.cedent(role).keyed_parts(role):
                wild = [one for one in part.literals if one.attribute.casefold() in wildcards]
                is_negated = any(literal.sign != "positive" for literal in wild)
                if is_negated or (wild and part.connective == "or"):
                    return 0
        return self.outline.least_rows(self, rows, blanks)

    def to_json(self) -> str:
        """The keys that were set, in the task file's shape."""
        keys = self.model_dump(exclude_unset=True)
        for key in _LAST_KEYS:
            if key in keys:
                keys[key] = keys.pop(key)
        return json.dumps(keys, default=_as_json, ensure_ascii=False)


def _as_json(value: object) -> int | float | str:
    if not isinstance(value, Decimal):
        return str(value)
    return int(value) if value == int(value) else float(value)
