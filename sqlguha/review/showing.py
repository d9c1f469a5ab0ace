"""One rule in full: in words, with its table, its literals' parts in it, and its rows."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from os import PathLike
from typing import Any, NamedTuple

from sqlguha.arrays import Array
from sqlguha.counting.coverage import SUBJECT
from sqlguha.errors import SqlguhaError
from sqlguha.report import pictures
from sqlguha.report.formats import printable, table_lines
from sqlguha.review import words
from sqlguha.review.predicates import Predicates
from sqlguha.review.queries import Cedents, counting_query, sides
from sqlguha.review.reopening import reopened
from sqlguha.store.loading import StoredRun


class Rows(NamedTuple):
    columns: list[str]
    rows: list[tuple[Any, ...]]


@dataclass(frozen=True)
class Shown:
    rule_id: str
    words: str
    figures: dict[str, Any]
    """Its row in the procedure's view."""
    picture: pictures.Picture
    intervals: list[tuple[float, float]]
    """For each four-fold table, the 95% confidence interval of its confidence."""
    contributions: Rows | None = None
    examples: Rows | None = None
    counterexamples: Rows | None = None
    notes: list[str] = field(default_factory=list)

    def plot(self, file: str | PathLike[str]) -> None:
        """Draw it to a PNG, SVG or PDF file."""
        pictures.save(self.picture, self.figures["rule"], file)

    def _repr_svg_(self) -> str:
        return pictures.svg(self.picture, self.figures["rule"])

    def __str__(self) -> str:
        lines = [printable(f"{self.rule_id}: {self.figures['rule']}"), "", printable(self.words)]
        lines += ["", *table_lines(*self.picture.table())]
        lines += [
            f"95% confidence interval{f' of table {n}' * (len(self.intervals) > 1)}: "
            f"{words.percent(low)} to {words.percent(high)}."
            for n, (low, high) in enumerate(self.intervals, 1)
        ]
        measures = (f"{n} {x:.3g}" for n, x in self.figures.items() if isinstance(x, float))
        lines.append(", ".join(measures))
        for heading, part in (
            (
                "What each literal contributes, on the rows that decide the rule:",
                self.contributions,
            ),
            ("Rows that bear it out:", self.examples),
            ("Counterexamples:", self.counterexamples),
        ):
            if part:
                lines += ["", heading, *(table_lines(*part) if part.rows else ["None."])]
        return "\n".join([*lines, *(f"- {printable(note)}" for note in self.notes)])


def stored_parts(run: StoredRun, row: dict[str, Any], counts: list[tuple[Any, ...]]) -> Shown:
    cedents = words.cedents_of(run.rules, 0)
    tables = [side for side in ("", "1", "2") if f"b{side}" in row]
    intervals = [words.wilson(row[f"a{s}"], row[f"a{s}"] + row[f"b{s}"]) for s in tables]
    text = words.sentence(run.procedure, cedents, row)
    return Shown(row["rule_id"], text, row, pictures.of_rule(run.procedure, row, counts), intervals)


def with_rows(shown: Shown, run: StoredRun, source: Any, count: int) -> Shown:
    """What needs the source. If the run's own is out of reach, a note says so."""
    cedents = words.cedents_of(run.rules, 0)
    try:
        with reopened(run, run.names_in(), source) as (engine, opened, request):
            opened.prefer_pushing()
            predicates = Predicates.of(run, engine, opened, request, rows=True)
            table = sides(predicates, cedents)[0]
            about = f"{table['condition']} and {table['antecedent']}"
            shown = replace(
                shown, examples=_rows(predicates, f"{about} and {table['succedent']}", count)
            )
            if "succedent" not in cedents:
                return shown
            return replace(
                shown,
                counterexamples=_rows(predicates, f"{about} and not ({table['succedent']})", count),
                contributions=_contributions(predicates, cedents),
            )
    except SqlguhaError as error:
        if source is not None:
            raise
        cause = " ".join(str(error).split())
        return replace(shown, notes=[f"To see its rows, give the source with --source. {cause}"])


def query_of(run: StoredRun, source: Any, stored: tuple[Array, Array] | None) -> str:
    with reopened(run, run.names_in(), source) as (engine, opened, request):
        opened.prefer_pushing()
        predicates = Predicates.of(run, engine, opened, request, rows=False)
        remark, dialect, vals = opened.recipe()
        own = replace(predicates, dialect=dialect, vals="vals")
        legend = [f"{e.wanted.sql} is {name}" for name, e in own.encodings.items()]
        legend += [f"{flag} is {name}" for name, (flag, _) in own.items.items()]
        comments = "".join(f"-- {printable(line)}\n" for line in (*remark, "; ".join(legend)))
        query = counting_query(own, words.cedents_of(run.rules, 0), stored)
        return f"{comments}with vals as (\n{vals}\n)\n{query}"


def _rows(predicates: Predicates, condition: str, count: int) -> Rows:
    form = predicates.form
    shown = [*(form.keys[:-1] or form.keys if form else ()), *predicates.shown]
    columns = ", ".join(one.sql for one in shown)
    query = f"select {columns} from {predicates.relation()} where {condition} limit {int(count)}"
    return Rows([one.name for one in shown], predicates.values.rows(query))


def _without_each(cedents: Cedents) -> Iterator[tuple[str, Cedents]]:
    yield "(nothing)", cedents
    for role, clauses in cedents.items():
        for clause in clauses if role in SUBJECT else ():
            for literal in clause:
                rest = ([x for x in own if x is not literal] for own in clauses)
                yield words.of_literal(literal), {**cedents, role: list(filter(None, rest))}


def _contributions(predicates: Predicates, cedents: Cedents) -> Rows:
    variants: Mapping[str, Cedents] = dict(_without_each(cedents))
    counts = []
    for table in (sides(predicates, own)[0] for own in variants.values()):
        about, outcome = f"{table['condition']} and {table['antecedent']}", table["succedent"]
        counts += [
            f"count(case when {about} and {s} then 1 end)" for s in (outcome, f"not ({outcome})")
        ]
    found = predicates.values.row(f"select {', '.join(counts)} from {predicates.relation()}")
    shares = [a / (a + b) if a + b else None for a, b in zip(found[::2], found[1::2], strict=True)]
    whole, rows = shares[0], []
    for n, (name, share) in enumerate(zip(variants, shares, strict=True)):
        gain = whole - share if n and whole is not None and share is not None else None
        rows.append((name, found[2 * n] + found[2 * n + 1], share, gain))
    return Rows(["without", "rows", "confidence", "it adds"], rows)
