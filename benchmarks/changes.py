"""Time change rules beside wise-pizza, from a CSV file to the segments behind a sum's change.

wise-pizza runs in the interpreter that SQLGUHA_PEER_PYTHON names. It is given the sums by every
combination of categories, as it asks, with numbers cut into fifths. sqlguha is timed twice: on all
segments of up to two of the same categories, which is the peer's search, and with no settings.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

from elsewhere import peer_python
from timing import PEER_COLUMNS, beside, by_turns, header, report, storing

PEER = "wise-pizza"
SEGMENTS = 5
ADULT_COLUMNS = (
    "age workclass fnlwgt education edu marital occupation relationship race sex gain loss"
    " hours country income"
)


class Workload(NamedTuple):
    metric: str
    period: str
    before: str
    after: str
    texts: tuple
    numbers: tuple
    """The columns that make segments."""


BANK = Workload(
    "balance",
    "month",
    "may",
    "jun",
    ("job", "marital", "education", "default", "housing", "loan", "contact", "poutcome"),
    ("age", "duration"),
)
ADULT = Workload(
    "hours",
    "sex",
    "Female",
    "Male",
    ("workclass", "education", "marital", "occupation", "race", "income"),
    ("age",),
)
WORKLOADS = {"bank": BANK, "adult": ADULT, "1M": BANK}


def path_of(name):
    """A million rows are drawn from the bank's two months, with some cells of other rows."""
    import numpy as np
    import pandas as pd
    import tables

    path = tables.FOLDER / f"changes-{name}.csv"
    if path.exists():
        return path
    workload = WORKLOADS[name]
    if name == "adult":
        file = tables.SHARED / "adult/adult.data"
        frame = pd.read_csv(file, names=ADULT_COLUMNS.split(), skipinitialspace=True)
    else:
        frame = pd.read_csv(tables.SHARED / "bank-marketing/bank-full.csv", sep=";")
    frame = frame[[workload.metric, workload.period, *workload.texts, *workload.numbers]]
    if name == "1M":
        frame = frame[frame[workload.period].isin([workload.before, workload.after])]
        rng = np.random.default_rng(0)
        drawn = rng.integers(len(frame), size=1_000_000)
        columns = {}
        for column, values in frame.items():
            others = rng.integers(len(frame), size=len(drawn))
            columns[column] = values.to_numpy()[
                np.where(rng.random(len(drawn)) < 0.15, others, drawn)
            ]
        frame = pd.DataFrame(columns)
    tables.FOLDER.mkdir(exist_ok=True)
    frame.to_csv(path, index=False)
    return path


def with_no_settings(workload, file):
    between = {workload.period: [workload.before, workload.after]}
    return storing(file, metric=workload.metric, between=between)


def with_a_task(workload, file):
    task = {
        "procedure": "change",
        "attributes": {name: {"quantiles": 5} for name in workload.numbers},
        "metric": {"column": workload.metric},
        "between": {
            "attribute": workload.period,
            "before": workload.before,
            "after": workload.after,
        },
        "antecedent": {"literals": [*workload.texts, *workload.numbers], "length": [1, 2]},
        "top": {"k": 100, "by": "score"},
    }
    return storing(task, source=file)


def with_wise_pizza(workload, file):
    import pandas as pd
    from wise_pizza import explain_changes_in_totals

    columns = [*workload.texts, *workload.numbers]

    def mine():
        frame = pd.read_csv(file)
        for name in workload.numbers:
            frame[name] = pd.qcut(frame[name], 5, labels=False, duplicates="drop")
        periods = []
        for period in workload.before, workload.after:
            grouped = frame[frame[workload.period] == period].groupby(columns)[workload.metric]
            sums = grouped.agg(total="sum", size="count").reset_index()
            periods.append(sums.astype(dict.fromkeys(columns, str)))
        found = explain_changes_in_totals(
            *periods, columns, "total", "size", max_segments=SEGMENTS, max_depth=2
        )
        return len(found.segments)

    return mine


MINERS = {"the peer's search": with_a_task, "no settings": with_no_settings, PEER: with_wise_pizza}


def compare(names, repeats):
    interpreters = {PEER: peer_python()}
    print("Seconds from file to segments (seconds for the whole process, peak MB)\n")
    header("Workload", "Task", *PEER_COLUMNS)
    for name in names:
        command = [__file__, name, "--file", path_of(name)]
        commands = {miner: [*command, "--miner", miner] for miner in MINERS}
        results = by_turns(name, commands, repeats, interpreters, must_agree=False)
        theirs = results.pop(PEER)
        for task, ours in results.items():
            beside([name, task], {"sqlguha": ours, PEER: theirs})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"by default all: {', '.join(WORKLOADS)}")
    parser.add_argument("--repeats", type=int, default=3)
    for option in "--miner", "--file":
        parser.add_argument(option, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.miner:
        [name] = given.workloads
        report(lambda: MINERS[given.miner](WORKLOADS[name], Path(given.file)))
    else:
        compare(given.workloads or WORKLOADS, given.repeats)
