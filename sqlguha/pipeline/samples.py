"""A table of codes as miners see it: rows, and the counter that suits them."""

from collections.abc import Callable, Sequence
from functools import cache, partial

from sqlguha.codes.baskets import BasketTable
from sqlguha.codes.numbers import TableNumbers
from sqlguha.codes.remote import RemoteCodes
from sqlguha.codes.table import CodeTable
from sqlguha.counting.baskets import BasketCounter
from sqlguha.counting.counter import SqlCounter
from sqlguha.counting.pushed import PushedCounter
from sqlguha.counting.workload import Workload
from sqlguha.logic.atoms import Atoms
from sqlguha.logic.literals import Attribute
from sqlguha.miners.inputs import Metrics, Sample
from sqlguha.pipeline.stages import Prepared


def sample_of(
    prepared: Prepared, table: CodeTable, forecast: Callable[[], Workload] | None = None
) -> Sample:
    """`table` has all of the data's rows, or some. A search gives a `forecast` of its work."""
    engine = prepared.engine
    watch = prepared.watch
    attributes = prepared.data.attributes
    counting = prepared.request.task.counting
    is_whole = table is prepared.data.table

    @cache
    def code_rows() -> list[dict[int, int]]:
        return table.code_rows(engine, len(attributes))

    def histogram(attribute: Attribute) -> Sequence[int]:
        if is_whole:
            return attribute.rows[:-1]
        return [code_rows()[attribute.number][code] for code in range(len(attribute.categories))]

    def counter(table: CodeTable, atoms: Atoms) -> SqlCounter:
        if not is_whole or not attributes:
            atoms = atoms.recounted(code_rows(), table.rows)
        if isinstance(table, RemoteCodes) and forecast:
            return PushedCounter(engine, table, attributes, atoms, counting, watch, forecast)
        if isinstance(table, RemoteCodes):
            return SqlCounter(engine, table.fetch(engine, {}), attributes, atoms, counting, watch)
        if isinstance(table, BasketTable):
            return BasketCounter(engine, table, attributes, atoms, counting, watch)
        return SqlCounter(engine, table, attributes, atoms, counting, watch)

    metrics = None
    if table.valued:
        numbers = TableNumbers(engine, table)
        metrics = Metrics(numbers, lambda *sums: partial(counter, numbers.summing(*sums)))
    return Sample(attributes, table.rows, partial(counter, table), histogram, metrics)
