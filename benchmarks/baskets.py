"""Baskets and long rules beside pyfim and mlxtend, each miner in a process of its own."""

import argparse
import gc
import tomllib
from pathlib import Path
from typing import NamedTuple

from timing import PEER_COLUMNS, beside, by_turns, header, report, storing

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
DEEP = DATA.parent / "cases/adult-deep.toml"


class Workload(NamedTuple):
    file: str
    base: int
    confidence: float
    peers: tuple[str, ...] = ("pyfim",)
    drawn: int | None = None
    """So many baskets are drawn from the file."""

    def path(self):
        if not self.drawn:
            return DATA / self.file
        import tables  # with pandas, which would count towards every miner's whole process

        return tables.many_baskets(Path(self.file).stem, self.drawn)


BOTH = ("pyfim", "mlxtend")
WORKLOADS = {
    "retail": Workload("fimi/retail.dat", 44, 0.6, BOTH),
    "T10I4D100K": Workload("fimi/T10I4D100K.dat", 100, 0.6, BOTH),
    "mushroom": Workload("fimi/mushroom.dat", 1625, 0.6),
    "deep": Workload("adult/adult.data", 489, 0.6),
    "T10-5M": Workload("fimi/T10I4D100K.dat", 5000, 0.6, drawn=5_000_000),
    "retail-20": Workload("fimi/retail.dat", 20, 0.4),
    "T10I4D100K-30": Workload("fimi/T10I4D100K.dat", 30, 0.8),
    "mushroom-1000": Workload("fimi/mushroom.dat", 1000, 0.95),
    "chess": Workload("fimi/chess.dat", 2000, 0.95),
    "groceries": Workload("groceries/groceries.csv", 10, 0.5),
    "retail-5M": Workload("fimi/retail.dat", 2500, 0.6, drawn=5_000_000),
    "mushroom-1M": Workload("fimi/mushroom.dat", 100_000, 0.8, drawn=1_000_000),
}


def with_sqlguha(name, file, workload):
    if name == "deep":
        # As for pyfim, an unknown value is no item.
        return storing(DEEP, settings={"missing": "false"})
    return storing(
        {
            "source": {"path": file, "basket": "lines"},
            "antecedent": {"literals": ["*"], "length": [1, 40]},
            "succedent": {"literals": ["*"]},
            "quantifiers": {"base": workload.base, "founded_implication": workload.confidence},
        }
    )


def read_lines(file):
    separator = "," if file.endswith(".csv") else None
    with Path(file).open() as lines:
        return [line.rstrip("\n").split(separator) for line in lines]


def read_adult(pd, np):
    """The deep task's rows as lists of items. An unknown value gives none."""
    task = tomllib.loads(DEEP.read_text())
    options = {"names": task["source"]["columns"], "skipinitialspace": True, "na_values": "?"}
    frame = pd.concat(pd.read_csv(DEEP.parent / file, **options) for file in task["source"]["path"])
    frame["income"] = frame["income"].where(frame["income"].isin(["<=50K", ">50K"]))
    columns = []
    for number, column in enumerate(task["antecedent"]["literals"]):
        cuts = task["attributes"].get(column, {}).get("cuts")
        codes = np.searchsorted(cuts, frame[column]) if cuts else pd.factorize(frame[column])[0]
        columns.append(np.where(codes < 0, -1, codes + 100 * number))
    return np.column_stack(columns).tolist()


def with_pyfim(name, file, workload):
    import fim

    options = {"zmin": 2}
    if name == "deep":
        import numpy as np
        import pandas as pd

        options = {"zmax": 10, "appear": {-1: "-"}}

    def mine():
        gc.disable()  # the collector would double the time it takes to build the lists
        baskets = read_adult(pd, np) if name == "deep" else read_lines(file)
        confidence = 100 * workload.confidence - 1e-9
        return len(fim.arules(baskets, supp=-workload.base, conf=confidence, mode="o", **options))

    return mine


def with_mlxtend(name, file, workload):
    import pandas as pd
    from mlxtend.frequent_patterns import association_rules, fpgrowth
    from mlxtend.preprocessing import TransactionEncoder

    def mine():
        baskets = read_lines(file)
        encoder = TransactionEncoder().fit(baskets)
        frame = pd.DataFrame(encoder.transform(baskets), columns=encoder.columns_)
        itemsets = fpgrowth(frame, (workload.base - 0.5) / len(baskets))
        rules = association_rules(itemsets, len(baskets), min_threshold=workload.confidence - 1e-9)
        return int((rules["consequents"].map(len) == 1).sum())

    return mine


def compare(names, repeats):
    header("Workload", "Base, confidence", *PEER_COLUMNS)
    for name in names:
        workload = WORKLOADS[name]
        command = [__file__, name, "--file", workload.path(), "--miner"]
        commands = {miner: [*command, miner] for miner in ("sqlguha", *workload.peers)}
        results = by_turns(name, commands, repeats)
        beside([name, f"{workload.base:,}, {workload.confidence}"], results)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"by default all: {', '.join(WORKLOADS)}")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--miner", help=argparse.SUPPRESS)
    parser.add_argument("--file", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.miner:
        [chosen] = given.workloads
        prepare = {"sqlguha": with_sqlguha, "pyfim": with_pyfim, "mlxtend": with_mlxtend}
        report(lambda: prepare[given.miner](chosen, given.file, WORKLOADS[chosen]))
    else:
        compare(given.workloads or WORKLOADS, given.repeats)
