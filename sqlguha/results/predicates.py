"""A stored rule's literals as SQL conditions on its source. NULL stands for unknown.

Each attribute's categorisation spells its own test. For `Age(30–49) ∧ milk` these may be
`(v0 >= 30 and v0 < 50) and (i0 = 1)`, over a relation that has the columns `v0` and `i0`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlguha.attributes.baskets import item_list_sql
from sqlguha.attributes.categorisation import Categorisation, Slotted, Unusable
from sqlguha.attributes.choosing import categorise, extents
from sqlguha.attributes.forms import Form
from sqlguha.attributes.items import ColumnItem, Item, ItemCell, ValueItem
from sqlguha.attributes.needs import Needs, needs_of, read_values
from sqlguha.engines.dialect import Dialect, Values
from sqlguha.engines.local import Engine
from sqlguha.errors import Problem
from sqlguha.logic.literals import Literal
from sqlguha.sources.base import Source
from sqlguha.sources.values import Wanted, plain
from sqlguha.store.loading import StoredRun
from sqlguha.task.request import Request

_MOST_SHOWN = 30


@dataclass(frozen=True, kw_only=True)
class Predicates:
    run: StoredRun
    values: Values
    """Where queries can be run."""
    dialect: Dialect
    vals: str
    """How the SQL is spelt, and what it reads. Replace both to write a query for elsewhere."""
    form: Form | None
    columns: dict[str, Slotted]
    """The attributes that are not items, by name."""
    basket_items: dict[str, Item]
    measured: dict[str, Wanted]
    shown: list[Wanted]
    """Further columns, which are read only to show them."""

    @classmethod
    def of(
        cls, run: StoredRun, engine: Engine, source: Source, request: Request, rows: bool
    ) -> "Predicates":
        """With `rows`, the source's other columns are read too, to show them."""
        needs = needs_of(request, source)
        form = needs.form
        if not (form and form.in_one_cell):  # only DuckDB can split a cell into items
            source.prefer_pushing()
        is_long = bool(form and form.ids)
        shown_columns = needs.usable[:_MOST_SHOWN] if rows and not is_long else []
        shown = [replace(plain(name, "source", name), verbatim=True) for name in shown_columns]
        wanted = [*needs.attributes, *needs.measured, *needs.keys, *shown]
        values = read_values(request, source, wanted)
        request.check()
        return cls(
            run=run,
            values=values,
            dialect=values.dialect,
            vals=values.vals,
            form=form,
            columns=_stored_columns(run, values, request, needs),
            basket_items=_stored_items(run, engine, values, request, needs),
            measured={one.name: one for one in needs.measured},
            shown=shown,
        )

    @property
    def needs_lists(self) -> bool:
        """Whether the SQL takes a dialect that `has_lists`."""
        return self.form is not None and self.form.in_one_cell

    @property
    def listed(self) -> list[Wanted]:
        """The columns by which to show a row: what names its basket, if anything, and others."""
        if self.form is None:
            return self.shown
        naming = self.form.ids if self.form.ids else self.form.keys
        return [*naming, *self.shown]

    def legend(self) -> list[str]:
        """What each column in the SQL stands for."""
        meanings = [f"{one.wanted.sql} is {name}" for name, one in self.columns.items()]
        meanings += [f"{item.flag} is {name}" for name, item in self.basket_items.items()]
        meanings += [f"{one.sql} is {name}" for name, one in self.measured.items()]
        return meanings

    def relation(self) -> str:
        """One row for each row or basket of the source, with a column of flags for each item."""
        if not self.form:
            return self.vals
        flags = {item.flag: item.flag_of_row(self.dialect) for item in self.basket_items.values()}
        if not self.form.ids:
            selected = ["vals.*", *(f"{sql} as {flag}" for flag, sql in flags.items())]
            return f"(select {', '.join(selected)} from {self.vals}) baskets"
        ids = [one.sql for one in self.form.ids]
        describing = [one.wanted.sql for one in self.columns.values()]
        describing += [one.sql for one in self.measured.values()]
        selected = [*ids, *(f"min({column}) as {column}" for column in describing)]
        selected += [f"max({sql}) as {flag}" for flag, sql in flags.items()]
        has_id = " and ".join(f"{column} is not null" for column in ids)
        grouped = f"from {self.vals} where {has_id} group by {', '.join(ids)}"
        return f"(select {', '.join(selected)} {grouped}) baskets"

    def _categorisation(self, name: str) -> Categorisation:
        return self.basket_items.get(name) or self.columns[name]

    def categories(self, name: str, chosen: Sequence[str]) -> str:
        """Whether an attribute has one of some categories."""
        return self._categorisation(name).among(self.dialect, chosen)

    def literal(self, literal: Literal) -> str:
        sql = self.categories(literal.attribute.name, literal.categories)
        if self.run.missing == "false":
            sql = f"case when {sql} then 1 else 0 end = 1"
        return f"not ({sql})" if literal.negated else f"({sql})"

    def cedent(self, clauses: Sequence[Sequence[Literal]]) -> str:
        """A conjunction of clauses, each of which is a disjunction of literals."""
        if not clauses:
            return "1 = 1"
        conjuncts = []
        for clause in clauses:
            disjunction = " or ".join(map(self.literal, clause))
            conjuncts.append(f"({disjunction})" if len(clause) > 1 else disjunction)
            keeps_blanks = self.run.missing == "known" and self.run.procedure.blanks_join_the_rest
            if keeps_blanks and len(clause) > 1:
                conjuncts += self._known([literal.attribute.name for literal in clause])
        return " and ".join(conjuncts)

    def _known(self, names: Sequence[str]) -> list[str]:
        tests = (self._categorisation(name).known(self.dialect) for name in names)
        return [test for test in tests if test is not None]

    def counted(self) -> list[str]:
        """What a row must meet to be in any figure of the rule, whatever its cedents say."""
        run = self.run
        leaves_out_blanks = run.missing == "known" and not run.procedure.blanks_join_the_rest
        tests = self._known(run.names_in() if leaves_out_blanks else run.subjects)
        for column in run.rules.measured_columns():
            tests.append(f"{self.measured[column].sql} is not null")
        return tests


