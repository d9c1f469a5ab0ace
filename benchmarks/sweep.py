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
from run import header, row

import sqlguha

PROGRAM = """
import atexit, sys
from sqlguha.cli.app import main
peak = lambda: open("/proc/self/status").read().split("VmHWM:")[1].split()[0]
atexit.register(lambda: print(peak(), file=sys.stderr))
main()
"""
PROCEDURES = ["4ft", "assoc", "impl", "correl", "sd4ft", "ac4ft", "cf", "uic", "kl", "sdcf", "sdkl"]
ROWS = [20, 10_000, 100_000, 1_000_000]


def orders(rows, attributes=8, towns=30):
    """Invented orders, with text, numbers, dates and 2% of blanks in one column."""
    rng = np.random.default_rng(rows + attributes)
    frame = pd.DataFrame(
        {f"q{n}": rng.choice([*"abcd"[: 2 + n % 3]], rows) for n in range(attributes - 4)}
    )
    frame["town"] = [f"town {n}" for n in (towns * rng.random(rows) ** 2).astype(int)]
    frame["price"] = np.where(rng.random(rows) < 0.02, np.nan, rng.gamma(2, 30, rows).round(2))
    frame["weight"] = (frame["price"].fillna(50) / 9 + rng.gamma(2, 3, rows)).round(1)
    risk = 0.1 + 0.2 * (frame["q0"] == "a") * (frame["price"] > 60) + 0.1 * (frame["q1"] == "b")
    return frame.assign(returned=np.where(rng.random(rows) < risk, "yes", "no"))


def command(folder, *arguments):
    """Seconds for the whole process, and its peak MB."""
    started = time.perf_counter()
    whole = [sys.executable, "-c", PROGRAM, *map(str, arguments)]
    done = subprocess.run(whole, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode not in (0, 4):
        sys.exit(f"{arguments} failed: {done.stderr}")
    return time.perf_counter() - started, int(done.stderr.split()[-1]) * 1024 / 1e6


def call(folder, task, **keys):
    (folder / "own.duckdb").unlink(missing_ok=True)
    started = time.perf_counter()
    run = sqlguha.mine(task, store=folder / "own.duckdb", **keys)
    return time.perf_counter() - started, len(run)


def plain(frame, longest=3, **keys):
    return {
        "antecedent": {"literals": ["*"], "length": [1, longest]},
        "succedent": {"literals": ["returned"]},
        "quantifiers": {"base": max(2, len(frame) // 500), "above_average": 0.2},
    } | keys


def save(frame, file):
    if file.suffix == ".xlsx":
        with xlsxwriter.Workbook(file, {"constant_memory": True}) as book:
            sheet = book.add_worksheet()
            for number, cells in enumerate(
                [frame.columns, *frame.astype(object).fillna("").to_numpy()]
            ):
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
    frames, cells = [orders(rows) for rows in ROWS], {}
    for frame in frames:
        own = cells.setdefault
        for suffix in "csv", "csv.gz", "jsonl", "parquet", "xlsx", "duckdb", "sqlite":
            file = folder / f"{len(frame)}.{suffix}"
            if suffix == "xlsx" and len(frame) > 100_000:
                own(suffix, []).append("")
                continue
            save(frame, file)
            own(suffix, []).append(f"{call(folder, plain(frame), source=file)[0]:.2f}")
        own("pandas", []).append(f"{call(folder, plain(frame), source=frame)[0]:.2f}")
        file = folder / f"{len(frame)}.parquet"
        for missing in "optimistic", "delete", "false":
            seconds, _ = call(folder, plain(frame, missing=missing), source=file)
            own(f'missing = "{missing}"', []).append(f"{seconds:.2f}")
        for procedure in PROCEDURES:
            task = folder / "task.toml"
            task.write_text(sqlguha.init(file, target="returned", procedure=procedure), "utf-8")
            whole, _ = command(folder, "mine", task, "--store", f"{procedure}{len(frame)}.duckdb")
            own(f"{procedure}, as drafted", []).append(f"{call(folder, task)[0]:.2f} ({whole:.2f})")
    for name, figures in cells.items():
        row(name, *figures)
    print()
    header("Shape, 100,000 rows", "Rules", "auto", "batches", "cubes")
    for name, frame, longest in (
        ("200 attributes", orders(100_000, 200), 2),
        ("1,000 categories", orders(100_000, towns=1000), 3),
    ):
        save(frame, file := folder / f"{name}.parquet")
        found = [
            call(folder, plain(frame, longest, counting=c), source=file)
            for c in ("auto", "batches", "cubes")
        ]
        row(name, f"{found[0][1]:,}", *(f"{seconds:.2f}" for seconds, _ in found))


def million(folder):
    """Two runs of about a million rules each."""
    for seed in 0, 1:
        save(orders(50_000 + seed, 23), folder / f"{seed}.parquet")
    task = 'antecedent = { literals = ["*"], length = [1, 4] }\nquantifiers.base = 95\n'
    task += 'succedent.literals = ["returned"]\n'
    (folder / "all.toml").write_text(f'source.path = "0.parquet"\nmissing = "false"\n{task}')
    (folder / "top.toml").write_text(
        (folder / "all.toml").read_text() + 'top = { k = 100, by = "lift" }'
    )
    (folder / "phi.toml").write_text(
        (folder / "all.toml").read_text() + 'top = { k = 100, by = "phi" }'
    )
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
    parts = {"sizes": by_size, "million": million, "huge": huge}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"by default all: {', '.join(parts)}")
    for part in parser.parse_args().parts or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[part](Path(scratch))
            print()
