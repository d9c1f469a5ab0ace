"""Seeded tables and baskets in which nothing depends on anything."""

import numpy as np
import pyarrow as pa


def _blanked(rng, values, share):
    return pa.array(values, mask=rng.random(len(values)) < share)


def _skewed(rng, rows, categories):
    shares = rng.dirichlet(np.full(categories, 0.6)) * 0.9 + 0.1 / categories
    return rng.choice(list("pqrstuvw"[:categories]), rows, p=shares)


def table(seed):
    """Skewed categories, ties, heavy tails and blanks. The target y may be very lopsided."""
    rng = np.random.default_rng(seed)
    rows = int(rng.choice([60, 300, 1500]))
    columns = {
        "kind": _skewed(rng, rows, 3),
        "place": _skewed(rng, rows, 7),
        "flag": rng.choice(["on", "off"], rows, p=[0.15, 0.85]),
        "money": rng.lognormal(0, 2, rows).round(2),
        "visits": rng.poisson(0.4, rows),
        "claims": np.where(rng.random(rows) < 0.97, 0, rng.lognormal(0, 1, rows).round(2)),
        "fines": np.where(rng.random(rows) < 0.95, 0, rng.integers(1, 4, rows)),
    }
    shares = [[0.5, 0.5], [0.93, 0.07], [0.7, 0.2, 0.1]][seed % 3]
    target = rng.choice(list("abc"[: len(shares)]), rows, p=shares)
    target[: len(shares)] = list("abc"[: len(shares)])
    columns["y"] = rng.permutation(target)
    blanks = {name: rng.choice([0, 0.05, 0.3]) for name in columns} | {"y": 0.03 * (seed % 2)}
    return pa.table({name: _blanked(rng, x, blanks[name]) for name, x in columns.items()})


def baskets(seed):
    """Each item is in a basket by a toss of its own coin; a few are common, and most are rare."""
    rng = np.random.default_rng(seed)
    shares = 0.95 / np.arange(1, 41) ** rng.choice([0.7, 1.2])
    present = rng.random((int(rng.choice([80, 600, 3000])), len(shares))) < shares
    return [[f"item{number}" for number in np.flatnonzero(row)] for row in present]
