"""Counting the values and items of new data that a stored run never saw."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from sqlguha.arrays import Array
from sqlguha.attributes.baskets import Baskets
from sqlguha.attributes.slots import UNKNOWN, Encoding
from sqlguha.engines.dialect import Values
from sqlguha.engines.local import Engine
from sqlguha.logic.scales import Value, label
from sqlguha.sources.readings import Vocabulary
from sqlguha.task.model import SourceSpec

_MOST_NAMED = 50
_MOST_REMEMBERED = 1000


class Novelty(NamedTuple):
    known: int
    """The rows that have a value, or the items in all baskets."""
    unseen: int
    """Those of them that the run did not have."""
    values: list[str]
    """The commonest of those."""


def novelty_of(values: Values, encoding: Encoding, histogram: Array) -> Novelty:
    """Of an attribute that lists its values. `histogram` has the rows in each slot."""
    wanted = encoding.wanted
    other = wanted.spec.other
    unlisted = encoding.categories.index(other) if other else UNKNOWN
    slots = [s for s, code in enumerate(encoding.slots[:-1]) if code == unlisted and histogram[s]]
    known = int(histogram[:-1].sum())
    if not slots:
        return Novelty(known, 0, [])
    commonest = values.rows(
        f"select {wanted.sql}, count(*) from {values.vals}"
        f" where {encoding.sql} in ({', '.join(map(str, slots))})"
        f" group by {wanted.sql} order by 2 desc, 1 limit {_MOST_NAMED}"
    )
    labels = [label(wanted.value_of(value)) for value, _ in commonest]
    return Novelty(known, int(histogram[slots].sum()), labels)


class CountedBaskets(Baskets):
    """Keeps the spellings of other baskets, which give them only once."""

    def __init__(self, engine: Engine, baskets: Baskets) -> None:
        super().__init__(engine)
        self.rows = baskets.rows
        self._baskets = baskets
        self._values, self._counts = baskets.spellings()

    def spellings(self) -> tuple[Sequence[Value], Array]:
        return self._values, self._counts

    def slabs(self, ranks: Array) -> Iterator[tuple[Array, Array]]:
        return self._baskets.slabs(ranks)

    def among(self, texts: Collection[str]) -> set[str]:
        """Those of the texts that stand in some basket."""
        return {text for text in map(_name, self._values) if text in texts}

    def vocabulary(self, spec: SourceSpec) -> Vocabulary:
        commonest = np.arange(len(self._counts))
        if len(commonest) > _MOST_REMEMBERED:
            commonest = np.argpartition(-self._counts, _MOST_REMEMBERED)[:_MOST_REMEMBERED]
        names = {_name(self._values[place]) for place in commonest.tolist()}
        share = self._counts[commonest].sum() / max(1, self._counts.sum())
        return Vocabulary(names=sorted(names - {"", *spec.missing_values}), share=float(share))

    def novelty(self, vocabulary: Vocabulary, spec: SourceSpec) -> Novelty:
        fold = str.casefold if spec.merge_case else str
        stored = set(map(fold, vocabulary.names))
        no_items = {"", *spec.missing_values}
        unseen: Counter[str] = Counter()
        known = 0
        for name, count in zip(map(_name, self._values), self._counts.tolist(), strict=True):
            if count and name not in no_items:
                known += count
                if fold(name) not in stored:
                    unseen[name] += count
        commonest = sorted(unseen, key=lambda name: (-unseen[name], name))[:_MOST_NAMED]
        return Novelty(known, unseen.total(), commonest)


def _name(value: Value) -> str:
    return value.strip() if isinstance(value, str) else label(value)
