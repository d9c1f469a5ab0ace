"""Seeded tables with groups planted in them, and the rows that a run's findings are about."""

import numpy as np
import pandas as pd


class Columns:
    """Independent columns, each of a random shape."""

    def __init__(self, seed, rows):
        self.rng = np.random.default_rng(seed)
        self.rows = rows
        self.made = {}

    def number(self, name):
        rng = self.rng
        shapes = [
            lambda: rng.normal(50, 10, self.rows),
            lambda: rng.lognormal(7, 1.2, self.rows).round(2),
            lambda: rng.uniform(0, 1, self.rows),
            lambda: rng.integers(0, 1000, self.rows),
            lambda: rng.exponential(30, self.rows).round(1),
        ]
        self.made[name] = shapes[rng.integers(len(shapes))]()
        return self.made[name]

    def category(self, name, count):
        codes = self.rng.integers(0, count, self.rows)
        self.made[name] = np.array([f"{name}{code}" for code in range(count)])[codes]
        return codes

    def end(self, values, share):
        """That share of the rows, at one end or the other."""
        if self.rng.random() < 0.5:
            return values >= np.quantile(values, 1 - share)
        return values < np.quantile(values, share)

    def noise(self):
        for number in range(self.rng.integers(3, 12)):
            if self.rng.random() < 0.5:
                self.number(f"noise{number}")
            else:
                self.category(f"noise{number}", self.rng.integers(2, 20))


def five_groups(seed, rows=40_000):
    """A tail, an inner interval, two pairs and a triple, of 2% to 8% of the rows each.

    In half of the tables, the triple shares a column with a pair.
    """
    columns = Columns(seed, rows)
    rng = columns.rng
    sizes = rng.uniform(0.02, 0.08, 5)
    tail = columns.end(columns.number("tail"), sizes[0])

    values = columns.number("inner")
    start = rng.uniform(0.1, 0.8)
    low, high = np.quantile(values, [start, start + sizes[1]])
    inner = (values >= low) & (values < high)

    count = rng.integers(3, 8)
    mixed = (columns.category("a", count) == 0) & columns.end(columns.number("p"), sizes[2] * count)
    subset = np.isin(columns.category("b", rng.integers(7, 13)), [1, 4])
    nominal = subset & (columns.category("c", rng.integers(4, 7)) == 1)

    third = columns.made["p"] if rng.random() < 0.5 else columns.number("r")
    share = (3 * sizes[4]) ** 0.5
    triple = columns.category("d", 3) == 1
    triple &= columns.end(columns.number("q"), share) & columns.end(third, share)

    columns.noise()
    groups = [tail, inner, mixed, nominal, triple]
    usual = rng.choice([0.03, 0.1, 0.2])
    chance = np.full(rows, usual)
    for group in groups:
        chance[group] = np.maximum(chance[group], usual + rng.uniform(0.15, 0.55))
    target = np.where(rng.random(rows) < chance, "yes", "no")
    return pd.DataFrame(columns.made | {"y": target}), groups


def rows_of_findings(run, source, count):
    """For each of the first findings, whether each row of the source is in its group."""
    ids = run.best(count).df()["rule_id"].tolist()
    fired = run.apply(source, where=f"list_contains({ids}, rule_id)").df()
    masks = np.zeros((len(ids), run.row_count), bool)
    masks[fired["rule_id"].map(ids.index), fired["row"] - 1] = True
    return masks


def jaccard(one, other):
    return (one & other).sum() / (one | other).sum()
