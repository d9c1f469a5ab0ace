"""One miner on one workload, in a process of its own. Prints its figures as JSON.

    python benchmarks/miners.py MINER WORKLOAD FILE SHAPE

SHAPE is `tables.shape_of` as JSON. A MINER's options follow colons, as in sqlguha:cubes.
In place of a file, VARIABLE::TABLE names a table in the database whose URL is in that variable.
The clock runs from the file to the finished rules, and leaves imports out.
"""

import gc
import json
import os
import sys
from functools import partial
from importlib import import_module

from timing import report, storing
from workloads import WORKLOADS


def literals_of(workload, sizes):
    if workload.literals:
        return workload.literals
    return {name: ("subset", 1) for name in sizes if name != workload.target}


def sqlguha_cedent(literals, longest):
    entries = [
        {"attribute": name, "coefficient": coefficient, "size": [1, size]}
        for name, (coefficient, size) in literals.items()
    ]
    return {"literals": entries, "length": [1, longest]}


def sqlguha_task(workload, sizes, base, counting="auto"):
    literals = literals_of(workload, sizes)
    names = [*literals, workload.target]
    return {
        "counting": counting,
        "attributes": {name: {"order": list(range(sizes[name]))} for name in names},
        "antecedent": sqlguha_cedent(literals, workload.longest),
        "succedent": {"literals": [workload.target]},
        "quantifiers": {"base": base, "above_average": round(workload.lift - 1, 9)},
    }


def with_sqlguha(
    workload, file, sizes, base, counting="auto", count_in="auto", categories="declared"
):
    task = sqlguha_task(workload, sizes, base, counting)
    if categories == "found":
        del task["attributes"]
    if "::" not in file:
        return storing(task, source=file)
    variable, table = file.split("::")
    task["source"] = {"table": table, "count_in": count_in}
    source = spark_with(workload, table) if variable == "spark" else os.environ[variable]
    import_module("sqlguha.engines.postgres")  # it would import SQLAlchemy on the clock
    return storing(task, source=source)


def spark_with(workload, table):
    import tables
    from pyspark.sql import SparkSession

    settings = {
        "spark.ui.enabled": "false",
        "spark.sql.shuffle.partitions": "2",
        "spark.driver.memory": "4g",
    }
    session = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
    session.read.parquet(str(tables.path_of(workload.table, workload.rows))).createTempView(table)
    session.table(table).count()
    return session


def clever_cedent(literals, longest, sizes):
    kinds = {"interval": "seq", "subset": "subset"}
    attributes = [
        {"name": name, "type": kinds[kind], "minlen": 1, "maxlen": min(size, sizes[name] - 1)}
        for name, (kind, size) in literals.items()
    ]
    return {"attributes": attributes, "minlen": 1, "maxlen": longest, "type": "con"}


def with_cleverminer(workload, file, sizes, base):
    import pandas as pd
    import pyarrow.dataset  # noqa: F401  pandas would import it on the clock
    from cleverminer import cleverminer

    def mine():
        literals = literals_of(workload, sizes)
        miner = cleverminer(
            df=pd.read_parquet(file, columns=[*literals, workload.target]).astype("category"),
            proc="4ftMiner",
            quantifiers={"Base": base, "aad": workload.lift - 1},
            ante=clever_cedent(literals, workload.longest, sizes),
            succ=clever_cedent({workload.target: ("subset", 1)}, 1, sizes),
            opts={"no_automatic_data_conversions": True},
        )
        return len(miner.result["rules"])

    return mine


def with_pyfim(workload, file, sizes, base):
    import fim
    import numpy as np
    import pyarrow.parquet as pq

    if "::" in file:
        import pandas as pd
        import sqlalchemy as sa

        variable, name = file.split("::")
        read = partial(pd.read_sql, f"select * from {name}", sa.create_engine(os.environ[variable]))
    else:
        read = pq.ParquetFile(file).read

    def mine():
        gc.disable()  # the collector would double the time it takes to build the lists
        table = read()
        # An item is a column's code, plus the number of categories in the columns before it.
        first_item = dict(zip(sizes, np.cumsum([0, *sizes.values()]).tolist(), strict=False))
        items = [np.int16(table[name].to_numpy()) + first_item[name] for name in sizes]
        rows = np.column_stack(items)
        del items  # it would count towards pyfim's peak memory
        target = workload.target
        consequents = {first_item[target] + code: "c" for code in range(sizes[target])}
        rules = fim.arules(
            rows.tolist(),
            supp=-base,
            conf=0,
            zmin=2,
            zmax=workload.longest + 1,
            eval="l",
            thresh=100 * workload.lift - 1e-9,
            mode="o",
            appear={None: "a", **consequents},
            report="abl",
        )
        return len(rules)

    return mine


def main(miner, workload, file, shape):
    rows, sizes = json.loads(shape)
    name, *options = miner.split(":")
    prepare = {"sqlguha": with_sqlguha, "cleverminer": with_cleverminer, "pyfim": with_pyfim}[name]
    report(lambda: prepare(WORKLOADS[workload], file, sizes, rows // 200, *options))


if __name__ == "__main__":
    main(*sys.argv[1:])
