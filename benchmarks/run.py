"""Time sqlguha beside its peers, and print the tables of docs/performance.md. Linux only."""

import argparse
import json
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import pyarrow.compute as pc
import pyarrow.parquet as pq
import tables
from workloads import CUT_OFF, WORKLOADS

HERE = Path(__file__).parent
PATIENCE = 20
"""A miner is not run again once it has used this many seconds on a workload."""


def whole_process(*command):
    started = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode not in (0, -signal.SIGALRM):
        sys.exit(f"{command[:4]} failed:\n{done.stderr}")
    return time.perf_counter() - started, done.stdout


def shape_of(file):
    table = pq.read_table(file)
    return len(table), {column: pc.max(table[column]).as_py() + 1 for column in table.column_names}


def by_turns(name, commands, repeats):
    """Medians for each miner. Miners take turns, so a slow spell of the machine hits them alike."""
    runs = {miner: [] for miner in commands}
    for _ in range(repeats):
        for miner, done in runs.items():
            if sum(run["process"] for run in done) < PATIENCE:
                seconds, out = whole_process(sys.executable, *commands[miner])
                done.append(
                    (json.loads(out) if out else {"seconds": CUT_OFF}) | {"process": seconds}
                )
    found = {(m, run["rules"]) for m, done in runs.items() for run in done if "rules" in run}
    if len({rules for _, rules in found}) > 1:
        sys.exit(f"{name}: the miners disagree: {found}")
    return {m: {k: median(run[k] for run in done) for k in done[0]} for m, done in runs.items()}


def measure(name, miners, repeats, location=None):
    workload = WORKLOADS[name]
    file = tables.path_of(workload.table, workload.rows)
    shape = shape_of(file)
    arguments = name, location or file, json.dumps(shape)
    commands = {miner: [HERE / "miners.py", miner, *arguments] for miner in miners}
    return shape, by_turns(name, commands, repeats)


def beside(lead, results, goals):
    """A row for each peer, with the ratio aimed at, if there is one."""
    ours = results["sqlguha"]
    lead = [*lead, f"{ours['rules']:,.0f}", figures(ours)]
    for peer, goal in goals.items():
        ratio, finished = results[peer]["seconds"] / ours["seconds"], "rules" in results[peer]
        short = " **missed**" if finished else ", not shown"
        verdict = f"{goal}×" + short * (ratio < goal) if goal else ""
        row(
            *lead, peer, figures(results[peer]), "over " * (not finished) + f"{ratio:.3g}×", verdict
        )
        lead = [""] * len(lead)


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells):
    row(*cells)
    row(*["---"] * len(cells))


def figures(result):
    if "rules" not in result:
        return f"over {CUT_OFF}"
    return f"{result['seconds']:.3g} ({result['process']:.3g}, {result['megabytes']:,.0f})"


def against_peers(names, repeats):
    print("Seconds from file to rules (seconds for the whole process, peak MB)\n")
    header(
        "Workload", "Rows × attributes", "Rules", "sqlguha", "Peer", "Its figures", "Ratio", "Goal"
    )
    for name in names:
        workload = WORKLOADS[name]
        goals = {workload.peer: workload.goal}
        goals |= {} if workload.literals or "pyfim" in goals else {"pyfim": None}
        (rows, sizes), results = measure(name, ["sqlguha", *goals], repeats)
        beside([name, f"{rows:,} × {len(sizes)}"], results, goals)


def between_plans(names, repeats, plans):
    header("Workload", *plans)
    for name in names:
        _, results = measure(name, [f"sqlguha:{plan}" for plan in plans], repeats)
        row(name, *map(figures, results.values()))


def commands(repeats):
    header("Command", "Seconds, whole process")
    program = Path(sys.executable).with_name("sqlguha")
    with tempfile.TemporaryDirectory() as folder:
        for label, arguments in {
            "sqlguha --help": ["--help"],
            "sqlguha mine examples/loans.toml": ["mine", HERE.parent / "examples/loans.toml"],
            "sqlguha mine bank-full.csv --target y": [
                *("mine", tables.SHARED / "bank-marketing/bank-full.csv", "--target", "y")
            ],
        }.items():
            stores = [["--store", f"{folder}/{len(label)}-{n}.duckdb"] for n in range(repeats)]
            times = [
                whole_process(program, *arguments, *s * (len(arguments) > 1))[0] for s in stores
            ]
            row(f"`{label}`", f"{median(times):.2f}")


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
        commands(options.repeats)
    elif options.plans:
        between_plans(options.workloads or WORKLOADS, options.repeats, options.plans.split(","))
    else:
        against_peers(options.workloads or WORKLOADS, options.repeats)
