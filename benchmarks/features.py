"""Time unknown values, prime and productive rules, and CORREL, each beside a plainer job.

Both sides run in this process, by turns, from a file to finished rules (ours: stored).
"""

import argparse
import tempfile
import time
from functools import partial
from itertools import combinations, product
from pathlib import Path
from statistics import median
from typing import NamedTuple

import pandas as pd
import tables
from miners import sqlguha_task
from scipy import stats
from timing import PATIENCE, header, row
from workloads import WORKLOADS

from sqlguha import explain, mine

UNKNOWNS = ["coefficients", "plain", "plain-1M", "plain-10M", "bank-coefficients", "survey24"]
PRIMES = [*UNKNOWNS, "survey24-coefficients", "mushroom-1M"]
IMPLICATIONS = [
    ("adult", None, 2, 3),
    ("adult", None, 1, 4),
    ("bank", None, 1, 3),
    ("adult", 10**6, 1, 3),
]
"""The table, its rows, and the longest antecedent and succedent."""
BASKETS = [
    ("groceries/groceries.csv", 10, 0.5),
    ("fimi/mushroom.dat", 1625, 0.6),
    ("fimi/mushroom.dat", 812, 0.6),
    ("fimi/chess.dat", 1918, 0.6),
]
"""The file, the base and the confidence."""
CORRELATIONS = [(5000, 2), (5000, 3), (10**6, 2)]
"""The rows, and the longest condition."""


class Timed(NamedTuple):
    seconds: float
    rules: int

    def __str__(self):
        return f"{self.seconds:.3g} ({self.rules:,})"


def ours(task, file):
    with tempfile.TemporaryDirectory() as folder:
        return len(mine(task, source=file, store=Path(folder, "rules.duckdb")))


def side_by_side(repeats, *jobs):
    """For each job, its median seconds and the number of rules that it returns."""
    times = {job: [] for job in jobs}
    rules = {}
    for _ in range(repeats):
        for job in jobs:
            if sum(times[job]) < PATIENCE:
                started = time.perf_counter()
                rules[job] = job()
                times[job].append(time.perf_counter() - started)
    return [Timed(median(times[job]), rules[job]) for job in jobs]


def compare(name, repeats, *jobs):
    """Print the figures of a plain job and of some variants, each with its cost beside that."""
    plain, *variants = side_by_side(repeats, *jobs)
    cells = [plain]
    for variant in variants:
        cells += [variant, f"{variant.seconds / plain.seconds:.2f}×"]
    row(name, *cells)


def task_of(name):
    """A workload's task and its file."""
    workload = WORKLOADS[name]
    file = tables.path_of(workload.table, workload.rows)
    rows, sizes = tables.shape_of(file)
    return sqlguha_task(workload, sizes, rows // 200), file


def unknowns(repeats):
    header("Workload", "Complete", "5% unknown, known", "Cost", "5% unknown, secured", "Cost")
    for name in UNKNOWNS:
        task, file = task_of(name)
        blanked = tables.with_unknowns(file, 0.05)
        known = partial(ours, task | {"missing": "known"}, blanked)
        secured = partial(ours, task | {"missing": "secured"}, blanked)
        compare(name, repeats, partial(ours, task, file), known, secured)


def primes(repeats):
    def all_and_prime(name, task, file):
        prime = task | {"keep": "prime"}
        compare(name, repeats, partial(ours, task, file), partial(ours, prime, file))

    header("Workload", "All", "Prime", "Cost")
    for name in PRIMES:
        all_and_prime(name, *task_of(name))
    for table, drawn, antecedent, succedent in IMPLICATIONS:
        file = tables.path_of(table, drawn)
        rows, sizes = tables.shape_of(file)
        names = [name for name, size in sizes.items() if size <= 20]
        task = {
            "procedure": "impl",
            "antecedent": {"length": [1, antecedent], "literals": names[::2]},
            "succedent": {
                "length": [1, succedent],
                "literals": names[1::2] if antecedent > 1 else names,
            },
            "quantifiers": {"base": rows // 200, "founded_implication": 0.95},
        }
        label = f"IMPL, {table}, {rows:,} rows, {antecedent} ⇒ {succedent} literals"
        all_and_prime(label, task, file)


def productive(repeats):
    def by_keep(name, task, file):
        task = task | {"limits": {"rules": 10**7}}
        keeps = "all", "productive", "significant"
        compare(name, repeats, *(partial(ours, task | {"keep": keep}, file) for keep in keeps))

    header("Workload", "All", "Productive", "Cost", "Significant", "Cost")
    for file, base, confidence in BASKETS:
        task = {
            "source": {"basket": "lines"},
            "antecedent": {"length": [1, 40], "literals": ["*"]},
            "succedent": {"literals": ["*"]},
            "quantifiers": {"base": base, "confidence": confidence},
        }
        by_keep(f"{Path(file).stem}, base {base:,}", task, tables.SHARED / file)
    for name in "plain", "mushroom-1M":
        by_keep(name, *task_of(name))


def p_value_by_scipy(x, y, method):
    if method == "spearman":
        return stats.norm.sf(stats.spearmanr(x, y).statistic * (len(x) - 1) ** 0.5)
    return stats.kendalltau(x, y, method="asymptotic", alternative="greater").pvalue


def with_pandas(file, method, longest):
    """`groupby` is several times as quick as a mask for each condition."""
    frame = pd.read_parquet(file)
    names = [name for name in frame if name not in ("x", "y")]
    rules = 0
    for length in range(1, longest + 1):
        for chosen in combinations(names, length):
            for _, rows in frame[["x", "y"]].groupby([frame[name] for name in chosen]):
                if len(rows) < 20:
                    continue
                if p_value_by_scipy(rows["x"].to_numpy(), rows["y"].to_numpy(), method) <= 0.01:
                    rules += 1
    return rules


def correlations(repeats):
    header("Rows", "Conditions", "Values", "Test", "sqlguha", "pandas and SciPy", "Ratio")
    cases = product(CORRELATIONS, (True, False), ("spearman", "kendall"))
    for (rows, longest), tied, method in cases:
        file = tables.measurements(rows, tied)
        task = {
            "procedure": "correl",
            "correlation": {"x": "x", "y": "y"},
            "condition": {"length": [1, longest], "literals": [f"g{n}" for n in range(10)]},
            "quantifiers": {"base": 20, method: 0.01},
        }
        sqlguha, scipy = side_by_side(
            repeats, partial(ours, task, file), partial(with_pandas, file, method, longest)
        )
        if sqlguha.rules != scipy.rules:
            raise SystemExit(f"CORREL found {sqlguha.rules} rules, and SciPy {scipy.rules}")
        row(
            f"{rows:,}",
            f"{explain(task, source=file).candidate_count:,}",
            "tied" if tied else "all different",
            method,
            f"{sqlguha.seconds:.3g}",
            f"{scipy.seconds:.3g}",
            f"{scipy.seconds / sqlguha.seconds:.3g}×",
        )


if __name__ == "__main__":
    every_feature = unknowns, primes, productive, correlations
    features = {feature.__name__: feature for feature in every_feature}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("features", nargs="*", help=f"by default all: {', '.join(features)}")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    for feature in options.features or features:
        features[feature](options.repeats)
        print()
