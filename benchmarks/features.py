"""Time unknown values, prime rules and CORREL, each beside what it is measured against.

Both sides run in this process, by turns, from a Parquet file to finished rules (ours: stored).
"""

import argparse
import tempfile
import time
from functools import partial
from itertools import combinations, product
from pathlib import Path
from statistics import median

import pandas as pd
import tables
from miners import sqlguha_task
from run import PATIENCE, header, row, shape_of
from scipy import stats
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
CORRELATIONS = [(5000, 2), (5000, 3), (10**6, 2)]
"""The rows, and the longest condition."""


def ours(task, file):
    with tempfile.TemporaryDirectory() as folder:
        return len(mine(task, source=file, store=Path(folder, "rules.duckdb")))


def side_by_side(repeats, *jobs):
    """For each job, its median seconds and its result."""
    times, results = [[] for _ in jobs], [None] * len(jobs)
    for _ in range(repeats):
        for place, job in enumerate(jobs):
            if sum(times[place]) < PATIENCE:
                started = time.perf_counter()
                results[place] = job()
                times[place].append(time.perf_counter() - started)
    return list(zip(map(median, times), results, strict=True))


def compare(name, repeats, first, second, goal):
    (base, rules), (seconds, others) = side_by_side(repeats, first, second)
    ratio = f"{seconds / base:.2f}×" + " **missed**" * (seconds / base > goal)
    row(name, f"{base:.3g} ({rules:,})", f"{seconds:.3g} ({others:,})", ratio)


def task_of(name):
    workload = WORKLOADS[name]
    file = tables.path_of(workload.table, workload.rows)
    rows, sizes = shape_of(file)
    return sqlguha_task(workload, sizes, rows // 200), file


def unknowns(repeats):
    header("Workload", "Complete", "5% unknown, secured", "Cost (goal: 2× at most)")
    for name in UNKNOWNS:
        task, file = task_of(name)
        blanked = tables.with_unknowns(file, 0.05)
        compare(name, repeats, partial(ours, task, file), partial(ours, task, blanked), 2)


def primes(repeats):
    def both(name, task, file, goal):
        prime = task | {"keep": "prime"}
        compare(name, repeats, partial(ours, task, file), partial(ours, prime, file), goal)

    header("Workload", "All", "Prime", "Cost (goal: 2× at most; IMPL: under 1×)")
    for name in PRIMES:
        both(name, *task_of(name), 2)
    for table, rows, antecedent, succedent in IMPLICATIONS:
        file = tables.path_of(table, rows)
        rows, sizes = shape_of(file)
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
        both(f"IMPL, {table}, {rows:,} rows, {antecedent} ⇒ {succedent} literals", task, file, 1)


def with_pandas(file, method, longest):
    """`groupby` is several times as quick as a mask for each condition."""
    frame, found = pd.read_parquet(file), 0
    names = [name for name in frame if name not in ("x", "y")]
    for chosen in (c for n in range(1, longest + 1) for c in combinations(names, n)):
        for _, rows in frame[["x", "y"]].groupby([frame[name] for name in chosen]):
            if len(rows) < 20:
                continue
            x, y = rows["x"].to_numpy(), rows["y"].to_numpy()
            if method == "spearman":
                p = stats.norm.sf(stats.spearmanr(x, y).statistic * (len(x) - 1) ** 0.5)
            else:
                p = stats.kendalltau(x, y, method="asymptotic", alternative="greater").pvalue
            found += p <= 0.01
    return found


def correlations(repeats):
    header(
        "Rows", "Conditions", "Values", "Test", "sqlguha", "pandas and SciPy", "Ratio (goal: 10×)"
    )
    for (rows, longest), tied, method in product(
        CORRELATIONS, (True, False), ("spearman", "kendall")
    ):
        file = tables.measurements(rows, tied)
        task = {
            "procedure": "correl",
            "correlation": {"x": "x", "y": "y"},
            "condition": {"length": [1, longest], "literals": [f"g{n}" for n in range(10)]},
            "quantifiers": {"base": 20, method: 0.01},
        }
        (seconds, rules), (theirs, found) = side_by_side(
            repeats, partial(ours, task, file), partial(with_pandas, file, method, longest)
        )
        if rules != found:
            raise SystemExit(f"CORREL found {rules} rules, and SciPy {found}")
        conditions = explain(task, source=file).candidate_count
        ratio = f"{theirs / seconds:.3g}×" + " **missed**" * (theirs < 10 * seconds)
        values = "tied" if tied else "all different"
        row(
            f"{rows:,}", f"{conditions:,}", values, method, f"{seconds:.3g}", f"{theirs:.3g}", ratio
        )


if __name__ == "__main__":
    features = {feature.__name__: feature for feature in (unknowns, primes, correlations)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("features", nargs="*", help=f"by default all: {', '.join(features)}")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    for feature in options.features or features:
        features[feature](options.repeats)
        print()
