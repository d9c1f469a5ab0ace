"""The benchmark's tables: Parquet files of category codes, made once from a seed."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"
FOLDER = Path(__file__).with_name("data")


def _codes(frame, cuts):
    """{column: its codes}. A column is cut into ranges if it has `cuts`."""
    columns = {}
    for name, values in frame.items():
        if name in cuts:
            columns[name] = np.searchsorted(cuts[name], values, side="right")
        else:
            columns[name] = pd.Categorical(values).codes
    return columns


def adult():
    names = (
        "age workclass fnlwgt education edu marital occupation relationship race sex gain loss"
        " hours country income"
    )
    frame = pd.read_csv(SHARED / "adult/adult.data", names=names.split(), skipinitialspace=True)
    cuts = {
        "age": range(20, 75, 5),
        "hours": range(10, 80, 10),
        "gain": [1, 5000, 10000],
        "loss": [1, 1800],
    }
    return _codes(frame.drop(columns=["fnlwgt", "education"]), cuts)


def bank():
    frame = pd.read_csv(SHARED / "bank-marketing/bank-full.csv", sep=";")
    numbers = frame.select_dtypes("number")
    octiles = np.arange(1, 8) / 8
    cuts = {name: np.unique(values.quantile(octiles) + 0.5) for name, values in numbers.items()}
    return _codes(frame, cuts)


def mushroom():
    frame = pd.read_csv(SHARED / "mushroom/agaricus-lepiota.data", header=None).add_prefix("m")
    return _codes(frame.drop(columns="m16"), {})  # that column is constant


def survey(rows, attributes):
    """Answers that depend on a few hidden traits; hardly any two rows are equal."""
    rng = np.random.default_rng(attributes)
    sizes = rng.integers(2, 11, attributes)
    loadings = rng.normal(size=(attributes, 4)) * 0.5
    shares = [np.cumsum(rng.dirichlet(np.full(size, 3.0)))[:-1] for size in sizes]
    traits = rng.standard_normal((4, rows), np.float32)

    def answers(loading, share):
        """`loading` weighs the traits, and `share` is that of the rows below each edge."""
        score = np.float32(loading) @ traits + rng.standard_normal(rows, np.float32)
        edges = np.quantile(score[:100_000], share)
        return np.searchsorted(edges, score).astype(np.int8)

    columns = {f"q{n}": answers(loadings[n], shares[n]) for n in range(attributes)}
    columns["y"] = answers([0.7] * 4, [0.7])
    return columns


def tall(columns, rows):
    """Draw rows with replacement; replace each cell, with chance 0.15, from a random row."""
    rng = np.random.default_rng(rows)
    size = len(next(iter(columns.values())))
    drawn = rng.integers(size, size=rows)
    drawn_columns = {}
    for name, codes in columns.items():
        is_replaced = rng.random(rows) < 0.15
        places = np.where(is_replaced, rng.integers(size, size=rows), drawn)
        drawn_columns[name] = np.int8(codes)[places]
    return drawn_columns


def _without_gaps(codes):
    """Numbered anew, so that every code up to the greatest is in use."""
    is_used = np.bincount(codes) > 0
    return np.int8(np.cumsum(is_used) - 1)[codes]


def shape_of(file):
    """The number of rows, and each column's number of categories."""
    table = pq.read_table(file)
    return len(table), {column: pc.max(table[column]).as_py() + 1 for column in table.column_names}


def path_of(table, rows):
    """`rows` is None for a public table as it is."""
    path = FOLDER / f"{table}-{rows or 'original'}.parquet"
    if not path.exists():
        if table.startswith("survey"):
            columns = survey(rows, int(table.removeprefix("survey")))
        else:
            columns = {"adult": adult, "bank": bank, "mushroom": mushroom}[table]()
            if rows:
                columns = tall(columns, rows)
        FOLDER.mkdir(exist_ok=True)
        dense = {name: _without_gaps(codes) for name, codes in columns.items()}
        pq.write_table(pa.table(dense), path)
    return path


def with_unknowns(file, share):
    """A copy in which each cell, in every column, is NULL with the given chance."""
    path = file.with_stem(f"{file.stem}-unknown-{share}")
    if not path.exists():
        table = pq.read_table(file)
        rng = np.random.default_rng(0)
        blanked = [
            pa.array(column.to_numpy(), mask=rng.random(len(table)) < share)
            for column in table.columns
        ]
        pq.write_table(pa.table(blanked, table.column_names), path)
    return path


def measurements(rows, tied):
    """Ten attributes of five categories, and two columns that are related under one category.

    If `tied`, these have about 100 and 10 values, as a measurement and a grade do.
    """
    path = FOLDER / f"measurements-{rows}-{'tied' if tied else 'distinct'}.parquet"
    if not path.exists():
        rng = np.random.default_rng(rows)
        columns = {f"g{n}": rng.integers(5, size=rows, dtype=np.int8) for n in range(10)}
        x, noise = rng.standard_normal((2, rows))
        y = noise + 0.3 * x * (columns["g0"] == 0)
        FOLDER.mkdir(exist_ok=True)
        pair = {"x": np.round(x * 12), "y": np.round(y)} if tied else {"x": x, "y": y}
        pq.write_table(pa.table(columns | pair), path)
    return path


def many_baskets(name, count):
    """Draw a file's baskets with replacement; replace each item, with chance 0.15, likewise."""
    path = FOLDER / f"{name}-{count}.dat"
    if not path.exists():
        lines = [line.split() for line in (SHARED / f"fimi/{name}.dat").read_text().splitlines()]
        baskets = pa.array(lines)
        rng = np.random.default_rng(count)
        FOLDER.mkdir(exist_ok=True)
        with path.open("w") as out:
            for _ in range(count // 100_000):
                drawn = baskets.take(rng.integers(len(lines), size=100_000))
                size = len(drawn.values)
                others = baskets.values.take(rng.integers(len(baskets.values), size=size))
                items = pc.if_else(rng.random(size) < 0.15, others, drawn.values)
                joined = pc.binary_join(pa.ListArray.from_arrays(drawn.offsets, items), " ")
                out.write("\n".join(joined.to_pylist()) + "\n")
    return path
