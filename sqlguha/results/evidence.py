"""What each kind of table says for its rule, and when two samples of it differ beyond chance.

Tables are the matrices of `figures`. Nothing here reads a source.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import combinations, product

import numpy as np

from sqlguha.arrays import Array
from sqlguha.logic.atoms import Atoms
from sqlguha.logic.cedents import Cedent
from sqlguha.logic.literals import Attribute
from sqlguha.logic.rules import ROLES
from sqlguha.logic.tables import Table
from sqlguha.miners.base import Sample
from sqlguha.procedures.choosing import Pattern
from sqlguha.progress import Watch
from sqlguha.quantifiers import catalogue, correlational, distributions, drift
from sqlguha.quantifiers.bounds import measured
from sqlguha.quantifiers.drift import Allowance, Rates
from sqlguha.search.tally import Counter
from sqlguha.task import fitting
from sqlguha.task.model import Task

_MOST_CELLS_IN_PAIRS = 8
_MOST_CELLS_ALONE = 64


def evidence_for(
    task: Task, subjects: Sequence[Attribute], rows: int, level: Fraction | None = None
) -> "Evidence":
    """For a task on so many rows. `level` replaces the α of its tests."""
    kind: type[Evidence] = Distributions
    if task.kind.classical:
        kind = Fourfolds
    elif task.procedure == "correl":
        kind = Correlations
    elif task.kind.table == "fourfold":
        kind = TwoFourfolds
    return kind(task, subjects, rows, level)


def _no_counter(atoms: Atoms) -> Counter:
    raise AssertionError("stored tables are judged without a count")


class Evidence(ABC):
    def __init__(
        self, task: Task, subjects: Sequence[Attribute], rows: int, level: Fraction | None
    ) -> None:
        self.task = task
        self.subjects = subjects
        pattern = Pattern(task, dict.fromkeys(ROLES, Cedent()), subjects, [])
        self._procedure = pattern.procedure(Sample([], rows, _no_counter), level, Watch())

    def misses(self, tables: Array) -> Array:
        """The first threshold that each table misses, or else empty."""
        return self._procedure.misses(tables)

    @abstractmethod
    def sizes(self, tables: Array) -> Array:
        """The rows of the group that each rule is about; of the smaller, if it has two."""

    @abstractmethod
    def effects(self, tables: Array) -> Array:
        """How far each table is from showing nothing, with a sign if it has a direction."""

    def advantages(self, old: Array, new: Array) -> tuple[Array, Array]:
        """The effects, with the sign that makes the old ones speak for their rules."""
        before = self.effects(old)
        sign = np.where(before < 0, -1, 1)
        return before * sign, self.effects(new) * sign

    @abstractmethod
    def changed(self, old: Array, new: Array, allowance: Allowance, in_any_way: bool) -> Array:
        """Whether the rule's own measure, or else anything in its table, moved beyond chance."""

    @abstractmethod
    def worsened(self, old: Array, new: Array, allowance: Allowance) -> Array:
        """Whether the new table speaks less for the rule than the old, beyond chance."""

    def refuted(self, tables: Array) -> Array:
        """Whether the task admits no exception, and the table has one."""
        return np.zeros(len(tables), bool)

    @abstractmethod
    def variants(self, tables: Array, ratio: float, deviations: float) -> Iterator[Array]:
        """Tables that chance could give on `ratio` times the rows, far off in many directions."""

    @abstractmethod
    def measure(self, tables: Array, name: str) -> Array:
        """The values by which `top` ranks."""


