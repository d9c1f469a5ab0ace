"""Timing miners, each in a process of its own, and printing the figures as Markdown. Linux only.

A script starts itself again for each miner, through `by_turns`. That process calls `report`, which
prints its figures as JSON.
"""

import contextlib
import io
import json
import re
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

CUT_OFF = 150
"""Seconds after which a miner is stopped."""
PATIENCE = 20
"""A miner is not run again once it has used this many seconds on a workload."""
PEER_COLUMNS = ("Rules", "sqlguha", "Peer", "Its figures", "Ratio")
"""Those that `beside` fills."""


def report(prepare):
    """Time the function that `prepare` returns, which mines and gives the number of rules."""
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        mine = prepare()
        signal.alarm(CUT_OFF)  # ends the process, even inside a peer's C code
        started = time.perf_counter()
        rules = mine()
        seconds = time.perf_counter() - started
    # ru_maxrss would include the parent's memory at the time of the fork.
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    print(json.dumps({"rules": rules, "seconds": seconds, "megabytes": int(peak) * 1024 / 1e6}))


def storing(task, **options):
    """A function that mines a task into a new store, and gives the number of rules."""
    from sqlguha import mine

    folder = tempfile.TemporaryDirectory()
    return lambda: len(mine(task, store=Path(folder.name, "rules.duckdb"), **options))


def whole_process(*command):
    """Its seconds and its output, which is empty if it was cut off."""
    started = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode not in (0, -signal.SIGALRM):
        sys.exit(f"{command[:4]} failed:\n{done.stderr}")
    return time.perf_counter() - started, done.stdout


def by_turns(name, commands, repeats, interpreters=None, must_agree=True):
    """Medians for each miner. Miners take turns, so a slow spell of the machine hits them alike.

    `interpreters` has the python of each miner that cannot run in this one. Miners that search by
    different definitions need not agree on the number of rules.
    """
    trials_of = {miner: [] for miner in commands}
    for _ in range(repeats):
        for miner, trials in trials_of.items():
            if sum(trial["process"] for trial in trials) >= PATIENCE:
                continue
            python = (interpreters or {}).get(miner, sys.executable)
            seconds, output = whole_process(python, *commands[miner])
            trial = json.loads(output) if output else {"seconds": CUT_OFF}
            trials.append(trial | {"process": seconds})
    rule_counts = {
        (miner, trial["rules"])
        for miner, trials in trials_of.items()
        for trial in trials
        if has_finished(trial)
    }
    if must_agree and len({count for _, count in rule_counts}) > 1:
        sys.exit(f"{name}: the miners disagree: {rule_counts}")
    return {miner: _medians(trials) for miner, trials in trials_of.items()}


def _medians(trials):
    return {figure: median(trial[figure] for trial in trials) for figure in trials[0]}


def has_finished(result):
    return "rules" in result


def figures(result):
    """Seconds from file to rules (seconds for the whole process, peak MB)."""
    if not has_finished(result):
        return f"over {CUT_OFF}"
    return f"{result['seconds']:.3g} ({result['process']:.3g}, {result['megabytes']:,.0f})"


def beside(first_cells, results):
    """Print a row for each peer. Only the first has the `first_cells` and sqlguha's figures."""
    ours = results["sqlguha"]
    first_cells = [*first_cells, f"{ours['rules']:,.0f}", figures(ours)]
    for peer, theirs in results.items():
        if peer == "sqlguha":
            continue
        ratio = f"{theirs['seconds'] / ours['seconds']:.3g}×"
        if not has_finished(theirs):
            ratio = f"over {ratio}"
        row(*first_cells, peer, figures(theirs), ratio)
        first_cells = [""] * len(first_cells)


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells):
    row(*cells)
    row(*["---"] * len(cells))
