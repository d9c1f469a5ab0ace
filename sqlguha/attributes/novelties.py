"""Counting the values and items of new data that a stored run never saw."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from sqlguha.arrays import Array
from sqlguha.attributes.baskets import Spellings
from sqlguha.attributes.categorisation import UNKNOWN, Slotted
from sqlguha.attributes.spellings import case_folder, item_name
from sqlguha.engines.dialect import Values
from sqlguha.logic.scales import label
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


def new_values(values: Values, categorisation: Slotted, histogram: Array) -> Novelty:
    """Those that a stored attribute does not list. `histogram` has the rows in each slot."""
    wanted = categorisation.wanted
    other = wanted.spec.other
    code_of_unlisted = categorisation.labels.index(other) if other else UNKNOWN
    slots = categorisation.slots_in_use(code_of_unlisted, histogram)
    known = int(histogram[:-1].sum())
    if not slots:
        return Novelty(known, 0, [])
    commonest = values.first_rows(
        f"select {wanted.sql}, count(*) from {values.vals}"
        f" where {categorisation.slot(values.dialect)} in ({', '.join(map(str, slots))})"
        f" group by {wanted.sql} order by 2 desc, 1",
        _MOST_NAMED,
    )
    labels = [label(wanted.value_of(value)) for value, _ in commonest]
    return Novelty(known, int(histogram[slots].sum()), labels)


def vocabulary_of(spellings: Spellings, spec: SourceSpec) -> Vocabulary:
    """What a run stores of its items, to tell later whether other baskets are like its own."""
    counts = spellings.counts
    commonest = np.arange(len(counts))
    if len(commonest) > _MOST_REMEMBERED:
        commonest = np.argpartition(-counts, _MOST_REMEMBERED)[:_MOST_REMEMBERED]
    names = {item_name(spellings.values[place]) for place in commonest.tolist()}
    share = counts[commonest].sum() / max(1, counts.sum())
    return Vocabulary(names=sorted(names - {"", *spec.missing_values}), share=float(share))


def new_items(spellings: Spellings, vocabulary: Vocabulary, spec: SourceSpec) -> Novelty:
    """Those that are not in a stored run's vocabulary."""
    fold = case_folder(spec.merge_case)
    stored = set(map(fold, vocabulary.names))
    no_items = {"", *spec.missing_values}
    unseen: Counter[str] = Counter()
    known = 0
    for value, count in zip(spellings.values, spellings.counts.tolist(), strict=True):
        name = item_name(value)
        if count and name not in no_items:
            known += count
            if fold(name) not in stored:
                unseen[name] += count
    commonest = sorted(unseen, key=lambda name: (-unseen[name], name))[:_MOST_NAMED]
    return Novelty(known, unseen.total(), commonest)
