"""Time 4ft beside CleverMiner and pyfim, or its plans of counting, or whole commands."""

import argparse
import json
import sys
import tempfile
from pathlib import Path
from statistics import median

import tables
from timing import PEER_COLUMNS, beside, by_turns, figures, header, row, whole_process
from workloads import WORKLOADS

HERE = Path(__file__).parent


def measure(name, miners, repeats, location=None):
    """The table's shape, and each miner's figures. `location` is a database's copy of the table."""
    workload = WORKLOADS[name]
    file = tables.path_of(workload.table, workload.rows)
    shape = tables.shape_of(file)
    arguments = [name, location or file, json.dumps(shape)]
    commands = {miner: [HERE / "miners.py", miner, *arguments] for miner in miners}
    return shape, by_turns(name, commands, repeats)


def against_peers(names, repeats):
    print("Seconds from file to rules (seconds for the whole process, peak MB)\n")
    header("Workload", "Rows × attributes", *PEER_COLUMNS)
    for name in names:
        (rows, sizes), results = measure(name, ["sqlguha", *WORKLOADS[name].peers], repeats)
        beside([name, f"{rows:,} × {len(sizes)}"], results)


def between_plans(names, repeats, plans):
    header("Workload", *plans)
    for name in names:
        _, results = measure(name, [f"sqlguha:{plan}" for plan in plans], repeats)
        row(name, *map(figures, results.values()))


def whole_commands(repeats):
    loans = HERE.parent / "examples/loans.toml"
    bank = tables.SHARED / "bank-marketing/bank-full.csv"
    commands = {
        "sqlguha --help": ["--help"],
        "sqlguha mine examples/loans.toml": ["mine", loans],
        "sqlguha mine bank-full.csv --target y": ["mine", bank, "--target", "y"],
    }
    header("Command", "Seconds, whole process")
    for label, arguments in commands.items():
        seconds = median(_seconds_of(arguments) for _ in range(repeats))
        row(f"`{label}`", f"{seconds:.2f}")


def _seconds_of(arguments):
    with tempfile.TemporaryDirectory() as folder:
        if arguments[0] == "mine":
            arguments = [*arguments, "--store", Path(folder, "rules.duckdb")]
        seconds, _ = whole_process(sys.executable, "-m", "sqlguha", *arguments)
    return seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"by default all: {', '.join(WORKLOADS)}")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument(
        "--plans", help="compare counting plans instead, such as auto,batches,cubes"
    )
    parser.add_argument("--commands", action="store_true", help="time whole commands instead")
    options = parser.parse_args()
    if options.commands:
        whole_commands(options.repeats)
    elif options.plans:
        between_plans(options.workloads or WORKLOADS, options.repeats, options.plans.split(","))
    else:
        against_peers(options.workloads or WORKLOADS, options.repeats)
