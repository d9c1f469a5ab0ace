"""The engines that tests share, and the tiers into which tests fall.

A test is in the quick tier unless it is marked for another, as `pyproject.toml` lists them. Of a
test with many cases only the first is quick, or as many as its marker `quick_cases` says.
"""

import os
from collections import defaultdict
from importlib.util import find_spec

import pytest

from tests.support import engines
from tests.support.helpers import SHARED

SERVERS = {"postgresql", "mysql", "spark"}


def needs_server(item):
    names = {name.removesuffix("_engine") for name in getattr(item, "fixturenames", ())}
    if hasattr(item, "callspec"):
        names.add(item.callspec.params.get("engine"))
    return bool(names & SERVERS)


@pytest.hookimpl(tryfirst=True)  # before `-m` chooses among them
def pytest_collection_modifyitems(items):
    cases_of_test = defaultdict(list)
    for item in items:
        if needs_server(item):
            item.add_marker("server")
        else:
            cases_of_test[item.nodeid.partition("[")[0]].append(item)
    for cases in cases_of_test.values():
        marker = cases[0].get_closest_marker("quick_cases")
        [quick_cases] = marker.args if marker else [1]
        for case in cases[quick_cases:]:
            case.add_marker("slow")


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


def pytest_runtest_setup(item):
    """With CI set, a test that lacks what it needs fails instead."""
    if os.environ.get("CI"):
        return
    if item.get_closest_marker("data") and not SHARED.is_dir():
        pytest.skip("needs the public data in ../shared")
    if item.get_closest_marker("peer") and not find_spec("cleverminer"):
        pytest.skip("needs the extra `peers`")
