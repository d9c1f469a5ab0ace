"""All that the store knows of one rule: what `show` and the report tell their readers."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlguha.render import pictures, words
from sqlguha.store.listings import LISTINGS
from sqlguha.store.loading import StoredRun
from sqlguha.store.reader import Reader, records

CASES = {"secured": "worst case", "optimistic": "best case"}
"""What a stored table is, in the modes that fill blanks in."""


class Fourfold(NamedTuple):
    a: int
    b: int
    c: int
    d: int

    @property
    def group(self) -> int:
        return self.a + self.b

    @property
    def support(self) -> float | None:
        return _ratio(self.a, sum(self))

    @property
    def confidence(self) -> float | None:
        return _ratio(self.a, self.group)

    @property
    def base_rate(self) -> float | None:
        return _ratio(self.a + self.c, sum(self))

    @property
    def lift(self) -> float | None:
        return _ratio(self.a * sum(self), self.group * (self.a + self.c))


def _ratio(top: int, bottom: int) -> float | None:
    return top / bottom if bottom else None


@dataclass(frozen=True)
class Account:
    run: StoredRun
    unit: str
    """What a row is called."""
    cedents: words.Cedents
    row: dict[str, Any]
    """Its row in the procedure's view."""
    tables: list[Fourfold]
    """Its four-fold tables as they were observed, with no blank filled in."""
    filled_in: Fourfold | None
    """The stored table, if that is a worst or best case that differs from the observed one."""
    counts: Sequence[pictures.Count]

    @property
    def size(self) -> int:
        """The rows of the group that it is about, or of the two groups that it compares."""
        if self.tables:
            return sum(table.group for table in self.tables)
        return sum(self.row.get(name, 0) for name in ("n", "n1", "n2"))

    @property
    def confirmed(self) -> bool | None:
        """Whether it held on the holdout; None if there was none."""
        return self.row.get("confirmed")

    @property
    def attributes(self) -> list[str]:
        """Those of its literals, and then those of its histogram or table."""
        clauses = (clause for cedent in self.cedents.values() for clause in cedent)
        names = [literal.attribute.name for clause in clauses for literal in clause]
        return list(dict.fromkeys([*names, *self.run.subjects]))

    @property
    def picture(self) -> pictures.Picture:
        row = self.row
        procedure = self.run.procedure
        if procedure == "correl":
            return pictures.of_correlation(row["x"], row["y"], row["coefficient"])
        if self.filled_in:
            cases = {"observed": self.tables[0], CASES[self.run.missing]: self.filled_in}
            return pictures.of_fourfolds(cases, self.unit)
        if "first_set" in row:
            sides = [row["first_set"], row["second_set"]]
        elif procedure == "ac4ft":
            sides = ["before", "after"]
        elif procedure in ("cf", "uic"):
            sides = [f"these {self.unit}s", "all that they are compared with"]
        else:
            sides = [""]
        if self.tables:
            return pictures.of_fourfolds(dict(zip(sides, self.tables, strict=True)), self.unit)
        if len(self.run.subjects) == 1:
            return pictures.of_histograms(self.counts, sides)
        return pictures.of_tables(self.counts, sides)


def accounts_of(store: Reader, run: StoredRun, by: str | None = None) -> list[Account]:
    """Of the rules that were loaded with the run, in the order of `by`."""
    view = store.some(LISTINGS[run.procedure].view, run.run_id, run.keys)
    places = {f"r{key:016x}": place for place, key in enumerate(run.keys.tolist())}
    unit = unit_of(store, run)
    counts = _counts(store, run)
    observed = _observed(store, run)
    accounts = []
    for row in records(store.ordered(view, run.run_id, by)):
        rule_id = row["rule_id"]
        sides = [side for side in ("", "1", "2") if f"a{side}" in row]
        tables = [Fourfold(*(row[cell + side] for cell in "abcd")) for side in sides]
        filled_in = None
        if rule_id in observed and observed[rule_id] != tables[0]:
            filled_in = tables[0]
            tables = [observed[rule_id]]
        cedents = words.cedents_of(run.rules, places[rule_id])
        accounts.append(Account(run, unit, cedents, row, tables, filled_in, counts[rule_id]))
    return accounts


def unit_of(store: Reader, run: StoredRun) -> str:
    """A source of lists needs no `basket` key, but only items are stored with no definition."""
    if run.task.get("source", {}).get("basket"):
        return "basket"
    if run.folder is None:  # the first format has no definitions at all
        return "row"
    of_run = f"where run_id = {run.run_id}"
    items = store.session.rows(
        f"select attribute_no from guha_categories {of_run}"
        f" except select attribute_no from guha_definitions {of_run} limit 1"
    )
    return "basket" if items else "row"


def _counts(store: Reader, run: StoredRun) -> dict[str, list[pictures.Count]]:
    found: dict[str, list[pictures.Count]] = defaultdict(list)
    if not run.subjects:
        return found
    cells = store.some("rule_counts", run.run_id, run.keys).order("side, position, column_position")
    columns = "rule_id, side, category, column_category, row_count"
    for rule_id, side, category, column, rows in cells.project(columns).fetchall():
        found[rule_id].append((side, category, column, rows))
    return found


def _observed(store: Reader, run: StoredRun) -> dict[str, Fourfold]:
    """Each rule's table on the rows that decide it, where the stored one may be filled in."""
    if run.missing not in CASES or LISTINGS[run.procedure].view != "rules":
        return {}
    cells = store.some("rule_cells", run.run_id, run.keys)
    found = cells.project("rule_id, f111, f101, f011, f001").fetchall()
    return {rule_id: Fourfold(*table) for rule_id, *table in found}
