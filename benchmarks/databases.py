"""Time mining a table where it lives, beside `pandas.read_sql` and pyfim.

.ci/servers python benchmarks/databases.py
"""

import argparse
import os
import tempfile
from pathlib import Path

import duckdb
import sqlalchemy as sa
import tables
from run import figures, header, measure, row
from workloads import WORKLOADS

CASES = [
    ("postgresql", "plain-10M", "yes"),
    ("postgresql", "plain-1M", "no"),
    ("postgresql", "bank-1M", "yes"),
    ("postgresql", "survey24", "no"),
    ("mysql", "plain-1M", "yes"),
    ("mysql", "bank", "no"),
    ("sqlite", "plain-1M", "yes"),
    ("sqlite", "bank", "no"),
    ("spark", "plain-1M", "yes"),
]
"""The engine, the workload, and whether the task declares the categories."""


def load(engine, workload, folder):
    """Returns the table's location, as miners.py takes it."""
    table, variable = f"{workload.table}_{workload.rows}", f"SQLGUHA_TEST_{engine.upper()}"
    if engine == "spark":
        return f"spark::{table}"
    os.environ.setdefault("SQLGUHA_TEST_SQLITE", f"sqlite:///{folder}/data.sqlite")
    database = sa.create_engine(os.environ[variable], poolclass=sa.NullPool)
    if sa.inspect(database).has_table(table):
        return f"{variable}::{table}"
    rows = duckdb.read_parquet(str(tables.path_of(workload.table, workload.rows)))
    with database.begin() as connection:
        columns = (sa.Column(name, sa.SmallInteger) for name in rows.columns)
        sa.Table(table, sa.MetaData(), *columns).create(connection)
        cursor = connection.connection.cursor()
        if engine == "postgresql":
            rows.write_csv(str(file := Path(folder, "rows.csv")), header=False)
            with (
                cursor.copy(f"copy {table} from stdin (format csv, freeze)") as copy,
                file.open("rb") as text,
            ):
                while block := text.read(1 << 20):
                    copy.write(block)
            cursor.execute(f"analyze {table}")
        else:
            marks = ", ".join(["?" if engine == "sqlite" else "%s"] * len(rows.columns))
            cursor.executemany(f"insert into {table} values ({marks})", rows.fetchall())
    return f"{variable}::{table}"


def main(engines, repeats):
    print("Seconds from the table to rules (seconds for the whole process, peak MB)\n")
    choices = ["auto", "source", "local"]
    header("Engine", "Workload", "Categories", *choices, "auto ÷ best", "read_sql + pyfim", "Ratio")
    with tempfile.TemporaryDirectory() as folder:
        for engine, name, declared in (case for case in CASES if case[0] in engines):
            miners = [f"sqlguha:auto:{count_in}:{declared}" for count_in in choices]
            location = load(engine, WORKLOADS[name], folder)
            _, results = measure(name, miners + ["pyfim"] * (engine != "spark"), repeats, location)
            auto, *forced = (results[miner]["seconds"] for miner in miners)
            peer = results.get("pyfim")
            row(
                engine,
                name,
                "declared" if declared == "yes" else "found",
                *(figures(results[miner]) for miner in miners),
                f"{auto / min(forced):.2f}×",
                figures(peer) if peer else "",
                f"{peer['seconds'] / auto:.3g}×" if peer else "",
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engines", nargs="*", default=[engine for engine, *_ in CASES])
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    main(options.engines, options.repeats)
