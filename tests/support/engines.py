"""Real databases to load tables into. Servers are read through an account that can only SELECT."""

import os
import secrets
import socket
import sys
import warnings
from contextlib import contextmanager
from datetime import UTC
from pathlib import Path

import duckdb
import pyarrow as pa
import pytest
import sqlalchemy as sa


def setting(name):
    """`.ci/servers` sets these."""
    value = os.environ.get(f"SQLGUHA_TEST_{name.upper()}")
    if not value and not os.environ.get("CI"):
        pytest.skip(f"needs {name}: run the tests through .ci/servers")
    assert value, f"CI must provide {name}"
    return value


class DuckDb:
    name = "duckdb"

    def __init__(self, folder):
        self._file = folder / "data.duckdb"
        self.source = {"url": f"duckdb:///{self._file}"}

    def load(self, name, table):
        with duckdb.connect(self._file) as connection:
            connection.from_arrow(table).create(name)

    def query(self, sql):
        with duckdb.connect(self._file, read_only=True) as connection:
            return connection.execute(sql).fetchall()

    def keys(self, **keys):
        """The task's [source], and what to pass as `source=`."""
        return self.source | keys, None


class Alchemy(DuckDb):
    def __init__(self, name, admin, reader):
        self.name = name
        self.admin_url = admin.render_as_string(hide_password=False)
        self.admin = sa.create_engine(admin, poolclass=sa.NullPool, isolation_level="AUTOCOMMIT")
        self.source = {"url": reader.render_as_string(hide_password=False)}

    def run(self, *statements):
        with self.admin.connect().execution_options(no_parameters=True) as connection:
            results = [connection.exec_driver_sql(sql) for sql in statements]
            return results[-1].all() if results[-1].returns_rows else None

    def query(self, sql):
        return self.run(sql)

    def _type(self, name, kind, values):
        if pa.types.is_dictionary(kind):
            return sa.Enum(*values.chunk(0).dictionary.to_pylist(), name=f"enum_{name}")
        if pa.types.is_decimal(kind):
            return sa.Numeric(kind.precision, kind.scale, asdecimal=False)
        if pa.types.is_timestamp(kind) and self.name == "mysql":
            from sqlalchemy.dialects import mysql

            return (mysql.TIMESTAMP if kind.tz else mysql.DATETIME)(fsp=6)
        if pa.types.is_timestamp(kind):
            return sa.DateTime(timezone=bool(kind.tz))
        single = sa.FLOAT if self.name == "mysql" else sa.REAL
        plain = {"int64": sa.BigInteger, "float": single, "double": sa.Double, "bool": sa.Boolean}
        return (plain | {"date32[day]": sa.Date, "string": sa.String(200)})[str(kind)]

    def _value(self, value):
        if getattr(value, "tzinfo", None) and self.name != "postgresql":
            return value.astimezone(UTC).replace(tzinfo=None)
        return None if value != value and self.name == "mysql" else value

    def load(self, name, table):
        for place, field in enumerate(table.schema):
            if self.name == "sqlite" and field.type == pa.float32():  # it has only doubles
                table = table.set_column(
                    place, field.name, table[place].cast("string").cast("double")
                )
        columns = [
            sa.Column(f.name, self._type(f.name, f.type, table[f.name]), key=f"c{place}")
            for place, f in enumerate(table.schema)
        ]
        created = sa.Table(name, sa.MetaData(), *columns)
        rows = [
            {f"c{place}": self._value(x) for place, x in enumerate(row.values())}
            for row in table.to_pylist()
        ]
        with self.admin.connect() as connection:
            if self.name == "mysql":
                connection.exec_driver_sql("set time_zone = '+00:00'")
            if self.name == "sqlite":
                connection.exec_driver_sql("pragma synchronous = off")
            created.create(connection)
            if rows:
                connection.execute(created.insert(), rows)


def sqlite(folder):
    url = sa.make_url(f"sqlite:///{folder}/data.sqlite")
    made = Alchemy("sqlite", url, url)
    made.run("pragma user_version = 1")  # makes the file, for tests that load no table
    return made


@contextmanager
def server(name):
    url = sa.make_url(setting(name))
    scratch = f"t{secrets.token_hex(4)}"
    password = secrets.token_hex(8)
    root = Alchemy(name, url, url)
    root.run(f"create database {scratch}")
    admin = url.set(database=scratch)
    made = Alchemy(name, admin, admin.set(username=scratch, password=password))
    if name == "postgresql":
        made.run(
            f"create user {scratch} password '{password}'",
            f"revoke temporary on database {scratch} from public",
            f"alter default privileges grant select on tables to {scratch}",
            f"alter default privileges grant usage on schemas to {scratch}",
        )
    else:
        made.run(
            f"create user {scratch} identified by '{password}'",
            f"grant select on {scratch}.* to {scratch}",
        )
    yield made
    force = " with (force)" if name == "postgresql" else ""
    root.run(f"drop database {scratch}{force}", f"drop user {scratch}")


class Spark:
    """A cluster with two executor processes, which also serves Spark Connect."""

    name = "spark"

    def __init__(self, folder):
        setting("spark")
        import pyspark
        from pyspark.sql import SparkSession

        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self._folder = folder
        self.url = f"sc://127.0.0.1:{port}"
        os.environ.update(
            SPARK_HOME=str(Path(pyspark.__file__).parent),
            SPARK_SCALA_VERSION="2.13",
            SPARK_LOCAL_IP="127.0.0.1",
            PYSPARK_PYTHON=sys.executable,
        )
        settings = {
            "spark.master": "local-cluster[2,1,1024]",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.sql.shuffle.partitions": "2",
            "spark.sql.session.timeZone": "America/New_York",
            "spark.sql.warehouse.dir": str(folder / "warehouse"),
            "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
            "spark.connect.grpc.binding.address": "127.0.0.1",
            "spark.connect.grpc.binding.port": str(port),
        }
        with warnings.catch_warnings(action="ignore"):
            self.session = SparkSession.builder.config(map=settings).getOrCreate()
        self.session.sparkContext.setLogLevel("OFF")

    def load(self, name, table):
        import pyarrow.parquet as pq

        pq.write_table(table, self._folder / f"{name}.parquet")
        self.session.sql(
            f"create table {name} using parquet location '{self._folder}/{name}.parquet'"
        )

    def query(self, sql):
        return self.session.sql(sql).collect()

    def keys(self, **keys):
        return keys, self.session
