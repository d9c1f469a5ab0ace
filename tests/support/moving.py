"""Seeded tables with two periods, in which nothing happens but what is planted."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

KINDS = ("lognormal", "zeros", "ties", "outlier", "signed", "counts", "prices", "flags")


class Rows(NamedTuple):
    later: np.ndarray
    groups: dict
    """Columns of codes. The level of the values depends on `tier`, alike in both periods."""
    x: np.ndarray
    d: np.ndarray


def values(rng, kind, level, growth):
    """Each row's expected value is in proportion to its level times its growth."""
    size = len(level)
    money = rng.lognormal(3, 2, size) * level * growth
    if kind == "zeros":
        return np.where(rng.random(size) < 0.97, 0, money)
    if kind == "ties":
        return rng.choice([1.0, 2, 5, 100], size, p=[0.9, 0.06, 0.03, 0.01]) * level * growth
    if kind == "outlier":
        money[rng.integers(size)] = 1e12
    if kind == "signed":
        return money * rng.choice([-1, 1], size, p=[0.3, 0.7])
    if kind == "counts":
        return rng.poisson(level * growth * rng.choice([0.3, 2, 10])).astype(float)
    if kind == "prices":
        return 9.99 * level * growth
    if kind == "flags":
        return (rng.random(size) < 0.02 * level * growth).astype(float)
    return money


def noise(rng, kind, rows, aggregate="sum"):
    """The periods may differ in size, and the values may grow, but every segment follows."""
    later = rng.random(rows) < rng.choice([0.5, 0.5, 0.6, 0.1, 0.95])
    groups = {
        "tier": rng.choice(3, rows, p=[0.6, 0.1, 0.3]),
        "region": rng.choice(6, rows, p=[0.4, 0.25, 0.2, 0.1, 0.04, 0.01]),
        "channel": rng.choice(4, rows),
        "flag": rng.choice(2, rows, p=[0.85, 0.15]),
    }
    has_levels = rng.random() < 0.7 or kind == "prices"
    level = np.array([1.0, 2, 4])[groups["tier"]] if has_levels else np.ones(rows)
    growth = np.where(later, rng.choice([1, 1.3, 0.5]), 1)
    d = rng.lognormal(1, 1, rows).round() * np.where(later, 2, 1)
    if aggregate in ("count", "sum"):
        return Rows(later, groups, values(rng, kind, level, growth), d)
    # A mean follows the whole by moving as much, and not in proportion.
    x = values(rng, kind, level, 1) + growth
    return Rows(later, groups, x * d if aggregate == "ratio" else x, d)


def table(rng, rows, blanks=0.0):
    def blanked(column):
        return pa.array(column, mask=rng.random(len(column)) < blanks)

    columns = {"month": np.where(rows.later, "jun", "may")}
    for name, codes in rows.groups.items():
        columns[name] = blanked(np.array(list("abcdef"))[codes])
    columns["age"] = blanked(rng.integers(18, 80, len(rows.later)))
    return pa.table(columns | {"x": blanked(rows.x), "d": blanked(rows.d)})
