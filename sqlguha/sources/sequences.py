"""Baskets that Python holds in a list, a Series or an array: `[["tea", "jam"], ["tea"]]`."""

import json
from collections.abc import Collection, Iterable, Sequence
from typing import TypeGuard

import numpy as np

from sqlguha.engines.local import Engine
from sqlguha.errors import refusal
from sqlguha.sources.frames import REGISTERED, libraries_of
from sqlguha.sources.lines import ITEM
from sqlguha.sources.local import Loaded, LocalSource
from sqlguha.sources.objects import is_basket, is_blank, item_names
from sqlguha.task.model import SourceSpec


def holds_baskets(thing: object) -> TypeGuard[Iterable[object]]:
    """Whether it is a list, a Series or a 1-D array whose first known value is a basket."""
    is_series = type(thing).__name__ == "Series"
    if is_series and "polars" in libraries_of(thing) and hasattr(thing, "dtype"):
        return str(thing.dtype).startswith(("List", "Array"))
    is_vector = isinstance(thing, np.ndarray) and thing.ndim == 1
    is_sequence = is_series or is_vector or isinstance(thing, list | tuple)
    if not is_sequence or not isinstance(thing, Iterable):
        return False
    first_known = next((value for value in thing if not is_blank(value)), None)
    return is_basket(first_known)


class SequenceSource(LocalSource):
    """Baskets, each a list, tuple or set of items. A blank in the place of one is an empty one."""

    def __init__(self, engine: Engine, spec: SourceSpec, baskets: Iterable[object]) -> None:
        super().__init__(engine, spec)
        self._baskets = baskets.to_list() if hasattr(baskets, "to_list") else baskets
        if not all(is_basket(value) or is_blank(value) for value in self._baskets):
            raise refusal("source", "mixes baskets with other values. Give each basket as a list.")
        self.description = "a list of baskets"
        self.columns = [ITEM]
        self.lists = [ITEM]

    def load(self, columns: Sequence[str], verbatim: Collection[str]) -> Loaded:
        baskets = (item_names(value) if is_basket(value) else [] for value in self._baskets)
        lines = np.array([json.dumps(items) for items in baskets], object)
        with self.engine.lend("lent", {"line": lines}):
            self.engine.run(f"create table source as select line::json::varchar[] {ITEM} from lent")
        return Loaded(recipe="from source", remark=f"{REGISTERED} Its lists are in `{ITEM}`.")
