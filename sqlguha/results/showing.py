"""One rule in full: in words, with its table, its literals' parts in it, and its rows."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from sqlguha.errors import SqlguhaError
from sqlguha.render import phrases, pictures, words
from sqlguha.render.account import CASES, Account, Fourfold
from sqlguha.render.files import File
from sqlguha.render.formats import printable, shown, table_lines
from sqlguha.render.words import Cedents
from sqlguha.results import sentences
from sqlguha.results.predicates import Predicates
from sqlguha.results.queries import figures_of, sides
from sqlguha.results.reopening import reopened
from sqlguha.store.loading import StoredRun

_OBSERVED = ("support", "confidence", "lift")
_THOUSAND = 999.5
"""From here on, three digits would need an exponent."""


class Rows(NamedTuple):
    columns: list[str]
    rows: list[tuple[object, ...]]


@dataclass(frozen=True)
class Shown:
    rule_id: str
    words: str
    chance: str
    """How far chance is ruled out."""
    figures: dict[str, Any]
    """Its row in the procedure's view: under `secured` or `optimistic`, a worst or best case."""
    picture: pictures.Picture
    intervals: list[tuple[float, float]]
    """For each four-fold table, the 95% confidence interval of its observed confidence."""
    _account: Account = field(repr=False, compare=False)
    contributions: Rows | None = None
    examples: Rows | None = None
    counterexamples: Rows | None = None
    notes: list[str] = field(default_factory=list)

    def plot(self, file: File) -> None:
        """Draw it to a PNG, SVG or PDF file."""
        pictures.save(self.picture, self.figures["rule"], [self.words, self.chance], file)

    def _repr_svg_(self) -> str:
        return pictures.svg(self.picture, self.figures["rule"], [self.words, self.chance])

    def __str__(self) -> str:
        lines = [printable(f"{self.rule_id}: {self.figures['rule']}"), ""]
        lines += [printable(self.words), self.chance, ""]
        lines += table_lines(*self.picture.table())
        lines += self._interval_lines()
        lines += _measure_lines(self._account)
        parts = self.contributions, self.examples, self.counterexamples
        for heading, part in zip(_headings(self._account), parts, strict=True):
            if part:
                lines += ["", printable(heading)]
                lines += table_lines(*part) if part.rows else ["None."]
        lines += [f"- {printable(note)}" for note in self.notes]
        return "\n".join(lines)

    def _interval_lines(self) -> Iterator[str]:
        for number, (low, high) in enumerate(self.intervals, 1):
            name = "95% confidence interval"
            if len(self.intervals) > 1:
                name += f" of table {number}"
            if self._account.filled_in:
                name += " of the observed share"
            yield f"{name}: {words.percent(low)} to {words.percent(high)}."


def _rounded(value: float, name: str) -> str:
    if not value:
        return shown(value, name)
    if _THOUSAND <= abs(value) < math.inf:
        return f"{value:,.0f}"
    return f"{value:.3g}"


def _measure_lines(rule: Account) -> list[str]:
    def listed(size: int, figures: Mapping[str, object]) -> str:
        measures = [f"rows {size:,}"]
        for name, value in figures.items():
            if isinstance(value, float):
                measures.append(f"{name} {_rounded(value, name)}")
        return ", ".join(measures)

    if not rule.filled_in:
        return [listed(rule.size, rule.row)]
    observed = {name: getattr(rule.tables[0], name) for name in _OBSERVED}
    case = CASES[rule.run.missing].capitalize()
    return [
        f"Observed: {listed(rule.size, observed)}",
        f"{case}, as stored: {listed(rule.filled_in.group, rule.row)}",
    ]


def _headings(rule: Account) -> tuple[str, str, str]:
    """Of the contributions, the examples and the counterexamples."""
    rows = f"{rule.run.unit}s"
    counted = f"the source's {rows}"
    if limits := phrases.blanks_left_out(rule):
        counted += f" where {' and where '.join(limits)}"
    if rule.run.holdout_rows:
        counted += ", holdout included"
    if len(rule.tables) > 1:
        return (
            f"What each literal contributes to table 1, on {counted}:",
            f"{rows.capitalize()} that bear table 1 out:",
            "Counterexamples to table 1:",
        )
    if rule.tables:
        examples = f"{rows.capitalize()} that bear it out:"
    elif "first_set" in rule.cedents:
        examples = f"Some {rows} of its first set:"
    else:
        examples = f"Some of its {rows}:"
    return f"What each literal contributes, on {counted}:", examples, "Counterexamples:"


