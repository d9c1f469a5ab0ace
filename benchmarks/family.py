"""SD4ft, CF and UIC beside CleverMiner; Ac4ft, KL, SDCF and SDKL beside a pandas group-by loop."""

import argparse
import json
from itertools import combinations, permutations

from miners import clever_cedent, report, storing
from workloads import ADULT

PLAIN = dict.fromkeys([*ADULT, "country"], ("subset", 1))
CLEVER = {"sd4ft": "SD4ftMiner", "cf": "CFMiner", "uic": "UICMiner"}
SIZES = {"adult": None, "1M": 1_000_000}


def without(literals, *names):
    return {name: own for name, own in literals.items() if name not in names}


def cedents_of(procedure):
    """{role: (literals, longest)}"""
    sets = {"marital": ("subset", 1)}, 1
    return {
        "sd4ft": {
            "antecedent": (without(ADULT, "relationship"), 2),
            "succedent": ({"income": ("subset", 1)}, 1),
            **dict.fromkeys(("first_set", "second_set"), ({"relationship": ("subset", 1)}, 1)),
        },
        "cf": {"condition": (without(ADULT, "relationship"), 3)},
        "uic": {"antecedent": (without(ADULT, "race"), 3)},
        "ac4ft": {
            "antecedent": (without(PLAIN, "occupation"), 3),
            "flexible_antecedent": ({"occupation": ("subset", 1)}, 1),
            "succedent": ({"income": ("subset", 1)}, 1),
        },
        "kl": {"condition": (without(PLAIN, "hours"), 4)},
        **{
            key: {
                "condition": (without(PLAIN, "hours", "marital"), 4),
                "first_set": sets,
                "second_set": sets,
            }
            for key in ("sdcf", "sdkl")
        },
    }[procedure]


def with_sqlguha(procedure, file, sizes, base):
    own = {
        "sd4ft": {"quantifiers": {"ratio": {"confidence": 3.0001}}},
        "cf": {
            "histogram": {"attribute": "relationship"},
            "quantifiers": {"largest_share": 0.85001},
        },
        "uic": {
            "histogram": {"attribute": "race", "weights": {0: 1, 1: 1}},
            # CleverMiner 1.2.8 works out a lift only for an odd number of rows.
            "quantifiers": {"lift": 2.5, "custom": lambda n: n % 2 == 1},
        },
        "ac4ft": {"quantifiers": {"difference": {"confidence": 0.30001}}},
        "kl": {
            "table": {"rows": "hours", "columns": "income"},
            "quantifiers": {"cramers_v": 0.3001},
        },
        "sdcf": {
            "histogram": {"attribute": "hours"},
            "quantifiers": {"difference": {"largest_share": 0.20001}},
        },
        "sdkl": {
            "table": {"rows": "hours", "columns": "income"},
            "quantifiers": {"difference": {"cramers_v": 0.15001}},
        },
    }[procedure]
    task = {"procedure": procedure, **own, "quantifiers": {"base": base, **own["quantifiers"]}}
    task["attributes"] = {name: {"order": list(range(size))} for name, size in sizes.items()}
    for role, (literals, longest) in cedents_of(procedure).items():
        entries = [
            {"attribute": n, "coefficient": c, "size": [1, s]} for n, (c, s) in literals.items()
        ]
        task[role] = {"literals": entries, "length": [1, longest]}
    return storing(task, source=file)


def with_cleverminer(procedure, file, sizes, base):
    import pandas as pd
    import pyarrow.dataset  # noqa: F401  pandas would import it on the clock
    from cleverminer import cleverminer

    short = {"antecedent": "ante", "succedent": "succ", "condition": "cond"}
    short |= {"first_set": "frst", "second_set": "scnd"}
    keys = {short[role]: clever_cedent(*own, sizes) for role, own in cedents_of(procedure).items()}
    keys |= {
        "sd4ft": {"quantifiers": {"Base1": base, "Base2": base, "Ratioconf": 3.0001}},
        "cf": {"target": "relationship", "quantifiers": {"Base": base, "RelMax": 0.85001}},
        "uic": {
            "target": "race",
            "quantifiers": {
                "base": base,
                "aad_weights": [1, 1, 0, 0, 0],
                "relevant_base_lift": 2.5,
            },
        },
    }[procedure]

    def mine():
        frame, options = (
            pd.read_parquet(file).astype("category"),
            {"no_automatic_data_conversions": True},
        )
        return len(
            cleverminer(df=frame, proc=CLEVER[procedure], opts=options, **keys).result["rules"]
        )

    return mine


