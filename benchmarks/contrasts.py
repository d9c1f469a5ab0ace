"""The best subgroup of a number, beside pysubgroup in the python that SQLGUHA_PEER_PYTHON names.

Both look for high values with up to three literals, and a subgroup's score is √n · shift.

- `asked`: each gets the table as it is. sqlguha draws up its task, with tests and a correction.
- `best`: the same, but sqlguha's task asks only for the ten best by score, on cuts of its choice.
- `same`: each gets the numbers cut into fifths, and finds the ten best of the same subgroups.

Both start from a pandas frame. On 10 M rows sqlguha runs alone and from Parquet, for its memory.
"""

import argparse
from pathlib import Path

from elsewhere import peer_python
from timing import by_turns, figures, has_finished, header, report, row

METRICS = {"bank": "balance", "wine": "quality", "adult": "hours"}
SIZES = {"1m": 1_000_000, "10m": 10_000_000}
TABLES = [*METRICS, *(f"bank{size}" for size in SIZES)]
KINDS = ("asked", "best", "same")
ALONE_FROM = 10_000_000
BEST = 10


def public(name):
    import pandas as pd
    from tables import SHARED

    if name == "bank":
        return pd.read_csv(SHARED / "bank-marketing/bank-full.csv", sep=";").drop(columns="y")
    if name == "wine":
        return pd.read_csv(SHARED / "wine-quality/winequality-white.csv", sep=";")
    names = (
        "age workclass fnlwgt education edu marital occupation relationship race sex gain loss"
        " hours country income"
    )
    return pd.read_csv(SHARED / "adult/adult.data", names=names.split(), skipinitialspace=True)


def in_fifths(values):
    import numpy as np

    cuts = np.unique(np.quantile(values, [0.2, 0.4, 0.6, 0.8], method="inverted_cdf"))
    return [f"q{place}" for place in np.searchsorted(cuts, values, side="right")]


def taller(table, rows, metric):
    """Draw rows with replacement; replace each cell, with chance 0.15, from a random row.

    The metric gets a fraction, so that hardly two rows have the same.
    """
    import numpy as np
    import pyarrow as pa

    rng = np.random.default_rng(rows)
    drawn = rng.integers(len(table), size=rows)
    columns = {}
    for name in table.column_names:
        is_replaced = rng.random(rows) < 0.15
        places = np.where(is_replaced, rng.integers(len(table), size=rows), drawn)
        columns[name] = table[name].take(places)
    columns[metric] = columns[metric].to_numpy() + rng.random(rows).round(4)
    return pa.table(columns)


def path_of(name, size, kind):
    import pyarrow as pa
    import pyarrow.parquet as pq
    from pyarrow import csv
    from tables import FOLDER

    is_alone = SIZES.get(size, 0) >= ALONE_FROM
    path = FOLDER / f"contrast-{name}{size}-{kind}.{'parquet' if is_alone else 'csv'}"
    if not path.exists():
        frame = public(name)
        if kind == "same":
            for column in frame.select_dtypes("number").columns.drop(METRICS[name]):
                frame[column] = in_fifths(frame[column])
        table = pa.Table.from_pandas(frame).replace_schema_metadata()
        FOLDER.mkdir(exist_ok=True)
        write = pq.write_table if is_alone else csv.write_csv
        write(taller(table, SIZES[size], METRICS[name]) if size else table, path)
    return path


def with_sqlguha(file, metric, kind):
    from sqlguha import mine

    source = file
    if file.suffix == ".csv":
        import pandas as pd

        source = pd.read_csv(file)
    every = {"attribute": "*", "coefficient": "best"} if kind == "best" else "*"
    task = {
        "procedure": "contrast",
        "metric": {"column": metric},
        "antecedent": {"literals": [every], "length": [1, 3]},
        "top": {"k": BEST, "by": "score"},
    }

    def best_score():
        run = mine(source, metric=metric) if kind == "asked" else mine(task, source=source)
        rules = run.rules(where="shift > 0") if kind == "asked" else run.best(1)
        [(score,)] = rules.aggregate("max(score)").fetchall()
        return round(score, 2)

    return best_score


def with_pysubgroup(file, metric, kind):
    import pandas as pd
    import pysubgroup as ps

    frame = pd.read_csv(file)

    def best_score():
        task = ps.SubgroupDiscoveryTask(
            frame,
            ps.NumericTarget(metric),
            ps.create_selectors(frame, ignore=[metric]),
            ps.StandardQFNumeric(0.5),
            result_set_size=BEST,
            depth=3,
        )
        found = ps.DFSNumeric().execute(task)  # the quickest of its exact searches
        return round(float(max(score for score, *_ in found.results)), 2)

    return best_score


def compare(names, repeats):
    header("Table", "Task", "Best score", "sqlguha", "pysubgroup's score", "Its figures", "Ratio")
    for name in names:
        table, kind = name.split("-")
        [public_name] = [one for one in METRICS if table.startswith(one)]
        size = table.removeprefix(public_name)
        file = path_of(public_name, size, kind)
        command = [__file__, kind, "--file", file, "--metric", METRICS[public_name]]
        miners = ["sqlguha"] if file.suffix == ".parquet" else ["sqlguha", "pysubgroup"]
        commands = {miner: [*command, "--miner", miner] for miner in miners}
        interpreters = {miner: peer_python() for miner in miners[1:]}
        ours, *peers = by_turns(name, commands, repeats, interpreters, kind == "same").values()
        cells = ["", "", ""]
        for theirs in peers:
            ratio = f"{theirs['seconds'] / ours['seconds']:.3g}×"
            cells = [score_of(theirs), figures(theirs), ratio]
            if not has_finished(theirs):
                cells[-1] = f"over {ratio}"
        row(table, kind, score_of(ours), figures(ours), *cells)


def score_of(result):
    """What `report` calls the rules is the best score here."""
    return f"{result['rules']:,.2f}" if has_finished(result) else ""


if __name__ == "__main__":
    every = [f"{table}-{kind}" for table in TABLES for kind in KINDS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"by default all: {', '.join(every)}")
    parser.add_argument("--repeats", type=int, default=3)
    for option in "--miner", "--file", "--metric":
        parser.add_argument(option, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.miner:
        prepare = {"sqlguha": with_sqlguha, "pysubgroup": with_pysubgroup}[given.miner]
        report(lambda: prepare(Path(given.file), given.metric, *given.workloads))
    else:
        compare(given.workloads or every, given.repeats)
