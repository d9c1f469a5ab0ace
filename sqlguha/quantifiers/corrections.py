"""Corrections for many tests. A hypothesis whose p-value is not given counts as p = 1.

Among a thousand hypotheses, chance alone gives some fifty a p-value under 0.05. Bonferroni's and
Holm's corrections bound the chance of any false rule. `fdr` (Benjamini and Hochberg) and `fdr_by`
(Benjamini and Yekutieli) bound the expected share of false rules. `layered` is Bonferroni's with a
level for each rule, which `pipeline/layers.py` works out.
"""

from fractions import Fraction
from math import log
from typing import Literal

import numpy as np

from sqlguha.arrays import Array

Correction = Literal["none", "bonferroni", "holm", "fdr", "fdr_by", "layered"]
_MOST_HYPOTHESES = 10**300
"""A float holds no more."""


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
    order = np.argsort(p)
    ascending = p[order]
    ranks = np.arange(1, len(p) + 1)
    total = float(min(hypotheses, _MOST_HYPOTHESES))
    if method == "bonferroni":
        ascending = ascending * total
    elif method == "holm":
        ascending = np.maximum.accumulate(ascending * (total + 1 - ranks))
    else:
        if method == "fdr_by":
            total *= _harmonic(hypotheses)
        descending = (ascending * total / ranks)[::-1]
        ascending = np.minimum.accumulate(descending)[::-1]
    in_given_order = np.empty(len(p))
    in_given_order[order] = np.minimum(ascending, 1)
    return in_given_order


def passes(adjusted: Array, alpha: Fraction) -> Array:
    """Rounding must not fail a p-value that lies exactly on its threshold."""
    return adjusted <= float(alpha) * (1 + 1e-12)


def _harmonic(n: int) -> float:
    """1 + 1/2 + … + 1/n"""
    if n < 100_000:
        return float((1 / np.arange(1, n + 1)).sum())
    return log(n) + np.euler_gamma + 1 / (2 * n)