def _stored_columns(
    run: StoredRun, values: Values, request: Request, needs: Needs
) -> dict[str, Slotted]:
    """The request declares each stored attribute but the items, just as a task would."""
    declared = [one for one in needs.attributes if one.declared]
    columns = {}
    for one, extent in zip(declared, extents(values, declared).of_attributes, strict=True):
        try:
            columns[one.name] = categorise(values, one, extent)
        except Unusable as cause:
            request.problems.append(Problem(one.key, str(cause)))
    request.check()
    for name, categorisation in columns.items():
        if name in run.attributes:
            categorisation.adopt_labels(run.attributes[name].categories)
    return columns


def _stored_items(
    run: StoredRun, engine: Engine, values: Values, request: Request, needs: Needs
) -> dict[str, Item]:
    items: dict[str, Item] = {}
    for name, column in needs.by_name.items():
        if not column.declared:
            can_be_unknown = bool(run.attributes[name].unknown)
            items[name] = ColumnItem(f"i{len(items)}", can_be_unknown, column)
    form = needs.form
    if form is None or form.item is None:
        return items
    if form.in_one_cell:
        cell = ItemCell(item_list_sql(engine, "vals", form.item, form.separator), is_list=True)
    else:
        cell = ItemCell(form.item.sql, form.item.is_list)
    merge_case = request.task.source.merge_case
    for name, spellings in cell.spellings_of(values, list(needs.item_names), merge_case).items():
        can_be_unknown = bool(run.attributes[name].unknown)
        items[name] = ValueItem(f"i{len(items)}", can_be_unknown, cell, spellings)
    return items
