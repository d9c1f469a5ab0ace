"""Which rules fire for each row."""

from typing import Any

import numpy as np

from sqlguha.arrays import Array
from sqlguha.counting.coverage import SUBJECT, Coverage
from sqlguha.errors import InputError
from sqlguha.logic.literals import View
from sqlguha.review.reopening import encoded, reopened
from sqlguha.store.loading import StoredRun

MOST_FIRINGS = 100_000_000


def firings(run: StoredRun, source: Any, key: str | None) -> tuple[Array, Array, Array]:
    """Each row's name, and pairs of a row and the key of a rule that is surely about it."""
    with reopened(run, run.names_in(SUBJECT), source, count_in="local") as (
        engine,
        opened,
        request,
    ):
        engine.run("set preserve_insertion_order = true")
        data = encoded(run, engine, opened, request, numbered=key or "")
        view = View.ABSENT if run.missing == "false" else View.SURE
        coverage = Coverage(engine, data.table, run.rebound(data.named), SUBJECT, view)
        rows, total = [], 0
        for rule in range(len(run.keys)):
            bits = coverage.rows_of(rule).view(np.uint8)
            rows.append(np.flatnonzero(np.unpackbits(bits).view(bool)).astype(np.int32))
            if (total := total + len(rows[-1])) > MOST_FIRINGS:
                raise InputError(
                    f"The rules fire over {MOST_FIRINGS:,} times, which is the limit. "
                    "Choose fewer with --where or --limit."
                )
        [names] = (
            engine.connection.execute(f"select {data.row_name} from vals order by basket")
            .fetchnumpy()
            .values()
        )
    keys = np.repeat(run.keys, [len(own) for own in rows])
    return names, np.concatenate([np.zeros(0, np.int32), *rows]), keys  # type: ignore[return-value]
