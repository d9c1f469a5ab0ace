"""Surveying the values of metric columns, here or in another database, and summing them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from statistics import median_low

import numpy as np

from sqlguha.arrays import Array
from sqlguha.codes.baskets import BasketTable
from sqlguha.codes.remote import RemoteCodes
from sqlguha.codes.table import CodeTable, merged_if_it_pays
from sqlguha.engines.dialect import Values
from sqlguha.engines.local import Engine
from sqlguha.logic.numbers import Addends, Distribution, is_known
from sqlguha.logic.sums import ROWS

_GLANCE = 1001
"""So many values are looked at to find a centre."""


class TableNumbers:
    """The `Numbers` of `logic.numbers`, which describes its methods, on a table of codes."""

    def __init__(self, engine: Engine, table: CodeTable) -> None:
        self._engine = engine
        self._table = table
        self._has_fetched = False
        self._relations = 0
        self._values: Values = engine
        self._relation = table.name
        if isinstance(table, RemoteCodes):
            self._values = table.values
            self._relation = table.values.vals

    def constant(self, number: float) -> str:
        return self._values.dialect.constant(float(number))

    def centre(self, sql: str) -> float:
        query = f"select {sql} from {self._relation} where {sql} is not null"
        first = [value for (value,) in self._values.first_rows(query, _GLANCE)]
        return float(median_low(first)) if first else 0.0

    def totals(self, addends: Sequence[str]) -> list[float]:
        weight = " * w" if self._table.weighted else ""
        sums = ", ".join(f"coalesce(sum(({sql}){weight}), 0)" for sql in addends)
        return [float(total) for total in self._values.row(f"select {sums} from {self._relation}")]

    def quantiles(self, sql: str, shares: Sequence[float]) -> list[float]:
        known = int(self.totals([is_known(sql)])[0])
        if not known:
            return [np.nan] * len(shares)
        places = [min(int(share * known), known - 1) for share in shares]
        if self._table.weighted:
            values, rows = self.distribution(sql)
            reaches = np.cumsum(rows)
        else:
            relation = f"(select {sql} as v from {self._relation}) surveyed"
            query = self._values.dialect.values_at(relation, "v", sorted(set(places)), known)
            values, reaches = np.array(self._values.rows(query), float).T
        return [float(value) for value in values[np.searchsorted(reaches, places, "right")]]

    def distribution(self, sql: str) -> Distribution:
        weight = "sum(w)::bigint" if self._table.weighted else "count(*)"
        query = (
            f"select v, {weight} from (select {sql} as v{', w' if self._table.weighted else ''}"
            f" from {self._relation}) surveyed where v is not null group by v order by v"
        )
        if self._values is self._engine:
            values, rows = self._engine.arrays(query)
        else:
            values, rows = np.array(self._values.rows(query), float).reshape(-1, 2).T
        return Distribution(values.astype(float, copy=False), rows.astype(np.int64, copy=False))

    @cached_property
    def local(self) -> CodeTable:
        """The table, here. The source rows behind each of its rows have equal values."""
        if isinstance(self._table, RemoteCodes):
            self._has_fetched = True
            return self._table.fetch_values(self._engine)
        return self._table

    def array(self, sql: str) -> Array:
        return self.local.in_order(self._engine, f"coalesce(({sql})::double, 'nan')")

    def weights(self) -> Array:
        weights = self.local.weights(self._engine)
        return np.ones(self.local.stored, np.int64) if weights is None else weights

    def codes(self, attribute: int) -> Array:
        slots = self.local.column(self._engine, attribute)
        if attribute >= len(self.local.codes):  # an item
            return slots
        return np.asarray(self.local.codes[attribute][slots])

    def summing(self, addends: Addends, columns: Mapping[str, str]) -> CodeTable:
        """The same rows, with these summed columns. The addends may name the further `columns`."""
        in_sql = {summed: sql for summed, sql in addends.items() if isinstance(sql, str)}
        is_all_sql = len(in_sql) == len(addends)
        if isinstance(self._table, RemoteCodes) and is_all_sql and not self._has_fetched:
            return replace(self._table.with_columns(columns), summed=(*in_sql,), addend_sql=in_sql)

        table = self.local
        self._relations += 1
        name = f"{table.name}_summed{self._relations}"
        arrays = {}
        totals = []
        for summed, addend in addends.items():
            if not isinstance(addend, str):
                arrays[f"lent_{summed.column}"] = addend
            sql = in_sql.get(summed, f"lent_{summed.column}")
            total = f"coalesce({sql}, 0)::{'bigint' if summed.whole else 'double'}"
            totals.append(f"{total}{' * w' if table.weighted else ''} as {summed.column}")
        rows = self._with_columns(f"{name}_copy", columns, arrays)
        self._engine.run(
            f"create or replace view {name} as select *, {', '.join(totals)} from {rows}"
        )

        summed_columns = (ROWS, *addends) if table.weighted else tuple(addends)
        if isinstance(table, BasketTable):
            return replace(table, name=name, summed=summed_columns)
        with_sums = replace(table, name=name, key="stored_row", summed=summed_columns)
        return merged_if_it_pays(self._engine, with_sums)

    def _with_columns(
        self, name: str, columns: Mapping[str, str], arrays: Mapping[str, Array]
    ) -> str:
        """A relation of the local rows, numbered by `stored_row`. Only arrays need a copy."""
        table = self.local
        for column, sql in columns.items():
            # Unlike UPDATE, this keeps no old values, and unlike a new table no other column twice.
            self._engine.run(f"alter table {table.name} add column if not exists {column} smallint")
            self._engine.run(f"alter table {table.name} alter {column} type smallint using ({sql})")
        selected = ["t.*", f"t.{table.key}::integer as stored_row", *arrays]
        query = f"select {', '.join(selected)} from {table.name} t"
        if not arrays:
            return f"({query})"
        with self._engine.lend("lent", {"lent_row": np.arange(table.stored), **arrays}):
            joined = f"{query} join lent on lent_row = t.{table.key}"
            self._engine.run(f"create or replace table {name} as {joined}")
        return name
