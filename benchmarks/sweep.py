"""Time every command, source, procedure and mode on inputs of several shapes. Linux only."""

import argparse
import sqlite3
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import tables
import xlsxwriter
from timing import header, row

import sqlguha

PROGRAM = """
import atexit, sys
from sqlguha.cli.app import main
peak = lambda: open("/proc/self/status").read().split("VmHWM:")[1].split()[0]
atexit.register(lambda: print(peak(), file=sys.stderr))
main()
"""
PROCEDURES = ["4ft", "assoc", "impl", "correl", "sd4ft", "ac4ft", "cf", "uic", "kl", "sdcf", "sdkl"]
SUFFIXES = ["csv", "csv.gz", "jsonl", "parquet", "xlsx", "duckdb", "sqlite"]
ROWS = [20, 10_000, 100_000, 1_000_000]
MOST_SHEET_ROWS = 100_000
SHAPE_ROWS = 100_000
MILLION_RULES = """
source.path = "0.parquet"
missing = "false"
antecedent = { literals = ["*"], length = [1, 4] }
succedent.literals = ["returned"]
quantifiers.base = 95
"""


def orders(rows, attributes=8, towns=30):
    """Invented orders, with text, numbers and 2% of blanks in one column."""
    rng = np.random.default_rng(rows + attributes)
    frame = pd.DataFrame(
        {f"q{n}": rng.choice([*"abcd"[: 2 + n % 3]], rows) for n in range(attributes - 4)}
    )
    frame["town"] = [f"town {n}" for n in (towns * rng.random(rows) ** 2).astype(int)]
    frame["price"] = np.where(rng.random(rows) < 0.02, np.nan, rng.gamma(2, 30, rows).round(2))
    frame["weight"] = (frame["price"].fillna(50) / 9 + rng.gamma(2, 3, rows)).round(1)
    is_dear_a = (frame["q0"] == "a") & (frame["price"] > 60)
    risk = 0.1 + np.where(is_dear_a, 0.2, 0) + np.where(frame["q1"] == "b", 0.1, 0)
    return frame.assign(returned=np.where(rng.random(rows) < risk, "yes", "no"))


