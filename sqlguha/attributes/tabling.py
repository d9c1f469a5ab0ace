"""Making the table of codes: here, or as expressions that stay in the source."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sqlguha.attributes.slots import Encoding
from sqlguha.codes.remote import RemoteCodes, RemoteValues
from sqlguha.codes.table import MOST_GROUPS, CodeTable, worth_collapsing, write_codes
from sqlguha.engines.dialect import Values
from sqlguha.engines.local import Engine
from sqlguha.engines.spelling import unsigned
from sqlguha.sources.values import Wanted
from sqlguha.task.model import Task


def code_table(
    engine: Engine,
    values: Values,
    task: Task,
    encodings: Sequence[Encoding],
    measured: Sequence[Wanted],
    rows: int,
    key: str | None,
) -> CodeTable:
    slots, sizes = [e.sql for e in encodings], [len(e.slots) for e in encodings]
    if not isinstance(values, RemoteValues):
        return _with_ranks(engine, CodeTable("vals", rows, rows, []), slots, sizes, measured, key)
    codes = [np.arange(size) for size in sizes]
    remote = RemoteCodes("source", rows, rows, codes, values=values, slots=slots, slot_counts=sizes)
    if slots and rows and _stays(remote, task):
        remote.check_unchanged()
        return remote
    fetched = remote.fetch(engine, {one.sql: one for one in measured})
    if not measured:
        return fetched
    return _with_ranks(engine, fetched, [f"c{n}" for n in range(len(slots))], sizes, measured)


def _stays(remote: RemoteCodes, task: Task) -> bool:
    """Whether to count cubes in the source, rather than all its different rows at once."""
    if (
        bool(task.measured())
        or task.keep == "prime"
        or task.holdout
        or (task.top and task.top.diverse)
    ):
        return False
    if task.counting != "auto":
        return task.counting == "cubes"
    if task.source.count_in == "auto":
        return remote.rows > MOST_GROUPS and remote.expected_groups > MOST_GROUPS
    return not worth_collapsing(remote.expected_groups, remote.rows)


def _with_ranks(
    engine: Engine,
    origin: CodeTable,
    slots: list[str],
    sizes: list[int],
    measured: Sequence[Wanted],
    key: str | None = None,
) -> CodeTable:
    """The slots, followed by the dense ranks of each measured column."""
    relation, ranks = origin.name, []
    highest: list[int] = []
    for value in (one.sql for one in measured):
        highest += engine.row(
            f"create table {value}_ranks as select *, row_number() over (order by {value}) as"
            f" {value}_rank from (select distinct {value} from {origin.name}"
            f" where {value} is not null)"
        )
        relation += f" left join {value}_ranks using ({value})"
        ranks.append(f"coalesce({value}_rank, 0)::{unsigned(highest[-1] + 1)}")
    all_sizes = sizes + [rank + 1 for rank in highest]
    origin = replace(origin, name=relation)
    table = write_codes(engine, "codes", origin, slots + ranks, all_sizes, key)
    return replace(table, codes=table.codes[: len(sizes)], ranked=highest, sent=origin.sent)