def stored_parts(run: StoredRun, rule: Account) -> Shown:
    return Shown(
        rule_id=rule.row["rule_id"],
        words=sentences.sentence(run.procedure, rule),
        chance=sentences.chance(rule),
        figures=rule.row,
        picture=run.procedure.picture(rule),
        intervals=[words.wilson(table.a, table.group) for table in rule.tables],
        _account=rule,
    )


def with_rows(run: StoredRun, rule: Account, source: object, count: int) -> Shown:
    """With what needs the source. If the run's own is out of reach, a note says so."""
    stored = stored_parts(run, rule)
    try:
        with reopened(run, run.names_in(), source) as (engine, opened, request):
            predicates = Predicates.of(run, engine, opened, request, rows=True)
            holds, fails = _group(predicates, rule.cedents)
            if figures := figures_of(predicates, rule.cedents):
                return replace(
                    stored,
                    examples=_rows(predicates, f"{figures.where} and {holds}", count),
                    contributions=_contributions_to_figures(predicates, rule.cedents),
                )
            examples = _rows(predicates, holds, count)
            if not rule.tables:
                return replace(stored, examples=examples)
            return replace(
                stored,
                examples=examples,
                counterexamples=_rows(predicates, fails, count),
                contributions=_contributions(predicates, rule.cedents),
            )
    except SqlguhaError as error:
        if source is not None:
            raise
        cause = " ".join(str(error).split())
        note = f"To see its {rule.run.unit}s, give the source with --source. {cause}"
        return replace(stored, notes=[note])


def _group(predicates: Predicates, cedents: Cedents) -> tuple[str, str]:
    """SQL for the rows of the cells a and b of a rule's first table."""
    table = sides(predicates, cedents)[0]
    about = f"{table.condition} and {table.antecedent}"
    return f"{about} and {table.succedent}", f"{about} and not ({table.succedent})"


def _rows(predicates: Predicates, condition: str, count: int) -> Rows:
    listed = predicates.listed
    columns = ", ".join(one.sql for one in listed)
    query = f"select {columns} from {predicates.relation()} where {condition}"
    return Rows([one.name for one in listed], predicates.values.first_rows(query, count))


def _without_each(cedents: Cedents, roles: tuple[str, ...]) -> Iterator[tuple[str, Cedents]]:
    """The rule as it is, and then without each literal of some roles; each after what it lacks."""
    yield "(nothing)", cedents
    for role, clauses in cedents.items():
        if role not in roles:
            continue
        for literal in (literal for clause in clauses for literal in clause):
            shortened = [[one for one in clause if one is not literal] for clause in clauses]
            left = [clause for clause in shortened if clause]
            yield words.of_literal(literal), {**cedents, role: left}


def _contributions(predicates: Predicates, cedents: Cedents) -> Rows:
    variants = dict(_without_each(cedents, predicates.run.procedure.group_roles))
    aggregates = [
        f"count(case when {test} then 1 end)"
        for variant in variants.values()
        for test in _group(predicates, variant)
    ]
    counts = predicates.values.row(f"select {', '.join(aggregates)} from {predicates.relation()}")
    tables = [Fourfold(a, b, 0, 0) for a, b in zip(counts[::2], counts[1::2], strict=True)]
    whole = tables[0].confidence
    rows: list[tuple[object, ...]] = []
    for place, (lacking, table) in enumerate(zip(variants, tables, strict=True)):
        gain = None
        if place > 0 and whole is not None and table.confidence is not None:
            gain = whole - table.confidence
        rows.append((lacking, table.group, table.confidence, gain))
    return Rows(["without", "rows", "confidence", "it adds"], rows)


def _contributions_to_figures(predicates: Predicates, cedents: Cedents) -> Rows:
    procedure = predicates.run.procedure
    rows: list[tuple[object, ...]] = []
    whole = None
    for lacking, variant in _without_each(cedents, procedure.group_roles):
        figures = figures_of(predicates, variant)
        assert figures
        values = predicates.values.row(figures.query(predicates.relation()))
        by_name = dict(zip(figures.figures, values, strict=True))
        listed = [by_name[name] for name in procedure.contributed]
        gain = None
        if not rows:
            whole = listed[-1]
        elif whole is not None and listed[-1] is not None:
            gain = whole - listed[-1]
        rows.append((lacking, *listed, gain))
    return Rows(["without", *procedure.contributed, "it adds"], rows)
