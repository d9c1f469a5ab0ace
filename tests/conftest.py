import pytest

from tests.support import engines


@pytest.fixture(scope="session")
def duckdb_engine(tmp_path_factory):
    return engines.DuckDb(tmp_path_factory.mktemp("duckdb"))


@pytest.fixture(scope="session")
def sqlite_engine(tmp_path_factory):
    return engines.sqlite(tmp_path_factory.mktemp("sqlite"))


@pytest.fixture(scope="session")
def postgresql_engine():
    with engines.server("postgresql") as made:
        yield made


@pytest.fixture(scope="session")
def mysql_engine():
    with engines.server("mysql") as made:
        yield made


@pytest.fixture(scope="session")
def spark_engine(tmp_path_factory):
    made = engines.Spark(tmp_path_factory.mktemp("spark"))
    yield made
    made.session.stop()


@pytest.fixture(scope="session")
def engine(request):
    """The engine named by an indirect parameter."""
    return request.getfixturevalue(f"{request.param}_engine")
