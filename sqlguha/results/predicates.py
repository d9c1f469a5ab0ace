"""A stored rule's literals as SQL conditions on its source. NULL stands for unknown."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

from sqlguha.attributes import ranges
from sqlguha.attributes.baskets import TRUE, holds, item_lists
from sqlguha.attributes.categories import Unusable, define
from sqlguha.attributes.items import Form, form_of
from sqlguha.attributes.slots import UNKNOWN, Encoding
from sqlguha.engines.dialect import Dialect, Values
from sqlguha.engines.local import Engine
from sqlguha.errors import Problem
from sqlguha.logic.literals import PRESENCE, Literal
from sqlguha.logic.scales import label
from sqlguha.sources.base import Source
from sqlguha.sources.values import Wanted, find_measured, find_wanted, plain
from sqlguha.store.loading import StoredRun
from sqlguha.task.request import Request

_MOST_SHOWN = 30
_PRESENT = PRESENCE[0]


@dataclass(frozen=True)
class Predicates:
    run: StoredRun
    values: Values
    """Where queries can be run."""
    dialect: Dialect
    vals: str
    form: Form | None
    encodings: dict[str, Encoding]
    items: dict[str, tuple[str, Wanted | list[Any]]]
    """Each item's column of flags, and its one-hot column or its spellings."""
    measured: dict[str, Wanted]
    shown: list[Wanted]
    lists: str

    @classmethod
    def of(
        cls, run: StoredRun, engine: Engine, source: Source, request: Request, rows: bool
    ) -> "Predicates":
        """With `rows`, the source's other columns are read too, to show them."""
        form = form_of(request, source)
        in_one_cell = form is not None and len(form.keys) == 1
        if not in_one_cell:  # only DuckDB can split a cell into items
            source.prefer_pushing()
        usable, group = (form.other_columns(source), form.name) if form else (source.columns, None)
        wanted, by_name, asked = find_wanted(request, source.columns, usable, group)
        measured, keys = find_measured(request, source.columns, by_name), form.keys if form else []
        columns = usable[:_MOST_SHOWN] if rows and len(keys) < 2 else []
        shown = [replace(plain(column, "source", column), verbatim=True) for column in columns]
        values = source.values(request, [*wanted, *measured, *keys, *shown])
        request.check()
        declared, encodings = [one for one in wanted if one.declared], {}
        for one, extent in zip(declared, ranges.extents(values, declared)[1], strict=True):
            try:
                encodings[one.name] = define(values, one, extent)
            except Unusable as cause:
                request.problems.append(Problem(one.key, str(cause)))
        request.check()
        found: dict[str, Wanted | list[Any]] = {n: w for n, w in by_name.items() if not w.declared}
        lists = item_lists(engine, "vals", keys[0], form.separator) if form and in_one_cell else ""
        if keys:
            item = f"unnest({lists or keys[-1].sql})" if lists or keys[-1].is_list else keys[-1].sql
            fold = str.casefold if request.task.source.merge_case else str
            spellings = values.rows(f"select distinct {item} from {values.vals}")
            found |= {name: [] for name in asked}
            names = {fold(name): name for name in asked}
            for (value,) in spellings:
                spelt = found.get(names.get(fold(label(value).strip()), ""))
                if isinstance(spelt, list) and value is not None:
                    spelt.append(value)
        items = {name: (f"i{n}", own) for n, (name, own) in enumerate(found.items())}
        return cls(
            run,
            values,
            values.dialect,
            values.vals,
            form,
            encodings,
            items,
            {m.name: m for m in measured},
            shown,
            lists,
        )

    def relation(self) -> str:
        """One row for each row or basket of the source."""
        if not self.form:
            return self.vals
        flags = {flag: self._flag(name, own) for name, (flag, own) in self.items.items()}
        if not (keys := [one.sql for one in self.form.keys[:-1]]):
            columns = ["vals.*", *(f"{sql} as {flag}" for flag, sql in flags.items())]
            return f"(select {', '.join(columns)} from {self.vals}) baskets"
        own = [*(e.wanted for e in self.encodings.values()), *self.measured.values()]
        columns = [*keys, *(f"min({one.sql}) as {one.sql}" for one in own)]
        columns += [f"max({sql}) as {flag}" for flag, sql in flags.items()]
        known = " and ".join(f"{key} is not null" for key in keys)
        grouped = f"from {self.vals} where {known} group by {', '.join(keys)}"
        return f"(select {', '.join(columns)} {grouped}) baskets"

    def _flag(self, name: str, own: Wanted | list[Any]) -> str:
        if isinstance(own, Wanted):
            present = f"when {holds(own, TRUE)} then 1 else 0"
            if self.run.attributes[name].unknown:
                return f"case when {own.sql} is null then null {present} end"
            return f"case {present} end"
        assert self.form
        item, spelt = self.form.keys[-1], ", ".join(map(self.dialect.constant, own))
        test = f"{item.sql} in ({spelt})" if own else "1 = 0"
        if own and (self.lists or item.is_list):
            test = f"list_has_any({self.lists or item.sql}, [{spelt}])"
        return f"case when {test} then 1 else 0 end"

    def literal(self, literal: Literal) -> str:
        sql = self.categories(literal.attribute.name, literal.categories)
        if self.run.missing == "false":
            sql = f"case when {sql} then 1 else 0 end = 1"
        return f"not ({sql})" if literal.negated else f"({sql})"

    def categories(self, name: str, chosen: Sequence[str]) -> str:
        """Whether an attribute has one of some categories."""
        if name in self.items:
            flag, _ = self.items[name]
            return f"{flag} = 1" if _PRESENT in chosen else f"{flag} = 0"
        encoding = self.encodings[name]
        wanted, value = encoding.wanted, encoding.wanted.sql
        names = self.run.attributes[name].categories if encoding.cuts else encoding.categories
        stand_in = wanted.spec.unknown

        def verdict(code: int) -> int | None:
            category = names[code] if code != UNKNOWN else stand_in
            return None if category is None else int(category in chosen)

        *listed, unlisted, null = (verdict(code) for code in encoding.slots)
        having = {v: [slot for slot, own in enumerate(listed) if own == v] for v in (1, 0)}
        if null is None and (encoding.cuts or (unlisted == 0 and None not in listed)):
            return self._among(encoding, having[1])
        cases = [f"when {value} is null then {'null' if null is None else null}"]
        cases += [f"when {self._among(encoding, s)} then {v}" for v, s in having.items() if s]
        cases += [] if unlisted is None else [f"else {unlisted}"]
        return f"case {' '.join(cases)} end = 1"

    def counted(self) -> list[str]:
        """What a row must meet to be in any figure of the rule, whatever its cedents say."""
        run = self.run
        names = run.names_in() if run.missing == "known" else run.subjects
        tests = [test for name in names if (test := self._known(name))]
        for pair in run.pairs:
            tests += [f"{self.measured[column].sql} is not null" for column in pair]
        return tests

    def _known(self, name: str) -> str | None:
        """Whether an attribute is known, or None if it always is."""
        if name in self.items:
            flag, _ = self.items[name]
            return f"{flag} is not null" if self.run.attributes[name].unknown else None
        encoding = self.encodings[name]
        if encoding.wanted.spec.unknown is not None:
            return None
        *listed, unlisted, _ = encoding.slots
        if encoding.cuts or (unlisted != UNKNOWN and UNKNOWN not in listed):
            return f"{encoding.wanted.sql} is not null"
        return f"({self.categories(name, encoding.categories)})"

    def _among(self, encoding: Encoding, slots: list[int]) -> str:
        wanted, value = encoding.wanted, encoding.wanted.sql
        if not slots:
            return f"{value} <> {value}"
        if encoding.cuts is None:
            spelt = self.dialect.own(wanted, [encoding.values[slot] for slot in slots])
            return f"{value} in ({', '.join(spelt)})"
        cuts, spans = self.dialect.own(wanted, encoding.cuts.cuts), []
        above, below = (">=", "<") if encoding.cuts.closed_left else (">", "<=")
        for _, run in groupby(enumerate(slots), lambda pair: pair[1] - pair[0]):
            own = [slot for _, slot in run]
            ends = [f"{value} {above} {cuts[own[0] - 1]}"] if own[0] else []
            ends += [f"{value} {below} {cuts[own[-1]]}"] if own[-1] < len(cuts) else []
            spans.append(" and ".join(ends) or f"{value} = {value}")
        return " or ".join(spans)

    def cedent(self, clauses: Sequence[Sequence[Literal]]) -> str:
        each = [" or ".join(map(self.literal, clause)) for clause in clauses]
        return (
            " and ".join(
                f"({c})" if len(own) > 1 else c for c, own in zip(each, clauses, strict=True)
            )
            or "1 = 1"
        )
