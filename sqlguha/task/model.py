"""The task, as typed classes that mirror the task file."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from sqlguha.errors import listing
from sqlguha.logic.coefficients import CoefficientType
from sqlguha.logic.scales import label
from sqlguha.quantifiers.corrections import Correction
from sqlguha.quantifiers.correlational import Direction
from sqlguha.quantifiers.judge import Missing
from sqlguha.task.kinds import KINDS, Kind, ProcedureName
from sqlguha.task.values import (
    Basket,
    Bytes,
    Cell,
    Groups,
    Labels,
    OneOrMore,
    Range,
    Setting,
    Weights,
    formulas,
    mode_name,
)

DatePart = Literal["year", "quarter", "month", "day", "weekday", "hour"]
Counting = Literal["auto", "batches", "cubes"]
EVERY = "*"


class Spec(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    def given(self, *keys: str) -> list[str]:
        """Those of the keys that the user set."""
        values = {key: getattr(self, key) for key in keys if key in self.model_fields_set}
        return [key for key, value in values.items() if value is not None and value is not False]

    def _at_most_one(self, *keys: str) -> None:
        if len(given := self.given(*keys)) > 1:
            raise ValueError(f"has {' and '.join(given)}, which exclude each other. Keep one.")

    def _needs(self, key: str, *others: str) -> None:
        if self.given(key) and not self.given(*others):
            raise ValueError(f"{key} goes with {' or '.join(others)}. Add that, or remove {key}.")


def _no_repeats(key: str, values: Iterable[Any]) -> None:
    if repeated := [text for text, n in Counter(map(label, values)).items() if n > 1]:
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
    coefficient: CoefficientType = "subset"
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
        return self


_LiteralOrName = Annotated[
    LiteralSpec,
    BeforeValidator(lambda x: {"attribute": str(x)} if isinstance(x, str) or type(x) is int else x),
]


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
        parts = [(f"{role}.parts[{place}]", part) for place, part in enumerate(self.parts)]
        return parts or [(role, self)]


class SecondSetSpec(CedentSpec):
    """A cedent, or with `rest` all the rows outside the first set."""

    rest: bool = False

    @model_validator(mode="after")
    def _alone(self) -> Self:
        for key in "literals", "parts", "length":
            self._at_most_one("rest", key)
        return self


class HistogramSpec(Spec):
    """The attribute whose categories CF, UIC and SDCF count."""

    attribute: str | None = None
    step: Annotated[int, Field(ge=1)] = 1
    weights: Weights | None = None

    @field_validator("weights")
    @classmethod
    def _some_weight(cls, weights: dict[str, Decimal] | None) -> dict[str, Decimal] | None:
        if (
            weights is not None
            and not 0 <= min(weights.values(), default=0) <= max(weights.values(), default=0) > 0
        ):
            raise ValueError("needs a weight above 0, and none below it.")
        return weights


class TableSpec(Spec):
    """The two attributes that KL and SDKL cross."""

    rows: str | None = None
    columns: str | None = None


class CorrelationSpec(Spec):
    """The columns that CORREL compares: each of `x` with each of `y`."""

    x: OneOrMore = []
    y: OneOrMore = []
    direction: Direction = "positive"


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

    procedure: ProcedureName = "4ft"
    missing: Annotated[Missing, BeforeValidator(mode_name)] = "known"
    keep: Literal["all", "prime"] = "all"
    correction: Correction = "none"
    drop_idle_categories: bool = False
    counting: Counting = "auto"
    source: SourceSpec = SourceSpec()
    attributes: dict[str, AttributeSpec] = {}
    antecedent: CedentSpec = CedentSpec()
    succedent: CedentSpec = CedentSpec()
    condition: CedentSpec = CedentSpec()
    first_set: CedentSpec = CedentSpec()
    second_set: SecondSetSpec = SecondSetSpec()
    flexible_antecedent: CedentSpec = CedentSpec()
    flexible_succedent: CedentSpec = CedentSpec()
    histogram: HistogramSpec = HistogramSpec()
    table: TableSpec = TableSpec()
    correlation: CorrelationSpec = CorrelationSpec()
    quantifiers: Annotated[dict[str, Setting], BeforeValidator(formulas)] = {}
    holdout: HoldoutSpec | None = None
    top: TopSpec | None = None
    limits: Limits = Limits()

    @property
    def is_corrected(self) -> bool:
        return self.correction != "none"

    @property
    def roles(self) -> tuple[str, ...]:
        """The keys of its cedents."""
        return tuple(r for r in self.kind.cedents if r != "second_set" or not self.second_set.rest)

    @property
    def kind(self) -> Kind:
        return KINDS[self.procedure]

    def subjects(self) -> dict[str, str | None]:
        """The keys that name the attributes of its histogram or table, with those names."""
        if self.kind.table == "histogram":
            return {"histogram.attribute": self.histogram.attribute}
        names = {"table.rows": self.table.rows, "table.columns": self.table.columns}
        return names if self.kind.table == "table" else {}

    def measured(self) -> list[tuple[str, str]]:
        """The columns whose values it needs, and not their categories; each after its key."""
        sides = "xy" if self.procedure == "correl" else ""
        return [(f"correlation.{s}", name) for s in sides for name in getattr(self.correlation, s)]

    def least_item_count(self, rows: int, wildcards: set[str], blanks: bool) -> int:
        from sqlguha.task.fitting import least_count

        return least_count(self, rows, wildcards, blanks)

    def cedent(self, role: str) -> CedentSpec:
        cedent: CedentSpec = getattr(self, role)
        return cedent

    def keyed_literals(self) -> Iterator[tuple[str, LiteralSpec]]:
        for role in self.roles:
            for key, part in self.cedent(role).keyed_parts(role):
                for place, literal in enumerate(part.literals):
                    yield f"{key}.literals[{place}]", literal
        for key, name in self.subjects().items():
            yield key, LiteralSpec(attribute=name or "")

    def to_json(self) -> str:
        """The keys that were set, in the task file's shape."""

        def plain(value: Any) -> Any:
            if isinstance(value, Decimal):
                return int(value) if value == int(value) else float(value)
            return str(value)

        return json.dumps(self.model_dump(exclude_unset=True), default=plain, ensure_ascii=False)
