"""Corrections for many tests. A hypothesis whose p-value is not given counts as p = 1."""

from fractions import Fraction
from math import log
from typing import Literal

import numpy as np

from sqlguha.arrays import Array

Correction = Literal["none", "bonferroni", "holm", "fdr", "fdr_by"]


def highest_level(method: Correction, alpha: Fraction, hypotheses: int, most: int) -> Fraction:
    """A level that no p-value above can pass, unless more than `most` pass in all."""
    if method == "bonferroni":
        return alpha / max(1, hypotheses)
    if method == "holm":
        return alpha / max(1, hypotheses - most)
    return alpha * Fraction(most + 1, max(most + 1, hypotheses))


def adjusted(method: Correction, p: Array, hypotheses: int) -> Array:
    """The least α at which each would pass.

    >>> adjusted("holm", np.array([0.02, 0.01]), 4).tolist()
    [0.06, 0.04]
    """
    order, ranks = np.argsort(p), np.arange(1, len(p) + 1)
    ascending, total = p[order], float(min(hypotheses, 10**300))
    if method == "bonferroni":
        ascending = ascending * total
    elif method == "holm":
        ascending = np.maximum.accumulate(ascending * (total + 1 - ranks))
    else:
        total *= _harmonic(hypotheses) if method == "fdr_by" else 1
        ascending = np.minimum.accumulate((ascending * total / ranks)[::-1])[::-1]
    result = np.empty(len(p))
    result[order] = np.minimum(ascending, 1)
    return result


def passes(adjusted: Array, alpha: Fraction) -> Array:
    """Rounding must not fail a p-value that lies exactly on its threshold."""
    return adjusted <= float(alpha) * (1 + 1e-12)


def _harmonic(n: int) -> float:
    if n < 100_000:
        return float((1 / np.arange(1, n + 1)).sum())
    return log(n) + np.euler_gamma + 1 / (2 * n)