def command(folder, *arguments):
    """Seconds for the whole process, and its peak MB."""
    started = time.perf_counter()
    whole = [sys.executable, "-c", PROGRAM, *map(str, arguments)]
    done = subprocess.run(whole, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode not in (0, 4):
        sys.exit(f"{arguments} failed: {done.stderr}")
    return time.perf_counter() - started, int(done.stderr.split()[-1]) * 1024 / 1e6


def call(folder, task, **options):
    """Seconds in Python, and the number of rules."""
    store = folder / "call.duckdb"
    store.unlink(missing_ok=True)
    started = time.perf_counter()
    run = sqlguha.mine(task, store=store, **options)
    return time.perf_counter() - started, len(run)


def plain(frame, longest=3, missing="secured", counting="auto"):
    return {
        "missing": missing,
        "counting": counting,
        "antecedent": {"literals": ["*"], "length": [1, longest]},
        "succedent": {"literals": ["returned"]},
        "quantifiers": {"base": max(2, len(frame) // 500), "above_average": 0.2},
    }


def save(frame, file):
    if file.suffix == ".xlsx":
        with xlsxwriter.Workbook(file, {"constant_memory": True}) as book:
            sheet = book.add_worksheet()
            rows = frame.astype(object).fillna("").to_numpy()
            for number, cells in enumerate([frame.columns, *rows]):
                sheet.write_row(number, 0, cells)
    elif file.suffix == ".sqlite":
        frame.to_sql("orders", sqlite3.connect(file), index=False)
    elif file.suffix == ".duckdb":
        with duckdb.connect(file) as connection:
            connection.from_df(frame).create("orders")
    else:
        with duckdb.connect() as connection:
            connection.register("frame", frame).execute(f"copy frame to '{file}'")


def by_size(folder):
    print("Seconds in Python (and through the command line), from source to stored rules\n")
    header("Input", *(f"{rows:,} rows" for rows in ROWS))
    columns = [of_one_size(folder, orders(rows)) for rows in ROWS]
    for name in columns[0]:
        row(name, *(column.get(name, "") for column in columns))


def of_one_size(folder, frame):
    """{input: its figures}"""

    def seconds_of(task, **options):
        seconds, _ = call(folder, task, **options)
        return f"{seconds:.2f}"

    figures = {}
    for suffix in SUFFIXES:
        if suffix == "xlsx" and len(frame) > MOST_SHEET_ROWS:
            continue
        file = folder / f"{len(frame)}.{suffix}"
        save(frame, file)
        figures[suffix] = seconds_of(plain(frame), source=file)
    figures["pandas"] = seconds_of(plain(frame), source=frame)
    file = folder / f"{len(frame)}.parquet"
    for missing in "known", "optimistic", "delete", "false":
        figures[f'missing = "{missing}"'] = seconds_of(plain(frame, missing=missing), source=file)
    for procedure in PROCEDURES:
        task = folder / "task.toml"
        task.write_text(sqlguha.init(file, target="returned", procedure=procedure), "utf-8")
        whole, _ = command(folder, "mine", task, "--store", f"{procedure}{len(frame)}.duckdb")
        figures[f"{procedure}, as drafted"] = f"{seconds_of(task)} ({whole:.2f})"
    return figures


def by_shape(folder):
    plans = ["auto", "batches", "cubes"]
    header(f"Shape, {SHAPE_ROWS:,} rows", "Rules", *plans)
    for name, frame, longest in (
        ("200 attributes", orders(SHAPE_ROWS, attributes=200), 2),
        ("1,000 categories", orders(SHAPE_ROWS, towns=1000), 3),
    ):
        file = folder / f"{name}.parquet"
        save(frame, file)
        cells = []
        for plan in plans:
            seconds, rules = call(folder, plain(frame, longest, counting=plan), source=file)
            cells.append(f"{seconds:.2f}")
        row(name, f"{rules:,}", *cells)


def million(folder):
    """Two runs of about a million rules each."""
    for seed in 0, 1:
        save(orders(50_000 + seed, attributes=23), folder / f"{seed}.parquet")
    (folder / "all.toml").write_text(MILLION_RULES)
    (folder / "top.toml").write_text(MILLION_RULES + 'top = { k = 100, by = "lift" }')
    (folder / "phi.toml").write_text(MILLION_RULES + 'top = { k = 100, by = "phi" }')
    header("Command", "Seconds, whole process", "Peak MB")

    def timed(*arguments, label=None):
        seconds, peak = command(folder, *arguments)
        row(f"`{label or ' '.join(map(str, arguments))}`", f"{seconds:.2f}", f"{peak:,.0f}")

    timed("mine", "top.toml", "--store", "top.duckdb", label="mine, the top 100 by lift")
    timed("mine", "phi.toml", "--store", "top.duckdb", label="mine, the top 100 by phi")
    timed("mine", "all.toml")
    command(folder, "mine", "all.toml", "--source", "1.parquet")
    with sqlguha.Store(folder / "rules.duckdb") as store:
        [(rule_id,)] = store.rules(limit=1).project("rule_id").fetchall()
        [(rules,)] = store.sql("select max(rule_count) from runs").fetchall()
    timed("runs")
    timed("rules")
    timed("show", rule_id, label="show RULE_ID")
    timed("diff", 1, 2)
    timed("check", "--run", 1, "--source", "1.parquet")
    timed("apply", "--limit", 100, "--output", "fired.parquet")
    timed("report")
    for suffix in "parquet", "csv", "json":
        timed("export", f"all.{suffix}")
    timed("export", "some.xlsx", "--limit", 100_000)
    timed("delete", 1)
    print(f"\nA run has {rules:,} rules.")


def huge(folder):
    """Rows are drawn as for the 10 M table, anew for each file."""
    (folder / "task.toml").write_text(
        'antecedent = { literals = ["*"], length = [1, 4] }\nsuccedent.literals = ["income"]\n'
        'quantifiers = { support = 0.005, above_average = 1 }\nlimits.memory = "2GB"\n'
    )
    files = [tables.path_of("adult", 10_000_000 + n) for n in range(10)]
    header("Rows", "Seconds, whole process", "Peak MB")
    for count in 1, 3, 10:
        paths = f"path={[str(file) for file in files[:count]]}"
        seconds, peak = command(folder, "mine", "task.toml", "--set", paths)
        row(f"{10 * count} M", f"{seconds:.1f}", f"{peak:,.0f}")


if __name__ == "__main__":
    parts = {"sizes": by_size, "shapes": by_shape, "million": million, "huge": huge}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"by default all: {', '.join(parts)}")
    for part in parser.parse_args().parts or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[part](Path(scratch))
            print()
