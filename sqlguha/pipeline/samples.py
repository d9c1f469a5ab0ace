"""A table of codes as procedures see it: rows, and the counter that suits them."""

from collections.abc import Callable

from sqlguha.attributes.encoding import Data
from sqlguha.codes.baskets import BasketTable
from sqlguha.codes.remote import RemoteCodes
from sqlguha.codes.table import CodeTable
from sqlguha.counting.baskets import BasketCounter
from sqlguha.counting.counter import SqlCounter
from sqlguha.counting.pushed import PushedCounter
from sqlguha.counting.workload import Workload
from sqlguha.engines.local import Engine
from sqlguha.logic.atoms import Atoms
from sqlguha.miners.base import Sample
from sqlguha.progress import Watch


def sample_of(
    engine: Engine,
    data: Data,
    table: CodeTable,
    counting: str,
    watch: Watch,
    forecast: Callable[[], Workload] | None = None,
) -> Sample:
    """`table` has all of the data's rows, or some. A search gives a `forecast` of its work."""
    attributes = data.attributes

    def counter(atoms: Atoms) -> SqlCounter:
        if table is not data.table or not attributes:
            atoms = atoms.recounted(table.code_rows(engine, len(attributes)), table.rows)
        rest = attributes, atoms, counting, watch
        if isinstance(table, RemoteCodes):
            if forecast:
                return PushedCounter(engine, table, *rest, forecast)
            return SqlCounter(engine, table.fetch(engine, {}), *rest)
        if isinstance(table, BasketTable):
            return BasketCounter(engine, table, *rest)
        return SqlCounter(engine, table, *rest)

    return Sample(attributes, table.rows, counter)