def with_pandas(procedure, file, sizes, base):
    import numpy as np
    import pandas as pd
    import pyarrow.dataset  # noqa: F401  pandas would import it on the clock

    def cramers_v(grid):
        grid = grid[grid.any(axis=1)][:, grid.any(axis=0)]
        expected = np.outer(grid.sum(axis=1), grid.sum(axis=0)) / grid.sum()
        chi_square = ((grid - expected) ** 2 / expected).sum()
        return (
            np.sqrt(chi_square / grid.sum() / (min(grid.shape) - 1))
            if min(grid.shape) > 1
            else np.nan
        )

    def ahead(values, by):
        return sum(x - y >= by for x, y in permutations(values, 2))

    subjects, rules_in = {
        "ac4ft": (
            ["occupation", "income"],
            lambda t: sum(
                ahead([r[y] / r.sum() for r in t if r[y] >= base], 0.30001) for y in (0, 1)
            ),
        ),
        "kl": (["hours", "income"], lambda t: int(cramers_v(t) >= 0.3001)),
        "sdcf": (
            ["marital", "hours"],
            lambda t: ahead([h.max() / h.sum() for h in t if h.sum() >= base], 0.20001),
        ),
        "sdkl": (
            ["marital", "hours", "income"],
            lambda t: ahead([cramers_v(grid) for grid in t if grid.sum() >= base], 0.15001),
        ),
    }[procedure]
    names, longest = next(iter(cedents_of(procedure).values()))

    def mine():
        frame, rules, shape = pd.read_parquet(file), 0, [sizes[name] for name in subjects]
        frame["cell"] = np.ravel_multi_index([frame[name] for name in subjects], shape)
        for length in range(1, longest + 1):
            for chosen in combinations(names, length):
                counts = frame.groupby([*chosen, "cell"]).size().unstack(fill_value=0)
                for cells in counts.reindex(columns=range(np.prod(shape)), fill_value=0).to_numpy():
                    if cells.sum() >= base:
                        rules += rules_in(cells.reshape(shape))
        return int(rules)

    return mine


def compare(names, repeats):
    import run
    import tables

    run.header("Workload", "Rows", "Rules", "sqlguha", "Peer", "Its figures", "Ratio", "Goal")
    for name in names:
        procedure, size = name.split("-")
        file = tables.path_of("adult", SIZES[size])
        shape = run.shape_of(file)
        goals = {"cleverminer": 100} if procedure in CLEVER else {"pandas": 20}
        own = [__file__, procedure, "--file", file, "--shape", json.dumps(shape), "--miner"]
        results = run.by_turns(name, {m: [*own, m] for m in ("sqlguha", *goals)}, repeats)
        run.beside([procedure, f"{shape[0]:,}"], results, goals)


if __name__ == "__main__":
    every = [f"{p}-{size}" for p in (*CLEVER, "ac4ft", "kl", "sdcf", "sdkl") for size in SIZES]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"by default all: {', '.join(every)}")
    parser.add_argument("--repeats", type=int, default=3)
    for option in "--miner", "--file", "--shape":
        parser.add_argument(option, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.miner:
        rows, columns = json.loads(given.shape)
        prepare = {"sqlguha": with_sqlguha, "cleverminer": with_cleverminer, "pandas": with_pandas}
        report(lambda: prepare[given.miner](*given.workloads, given.file, columns, rows // 1000))
    else:
        compare(given.workloads or every, given.repeats)
