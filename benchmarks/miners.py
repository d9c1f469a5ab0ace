"""One miner on one workload, in a process of its own. Prints its figures as JSON.

    python benchmarks/miners.py MINER WORKLOAD FILE SIZES

In place of a file, VARIABLE::TABLE names a table in the database whose URL is in that variable.
The clock runs from the file to the finished rules, and leaves imports out.
"""

import contextlib
import gc
import io
import json
import os
import re
import signal
import sys
import tempfile
import time
from functools import partial
from importlib import import_module
from pathlib import Path

from workloads import CUT_OFF, WORKLOADS


def literals_of(workload, sizes):
    return workload.literals or {name: ("subset", 1) for name in sizes if name != workload.target}


def sqlguha_task(workload, sizes, base, counting="auto"):
    literals = literals_of(workload, sizes)
    return {
        "counting": counting,
        "attributes": {n: {"order": list(range(sizes[n]))} for n in (*literals, workload.target)},
        "antecedent": {
            "length": [1, workload.longest],
            "literals": [
                {"attribute": name, "coefficient": kind, "size": [1, size]}
                for name, (kind, size) in literals.items()
            ],
        },
        "succedent": {"literals": [workload.target]},
        "quantifiers": {"base": base, "above_average": round(workload.lift - 1, 9)},
    }


def with_sqlguha(workload, file, sizes, base, counting="auto", count_in="auto", declared="yes"):
    task, source = sqlguha_task(workload, sizes, base, counting), file
    if declared == "no":
        del task["attributes"]
    if "::" in file:
        variable, table = file.split("::")
        task["source"] = {"table": table, "count_in": count_in}
        source = os.environ[variable] if variable != "spark" else spark_with(workload, table)
        import_module("sqlguha.engines.postgres")  # with SQLAlchemy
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
        first = dict(zip(sizes, np.cumsum([0, *sizes.values()]).tolist(), strict=False))
        rows = np.column_stack([np.int16(table[name].to_numpy()) + first[name] for name in sizes])
        heads = {first[workload.target] + code: "c" for code in range(sizes[workload.target])}
        rules = fim.arules(
            rows.tolist(),
            supp=-base,
            conf=0,
            zmin=2,
            zmax=workload.longest + 1,
            eval="l",
            thresh=100 * workload.lift - 1e-9,
            mode="o",
            appear={None: "a", **heads},
            report="abl",
        )
        return len(rules)

    return mine


def report(prepare):
    """Time the function that `prepare` returns."""
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        mine = prepare()
        signal.alarm(CUT_OFF)  # ends the process, even inside a peer's C code
        started = time.perf_counter()
        rules = mine()
        seconds = time.perf_counter() - started
    # ru_maxrss would include the parent's memory at the time of the fork.
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    print(json.dumps({"rules": rules, "seconds": seconds, "megabytes": int(peak) * 1024 / 1e6}))


def storing(task, **keys):
    from sqlguha import mine

    folder = tempfile.TemporaryDirectory()
    return lambda: len(mine(task, store=Path(folder.name, "rules.duckdb"), **keys))


def main(miner, workload, file, shape):
    rows, sizes = json.loads(shape)
    name, *options = miner.split(":")
    prepare = {"sqlguha": with_sqlguha, "cleverminer": with_cleverminer, "pyfim": with_pyfim}[name]
    report(lambda: prepare(WORKLOADS[workload], file, sizes, rows // 200, *options))


if __name__ == "__main__":
    main(*sys.argv[1:])