class Counts(Evidence):
    """Tables of counts, whose square roots each have a standard error of ½."""

    @abstractmethod
    def _rates(self, tables: Array) -> Rates:
        """The shares that make up the rule's own measure."""

    @abstractmethod
    def _without_effect(self, tables: Array) -> Array: ...

    def changed(self, old: Array, new: Array, allowance: Allowance, in_any_way: bool) -> Array:
        def rates(tables: Array) -> Rates:
            if in_any_way:
                return Rates.joined(self._rates(tables), _shares(tables)).either_way()
            return self._rates(tables).either_way()

        return drift.fell(rates(old), rates(new), allowance)

    def worsened(self, old: Array, new: Array, allowance: Allowance) -> Array:
        before, after = self.advantages(old, new)
        missed = self.misses(new)
        off_shape = [bool(name) and not asks_for_rows(name) for name in missed]
        weaker = ~(after >= before) | np.array(off_shape, bool)
        return np.asarray(weaker & self.changed(old, new, allowance, in_any_way=False))

    def variants(self, tables: Array, ratio: float, deviations: float) -> Iterator[Array]:
        roots = np.sqrt(tables * ratio)
        radius = deviations * np.sqrt(1 + ratio) / 2
        fading = np.sqrt(np.nan_to_num(self._without_effect(tables)) * ratio) - roots
        # Past the table that shows nothing lies the opposite effect, which could pass again.
        distance = np.linalg.norm(fading, axis=1, keepdims=True)
        yield _as_counts(roots + _unit(fading) * np.minimum(radius, distance))
        directions = [-roots, _unit(fading) - _unit(roots), -fading, *_axes(tables.shape[1])]
        for direction in directions:
            yield _as_counts(roots + _unit(direction) * radius)


class Fourfolds(Counts):
    def sizes(self, tables: Array) -> Array:
        return Table(*tables.T).r

    def effects(self, tables: Array) -> Array:
        """Confidence less the base rate."""
        table = Table(*tables.T)
        with np.errstate(all="ignore"):
            return np.asarray(table.a / table.r - table.k / table.m)

    def _seeks_low(self, old: Array) -> Array:
        """Whether each rule was kept for a succedent that is rare under its antecedent."""
        quantifiers = catalogue.build(self.task.quantifiers)[0]
        may_seek_low = any(not (q.rising or q.sizing) for q in quantifiers)
        return np.asarray(may_seek_low & (self.effects(old) < 0))

    def advantages(self, old: Array, new: Array) -> tuple[Array, Array]:
        sign = np.where(self._seeks_low(old), -1, 1)
        return self.effects(old) * sign, self.effects(new) * sign

    def _rates(self, tables: Array) -> Rates:
        return Rates(tables[:, :1], tables[:, :2].sum(axis=1, keepdims=True))

    def worsened(self, old: Array, new: Array, allowance: Allowance) -> Array:
        """Its confidence fell, or the succedent became commoner among the other rows.

        A group that has merely shrunk is no worse, unless it has lost the `support` it needs.
        """
        low = self._seeks_low(old)[:, None]
        quantifiers = catalogue.build(self.task.quantifiers)[0]
        support = max(quantifier.least_support for quantifier in quantifiers)
        lacks_support = new[:, :1] < support * new.sum(axis=1, keepdims=True)

        def rates(tables: Array) -> Rates:
            a, b, c, d = np.where(low, tables[:, [1, 0, 3, 2]], tables).T
            rates = Rates(np.column_stack([a, d]), np.column_stack([a + b, c + d]))
            if not support:
                return rates
            whole = tables.sum(axis=1, keepdims=True)
            return Rates.joined(rates, Rates(tables[:, :1] * lacks_support, whole * lacks_support))

        return drift.fell(rates(old), rates(new), allowance)

    def refuted(self, tables: Array) -> Array:
        return _refuted(self.task.quantifiers, tables)

    def _without_effect(self, tables: Array) -> Array:
        return _independent(tables, (2, 2))

    def measure(self, tables: Array, name: str) -> Array:
        return measured(distributions.of_fourfolds()[name], tables)


