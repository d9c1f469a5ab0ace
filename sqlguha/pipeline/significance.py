"""Keeping chance findings out: corrections for many tests, and confirmation on a holdout."""

from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction

import numpy as np

from sqlguha.arrays import Array
from sqlguha.errors import plural
from sqlguha.logic.rules import Rules
from sqlguha.logic.scales import label
from sqlguha.miners.base import Found
from sqlguha.quantifiers import corrections
from sqlguha.quantifiers.catalogue import Setting
from sqlguha.quantifiers.corrections import Correction
from sqlguha.task.model import Limits, Task

_COUNTS = ("base", "ceiling", *"abcd", "n", "smallest", "largest", "hits")
_ANY_FALSE = "the chance of even one false rule"
_FALSE_SHARE = "the expected share of false rules"
_PROMISES = {
    "bonferroni": ("Bonferroni's correction", _ANY_FALSE),
    "holm": ("Holm's correction", _ANY_FALSE),
    "fdr": ("Benjamini and Hochberg's correction", _FALSE_SHARE),
    "fdr_by": ("Benjamini and Yekutieli's correction", _FALSE_SHARE),
}


class Significance:
    def __init__(
        self, task: Task, levels: Mapping[str, Fraction], candidates: int, weakened: bool
    ) -> None:
        """`levels` has the α of each of the task's statistical tests.

        A task is `weakened` if the user took away the correction that it came with.
        """
        self._task = task
        self._candidates = candidates
        self._weakened = weakened
        self._alpha = min(levels.values(), default=None)
        sifted = task.is_corrected or task.keep == "prime"
        self.most = max(task.limits.rules, Limits().rules) if sifted else task.limits.rules
        """How many rules the search may find before they are sifted."""
        self.level = None
        """The α at which to search."""
        if self._alpha and task.is_corrected:
            self.level = corrections.highest_level(
                task.correction, self._alpha, candidates, self.most
            )
        self.notes: list[str] = []

    def corrected(self, found: Found) -> Found:
        if not self._task.is_corrected:
            if len(found) and not self._task.holdout:
                self._warn_of_chance()
            return found
        assert self._alpha
        method = self._task.correction
        adjusted = corrections.adjusted(method, found.figures["p_value"], self._candidates)
        kept = np.flatnonzero(corrections.passes(adjusted, self._alpha))
        if len(kept):
            self.notes.append(self._promise(method, self._candidates) + ".")
        return found.with_figures(adjusted_p_value=adjusted).take(kept)

    def _warn_of_chance(self) -> None:
        expected = (self._alpha or 0) * self._candidates
        by_chance = f"chance alone could give up to about {plural(max(1, round(expected)), 'rule')}"
        if self._weakened and self._alpha:
            self.notes.append(f"These rules are unconfirmed: with no correction, {by_chance}.")
        elif self._weakened:
            self.notes.append("These rules are unconfirmed: they were not tested against chance.")
        elif expected >= Fraction(1, 10):
            self.notes.append(
                f"Without a correction, {by_chance} at this α. To rule that out, put "
                'correction = "holm" at the top of the task, or add --with correction=holm.'
            )

    def confirmed(self, found: Found, rows: int, true: Array, again: Found) -> Found:
        """The rules with their fate on the holdout, where tests are always corrected."""
        promise = ""
        figures = {n: x for n, x in again.figures.items() if n not in ("pair", "effective_rows")}
        figures |= again.tables._asdict() if isinstance(again, Rules) else {}
        if self._alpha:
            method: Correction = self._task.correction if self._task.is_corrected else "holm"
            p_values = np.where(true, figures["p_value"], 1)
            figures["adjusted_p_value"] = corrections.adjusted(method, p_values, len(found))
            true = true & corrections.passes(figures["adjusted_p_value"], self._alpha)
            promise = f" There, {self._promise(method, len(found))}."
        self.notes.append(
            f"{plural(int(true.sum()), 'rule')} also held on the {plural(rows, 'row')} that the "
            f"search never saw; the column `confirmed` marks them.{promise}"
        )
        return found.with_figures(confirmed=true, **{f"holdout_{n}": x for n, x in figures.items()})

    def _promise(self, method: Correction, tests: int) -> str:
        name, what = _PROMISES[method]
        alpha = label(float(self._alpha or 0))
        return f"{name} for {plural(tests, 'test')} keeps {what} within {alpha}"


def rescaled(settings: Mapping[str, Setting], ratio: Fraction) -> dict[str, Setting]:
    """The same thresholds for `ratio` times the rows: those that count rows follow.

    >>> rescaled({"base": Decimal(50), "lift": Decimal(2)}, Fraction(1, 3))
    {'base': Decimal('16'), 'lift': Decimal('2')}
    """

    def scaled(count: Decimal, side: str) -> Decimal:
        if side == "max":
            return Decimal(-(-Fraction(count) * ratio // 1))
        return min(count, Decimal(max(1, Fraction(count) * ratio // 1)))

    result = dict(settings)
    for name, setting in settings.items():
        side = "max" if name == "ceiling" else "min"
        if isinstance(setting, Mapping):
            if name in (*_COUNTS, "chi_square") and "alpha" not in setting:
                result[name] = {
                    k: scaled(x, "max" if k == "max" else side) for k, x in setting.items()
                }
            elif name in ("first", "second", "before", "after", "difference"):
                result[name] = rescaled(setting, ratio)
        elif name in _COUNTS and isinstance(setting, Decimal):
            result[name] = scaled(setting, side)
    return result
