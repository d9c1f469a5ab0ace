"""Making the table of codes: here, or as expressions that stay in the source."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sqlguha.attributes.categorisation import Slotted
from sqlguha.codes.merging import MOST_GROUPS, worth_collapsing
from sqlguha.codes.remote import RemoteCodes, RemoteValues
from sqlguha.codes.table import CodeTable, write_codes
from sqlguha.engines.dialect import Values
from sqlguha.engines.local import Engine
from sqlguha.engines.spelling import unsigned
from sqlguha.sources.values import Wanted
from sqlguha.task.model import Task


class KeptValues(NamedTuple):
    """What the table holds beside its slots. A task has one kind or the other."""

    ranked: Sequence[Wanted]
    metrics: Sequence[str]
    """SQL over `vals`, in double precision."""


def code_table(
    engine: Engine,
    values: Values,
    task: Task,
    categorisations: Sequence[Slotted],
    kept: KeptValues,
    rows: int,
    key: str | None,
) -> CodeTable:
    """A column of slots for each categorisation. With a column `key`, the rows stay apart."""
    slots = [one.slot(values.dialect) for one in categorisations]
    sizes = [len(one.codes) for one in categorisations]
    measured = kept.ranked
    if not isinstance(values, RemoteValues):
        origin = CodeTable("vals", rows, rows, [])
        if kept.metrics:
            return write_codes(engine, "codes", origin, slots, sizes, key, values=kept.metrics)
        return _with_ranks(engine, origin, slots, sizes, measured, key)
    codes = [np.arange(size) for size in sizes]
    remote = RemoteCodes("source", rows, rows, codes, values=values, slots=slots, slot_counts=sizes)
    if kept.metrics:
        remote = remote.with_values(kept.metrics)
    if slots and rows and _stays_in_source(remote, task):
        remote.check_unchanged()
        return remote
    if kept.metrics:
        return remote.fetch_values(engine)
    fetched = remote.fetch(engine, {one.sql: one for one in measured})
    if not measured:
        return fetched
    fetched_slots = [f"c{attribute}" for attribute in range(len(slots))]
    return _with_ranks(engine, fetched, fetched_slots, sizes, measured)


def _stays_in_source(remote: RemoteCodes, task: Task) -> bool:
    """Whether to count cubes in the source, rather than fetch all its different rows at once."""
    if _needs_rows(task):
        return False
    if task.metrics():  # what is to be summed is not known yet, so the counter decides
        return True
    if task.counting != "auto":
        return task.counting == "cubes"
    if task.source.count_in == "auto":
        return remote.rows > MOST_GROUPS and remote.expected_groups > MOST_GROUPS
    return not worth_collapsing(remote.expected_groups, remote.rows)


def _needs_rows(task: Task) -> bool:
    """Whether the task asks for something that counts and sums alone cannot give."""
    wants_diverse_rules = task.top is not None and task.top.diverse
    if task.is_guided:  # its few hundred candidates are on nearly as many sets of attributes
        return True
    wants_ranks = bool(task.measured()) and not task.metrics()
    if wants_ranks or wants_diverse_rules:
        return True
    return task.keep == "prime" or task.holdout is not None


def _with_ranks(
    engine: Engine,
    origin: CodeTable,
    slots: list[str],
    sizes: list[int],
    measured: Sequence[Wanted],
    key: str | None = None,
) -> CodeTable:
    """The slots, followed by the dense ranks of each measured column, with 0 for unknown."""
    joined = origin.name
    ranks = []
    highest_ranks = []
    for column in measured:
        value = column.sql
        [highest] = engine.row(
            f"create table {value}_ranks as select *, row_number() over (order by {value}) as"
            f" {value}_rank from (select distinct {value} from {origin.name}"
            f" where {value} is not null)"
        )
        joined += f" left join {value}_ranks using ({value})"
        ranks.append(f"coalesce({value}_rank, 0)::{unsigned(highest + 1)}")
        highest_ranks.append(highest)
    all_sizes = sizes + [highest + 1 for highest in highest_ranks]
    table = write_codes(
        engine, "codes", replace(origin, name=joined), slots + ranks, all_sizes, key
    )
    return replace(table, codes=table.codes[: len(sizes)], ranked=highest_ranks, sent=origin.sent)
