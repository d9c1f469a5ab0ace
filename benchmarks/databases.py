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
from run import measure
from timing import figures, header, row
from workloads import WORKLOADS

CASES = [
    ("postgresql", "plain-10M", "declared"),
    ("postgresql", "plain-1M", "found"),
    ("postgresql", "bank-1M", "declared"),
    ("postgresql", "survey24", "found"),
    ("mysql", "plain-1M", "declared"),
    ("mysql", "bank", "found"),
    ("sqlite", "plain-1M", "declared"),
    ("sqlite", "bank", "found"),
    ("spark", "plain-1M", "declared"),
]
"""The engine, the workload, and whether the task declares the categories."""
PLACES = ["auto", "source", "local"]
"""The values of `count_in`."""


def load(engine, workload, folder):
    """Put the workload's table in a database. Returns its location, as miners.py takes it."""
    table = f"{workload.table}_{workload.rows}"
    if engine == "spark":
        return f"spark::{table}"
    variable = f"SQLGUHA_TEST_{engine.upper()}"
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
            copy_into_postgresql(cursor, table, rows, Path(folder, "rows.csv"))
        else:
            marks = ", ".join(["?" if engine == "sqlite" else "%s"] * len(rows.columns))
            cursor.executemany(f"insert into {table} values ({marks})", rows.fetchall())
    return f"{variable}::{table}"


def copy_into_postgresql(cursor, table, rows, file):
    rows.write_csv(str(file), header=False)
    statement = f"copy {table} from stdin (format csv, freeze)"
    with cursor.copy(statement) as copy, file.open("rb") as text:
        while block := text.read(1 << 20):
            copy.write(block)
    cursor.execute(f"analyze {table}")


def compare(engine, name, categories, repeats, folder):
    ours = [f"sqlguha:auto:{count_in}:{categories}" for count_in in PLACES]
    miners = ours if engine == "spark" else [*ours, "pyfim"]
    _, results = measure(name, miners, repeats, load(engine, WORKLOADS[name], folder))
    auto, *forced = (results[miner]["seconds"] for miner in ours)
    cells = [figures(results[miner]) for miner in ours]
    cells.append(f"{auto / min(forced):.2f}×")
    if peer := results.get("pyfim"):
        cells += [figures(peer), f"{peer['seconds'] / auto:.3g}×"]
    else:
        cells += ["", ""]
    row(engine, name, categories, *cells)


def main(engines, repeats):
    print("Seconds from the table to rules (seconds for the whole process, peak MB)\n")
    header("Engine", "Workload", "Categories", *PLACES, "auto ÷ best", "read_sql + pyfim", "Ratio")
    with tempfile.TemporaryDirectory() as folder:
        for engine, name, categories in CASES:
            if engine in engines:
                compare(engine, name, categories, repeats, folder)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engines", nargs="*", default=[engine for engine, *_ in CASES])
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    main(options.engines, options.repeats)