class TwoFourfolds(Counts):
    def sizes(self, tables: Array) -> Array:
        return np.asarray(self._rates(tables).trials.min(axis=1))

    def _rates(self, tables: Array) -> Rates:
        return Rates(tables[:, [0, 4]], tables[:, [0, 4]] + tables[:, [1, 5]])

    def effects(self, tables: Array) -> Array:
        with np.errstate(all="ignore"):
            first, second = np.divide(*self._rates(tables)).T
        return np.asarray(first - second)

    def refuted(self, tables: Array) -> Array:
        sides = zip(self.task.kind.sides, np.hsplit(tables, 2), strict=True)
        refuted = [_refuted(fitting.side_settings(self.task, name), half) for name, half in sides]
        return np.asarray(np.any(refuted, axis=0))

    def _without_effect(self, tables: Array) -> Array:
        pooled = tables.astype(float)
        pooled[:, [0, 1, 4, 5]] = _independent(tables[:, [0, 1, 4, 5]], (2, 2))
        return pooled

    def measure(self, tables: Array, name: str) -> Array:
        if name == "gap":
            return np.abs(self.effects(tables))
        half = np.hsplit(tables, 2)[int(name[-1]) - 1]
        return measured(distributions.of_fourfolds()[name[:-1]], half)


class Distributions(Counts):
    """Histograms and K×L tables, alone or in pairs."""

    def __init__(
        self, task: Task, subjects: Sequence[Attribute], rows: int, level: Fraction | None
    ) -> None:
        super().__init__(task, subjects, rows, level)
        self._shape = [len(attribute.categories) for attribute in subjects]
        self._gauges = self._procedure.gauges

    def _groups(self, tables: Array) -> Array:
        """The histograms that a rule compares, of shape (rules, histograms, categories)."""
        categories = self._shape[-1]
        groups = tables.reshape(len(tables), tables.shape[1] // categories, categories)
        if self.task.procedure == "uic":
            return np.stack([groups[:, 0], np.maximum(groups[:, 1] - groups[:, 0], 0)], axis=1)
        return groups

    def sizes(self, tables: Array) -> Array:
        if self.task.kind.sides:
            return np.asarray(np.minimum(*(half.sum(axis=1) for half in np.hsplit(tables, 2))))
        return np.asarray(self._gauges["n"].of(tables))

    def _rates(self, tables: Array) -> Rates:
        groups = self._groups(tables)
        totals = np.broadcast_to(groups.sum(axis=2, keepdims=True), groups.shape)
        return Rates(groups.reshape(tables.shape), totals.reshape(tables.shape))

    def effects(self, tables: Array) -> Array:
        return self.measure(tables, self.task.kind.strength)

    def _without_effect(self, tables: Array) -> Array:
        if self.task.procedure == "kl":
            return _independent(tables, self._shape)
        if self.task.kind.sides:
            return _independent(tables, (2, tables.shape[1] // 2))
        histogram = tables[:, : self._shape[0]]
        baseline = tables[:, self._shape[0] :]
        usual = baseline if self.task.procedure == "uic" else np.array([self.subjects[0].rows[:-1]])
        with np.errstate(all="ignore"):
            scale = histogram.sum(axis=1, keepdims=True) / usual.sum(axis=1, keepdims=True)
            return np.hstack([usual * scale, baseline])

    def measure(self, tables: Array, name: str) -> Array:
        if not self.task.kind.sides:
            return measured(self._gauges[name], tables)
        halves = np.hsplit(tables, 2)
        if name == "gap":
            return distributions.distance(*halves)
        return measured(self._gauges[name[:-1]], halves[int(name[-1]) - 1])


class Correlations(Evidence):
    def sizes(self, tables: Array) -> Array:
        return tables[:, 0]

    def effects(self, tables: Array) -> Array:
        return tables[:, 1]

    def _errors(self, old: Array, new: Array) -> Array:
        """Both samples are taken to have the ties of the one that has more of them."""
        with np.errstate(all="ignore"):
            untied = np.minimum(old[:, 2] / old[:, 0], new[:, 2] / new[:, 0])
        method = next(name for name in correlational.METHODS if name in self.task.quantifiers)
        rows = old[:, 0] * untied, new[:, 0] * untied
        return drift.correlation_errors(method, (old[:, 1], new[:, 1]), rows)

    def changed(self, old: Array, new: Array, allowance: Allowance, in_any_way: bool) -> Array:
        margin = allowance.deviations() * self._errors(old, new)
        return np.asarray(abs(new[:, 1] - old[:, 1]) > margin)

    def worsened(self, old: Array, new: Array, allowance: Allowance) -> Array:
        before, after = self.advantages(old, new)
        return np.asarray((after < before) & self.changed(old, new, allowance, in_any_way=False))

    def refuted(self, tables: Array) -> Array:
        """A rule of equal ranks is refuted by any rows whose ranks differ."""
        exceptionless = "rank_equivalence" in self.task.quantifiers
        return np.asarray(exceptionless & (tables[:, 2] > 0) & ~(abs(tables[:, 1]) > 1 - 1e-12))

    def variants(self, tables: Array, ratio: float, deviations: float) -> Iterator[Array]:
        n, coefficient, effective = tables.T
        scaled = np.column_stack([n * ratio, coefficient, effective * ratio])
        strength = np.maximum(abs(coefficient) - deviations * self._errors(tables, scaled), 0)
        yield np.column_stack([n * ratio, np.sign(coefficient) * strength, effective * ratio])
        fewest = np.maximum(np.sqrt(n * ratio) - deviations * np.sqrt(1 + ratio) / 2, 0) ** 2
        yield np.column_stack([fewest, coefficient, effective * ratio])

    def measure(self, tables: Array, name: str) -> Array:
        return tables[:, 0] if name == "n" else np.abs(tables[:, 1])


def asks_for_rows(threshold: str) -> bool:
    """Whether a threshold, as a task spells it, is missed for want of rows alone.

    >>> [asks_for_rows(x) for x in ("first = { base = 9 }", "significance = 0.05", "lift = 2")]
    [True, True, False]
    """
    return is_base(threshold) or threshold.startswith("significance")


def is_base(threshold: str) -> bool:
    return threshold.rpartition("{ ")[2].startswith("base = ")


def _refuted(settings: Mapping[str, catalogue.Setting], tables: Array) -> Array:
    """One row in b refutes a rule if even a billion in a cannot make up for it.

    Two sizes of d keep a threshold that happens to equal a table's measure from counting so.
    """
    many = 10**9
    perfect = np.array([[many, 0, 0, many], [many, 0, 0, many // 3]])
    flawed = perfect + np.array([0, 1, 0, 0])
    for quantifier in catalogue.build(settings)[0]:
        if quantifier.costly:
            continue
        if (
            quantifier.holds(Table(*perfect.T)).all()
            and not quantifier.holds(Table(*flawed.T)).any()
        ):
            return np.asarray(tables[:, 1] > 0)
    return np.zeros(len(tables), bool)


def _shares(tables: Array) -> Rates:
    return Rates(tables, np.broadcast_to(tables.sum(axis=1, keepdims=True), tables.shape))


def _independent(tables: Array, shape: Sequence[int]) -> Array:
    """The tables with the same margins in which rows and columns are independent."""
    grid = tables.reshape(len(tables), *shape).astype(float)
    across, down = grid.sum(axis=2, keepdims=True), grid.sum(axis=1, keepdims=True)
    total = np.maximum(across.sum(axis=1, keepdims=True), 1)
    return np.asarray((across * down / total).reshape(tables.shape))


def _unit(directions: Array) -> Array:
    lengths = np.linalg.norm(directions, axis=1, keepdims=True)
    return np.asarray(directions / np.maximum(lengths, 1e-12))


def _as_counts(roots: Array) -> Array:
    return np.asarray(np.rint(np.maximum(roots, 0) ** 2), np.int64)


def _axes(width: int) -> Iterator[Array]:
    """Directions in which one cell moves, and in a small table also those in which two do."""
    if width > _MOST_CELLS_ALONE:
        return
    for moved in (1, 2) if width <= _MOST_CELLS_IN_PAIRS else (1,):
        for cells, signs in product(
            combinations(range(width), moved), product((-1, 1), repeat=moved)
        ):
            direction = np.zeros((1, width))
            direction[0, list(cells)] = signs
            yield direction
