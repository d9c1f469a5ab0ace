"""SD4ft, CF and UIC beside CleverMiner; Ac4ft, KL, SDCF and SDKL beside a pandas group-by loop."""

import argparse
import json
from itertools import combinations, permutations

from miners import clever_cedent, sqlguha_cedent
from timing import PEER_COLUMNS, beside, by_turns, header, report, storing
from workloads import ADULT

PLAIN = dict.fromkeys([*ADULT, "country"], ("subset", 1))
CLEVER = {"sd4ft": "SD4ftMiner", "cf": "CFMiner", "uic": "UICMiner"}
CLEVER_ROLES = {
    "antecedent": "ante",
    "succedent": "succ",
    "condition": "cond",
    "first_set": "frst",
    "second_set": "scnd",
}
PROCEDURES = [*CLEVER, "ac4ft", "kl", "sdcf", "sdkl"]
SIZES = {"adult": None, "1M": 1_000_000}


def without(literals, *names):
    return {name: choice for name, choice in literals.items() if name not in names}


def one_category_of(attribute):
    return {attribute: ("subset", 1)}, 1


def cedents_of(procedure):
    """{role: (literals, longest)}"""
    relationship = one_category_of("relationship")
    marital = one_category_of("marital")
    two_sets = {
        "condition": (without(PLAIN, "hours", "marital"), 4),
        "first_set": marital,
        "second_set": marital,
    }
    return {
        "sd4ft": {
            "antecedent": (without(ADULT, "relationship"), 2),
            "succedent": one_category_of("income"),
            "first_set": relationship,
            "second_set": relationship,
        },
        "cf": {"condition": (without(ADULT, "relationship"), 3)},
        "uic": {"antecedent": (without(ADULT, "race"), 3)},
        "ac4ft": {
            "antecedent": (without(PLAIN, "occupation"), 3),
            "flexible_antecedent": one_category_of("occupation"),
            "succedent": one_category_of("income"),
        },
        "kl": {"condition": (without(PLAIN, "hours"), 4)},
        "sdcf": two_sets,
        "sdkl": two_sets,
    }[procedure]


def with_sqlguha(procedure, file, sizes, base):
    # Thresholds lie a little off round numbers, where the peers' floating point would differ.
    keys = {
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
    task = {"procedure": procedure, **keys}
    task["quantifiers"] = {"base": base, **keys["quantifiers"]}
    task["attributes"] = {name: {"order": list(range(size))} for name, size in sizes.items()}
    for role, (literals, longest) in cedents_of(procedure).items():
        task[role] = sqlguha_cedent(literals, longest)
    return storing(task, source=file)


def with_cleverminer(procedure, file, sizes, base):
    import pandas as pd
    import pyarrow.dataset  # noqa: F401  pandas would import it on the clock
    from cleverminer import cleverminer

    keys = {
        CLEVER_ROLES[role]: clever_cedent(literals, longest, sizes)
        for role, (literals, longest) in cedents_of(procedure).items()
    }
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
        frame = pd.read_parquet(file).astype("category")
        options = {"no_automatic_data_conversions": True}
        miner = cleverminer(df=frame, proc=CLEVER[procedure], opts=options, **keys)
        return len(miner.result["rules"])

    return mine


def with_pandas(procedure, file, sizes, base):
    import numpy as np
    import pandas as pd
    import pyarrow.dataset  # noqa: F401  pandas would import it on the clock

    def cramers_v(grid):
        grid = grid[grid.any(axis=1)][:, grid.any(axis=0)]
        expected = np.outer(grid.sum(axis=1), grid.sum(axis=0)) / grid.sum()
        chi_square = ((grid - expected) ** 2 / expected).sum()
        if min(grid.shape) < 2:
            return np.nan
        return np.sqrt(chi_square / grid.sum() / (min(grid.shape) - 1))

    def pairs_apart(values, gap):
        return sum(first - second >= gap for first, second in permutations(values, 2))

    # Each takes the counts under one cedent, with an axis for each subject, and counts its rules.
    def action_rules(table):
        rules = 0
        for outcome in 0, 1:
            confidences = [line[outcome] / line.sum() for line in table if line[outcome] >= base]
            rules += pairs_apart(confidences, 0.30001)
        return rules

    def kl_rules(grid):
        return int(cramers_v(grid) >= 0.3001)

    def sdcf_rules(histograms):
        shares = [counts.max() / counts.sum() for counts in histograms if counts.sum() >= base]
        return pairs_apart(shares, 0.20001)

    def sdkl_rules(grids):
        return pairs_apart([cramers_v(grid) for grid in grids if grid.sum() >= base], 0.15001)

    subjects, rules_in = {
        "ac4ft": (["occupation", "income"], action_rules),
        "kl": (["hours", "income"], kl_rules),
        "sdcf": (["marital", "hours"], sdcf_rules),
        "sdkl": (["marital", "hours", "income"], sdkl_rules),
    }[procedure]
    names, longest = next(iter(cedents_of(procedure).values()))
    shape = [sizes[name] for name in subjects]

    def mine():
        frame = pd.read_parquet(file)
        frame["cell"] = np.ravel_multi_index([frame[name] for name in subjects], shape)
        rules = 0
        for length in range(1, longest + 1):
            for chosen in combinations(names, length):
                counts = frame.groupby([*chosen, "cell"]).size().unstack(fill_value=0)
                for cells in counts.reindex(columns=range(np.prod(shape)), fill_value=0).to_numpy():
                    if cells.sum() >= base:
                        rules += rules_in(cells.reshape(shape))
        return int(rules)

    return mine


def compare(names, repeats):
    import tables  # with pandas, which would count towards every miner's whole process

    header("Workload", "Rows", *PEER_COLUMNS)
    for name in names:
        procedure, size = name.split("-")
        file = tables.path_of("adult", SIZES[size])
        rows, sizes = tables.shape_of(file)
        peer = "cleverminer" if procedure in CLEVER else "pandas"
        command = [__file__, procedure, "--file", file, "--shape", json.dumps([rows, sizes])]
        commands = {miner: [*command, "--miner", miner] for miner in ("sqlguha", peer)}
        beside([procedure, f"{rows:,}"], by_turns(name, commands, repeats))


if __name__ == "__main__":
    every = [f"{procedure}-{size}" for procedure in PROCEDURES for size in SIZES]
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
