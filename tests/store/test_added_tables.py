"""A store takes the tables and views of a procedure that is registered after it was made."""

from contextlib import contextmanager

import pyarrow as pa
import pytest

import sqlguha
from sqlguha.procedures import registry
from sqlguha.procedures.fourft import FourFt
from sqlguha.store import schema, views, writer
from tests.store.scratch import ScratchStore, everywhere
from tests.support.helpers import simple_task

TINY = {"task": simple_task(), "source": pa.table({"x": list("aab"), "y": list("uvv")})}
NOTES = """
select run_id, note, len(sizes) as n, n > 1 as is_long, 'inf'::double as score from guha_notes
"""
NOTED_LITERALS = "select run_id, 'note' as role, note as category from guha_notes"
RUN_NAMES = "select run_id, name from guha_runs"


def note_of(run_id):
    return (run_id, "é'", 2, True, float("inf"))


@contextmanager
def registered(table="guha_notes"):
    """What the store sees of a procedure with a table, a view, and literals of its own."""
    built_in_queries = views.queries
    write = writer.write

    def queries():
        built_in = built_in_queries()
        literals = f"from ({built_in['rule_literals']}) union all by name {NOTED_LITERALS}"
        return {**built_in, "rule_literals": literals, "notes": NOTES}

    def write_with_a_note(session, *arguments):
        run_id = write(session, *arguments)
        session.run(f"insert into guha_notes values ({run_id}, 'é''', [3, 4])")
        return run_id

    with pytest.MonkeyPatch.context() as patch:
        columns = "run_id integer not null, note varchar, sizes bigint[]"
        patch.setattr(views, "added_tables", lambda: {table: columns})
        patch.setattr(views, "queries", queries)
        patch.setattr(writer, "write", write_with_a_note)
        yield


class Store(ScratchStore):
    def mine(self):
        return sqlguha.mine(**TINY, store=self.url).run_id

    def sql(self, query):
        with sqlguha.Store(self.url) as opened:
            return opened.sql(query).fetchall()

    def runs_in_client(self, relation):
        if relation == "guha_notes" and not self.is_file:
            relation = "guha_added_notes"
        return {run_id for (run_id,) in self.client(relation, "run_id")}


@pytest.fixture
def store(engine, tmp_path):
    """With one run, from before any registration."""
    store = Store(engine, tmp_path)
    store.mine()
    return store


@everywhere
def test_an_earlier_store_is_read_as_it_is_and_gains_the_table_when_written(store):
    with registered():
        assert store.sql("from notes") == []
        assert store.sql("select count(*) from rules") == [(3,)]
        with pytest.raises(Exception, match="notes"):
            store.runs_in_client("notes")

        assert store.mine() == 2
        assert store.sql("from notes") == [note_of(2)]
        assert store.sql("select sizes from guha_notes") == [([3, 4],)]
        assert store.runs_in_client("notes") == {2}

        sqlguha.delete(2, store=store.url)
        assert store.runs_in_client("guha_notes") == set()


@everywhere
def test_a_store_stays_whole_where_the_procedure_is_not_registered(store):
    literals = "from rule_literals where run_id < 4 order by all"
    with registered():
        store.mine()
        store.mine()
        all_literals = store.sql(literals)
    assert any("note" in row for row in all_literals)

    assert store.mine() == 4
    assert store.sql("from notes order by run_id") == [note_of(2), note_of(3)]
    assert store.sql(literals) == all_literals

    sqlguha.delete(2, store=store.url)
    assert store.runs_in_client("guha_notes") == {3}
    assert store.runs_in_client("notes") == {3}
    assert store.runs_in_client("rule_literals") == {1, 3, 4}


@everywhere
def test_a_procedure_may_bring_a_view_and_no_table(store, request):
    class WithAView(FourFt):
        name = "with a view"
        listing = FourFt.listing._replace(view="named")

        def view_query(self):
            return RUN_NAMES

    registry.register(WithAView())
    request.addfinalizer(lambda: registry.unregister(WithAView.name))
    assert store.sql("select run_id from named") == [(1,)]
    store.mine()
    assert 2 in store.runs_in_client("named")


def test_a_released_file_takes_the_table_along_with_the_migrations():
    with registered(), schema.scratch_session() as session:
        schema.create_tables(session, 3)
        session.run("insert into guha_format values (3)")
        schema.bring_up_to_date(session, "memory")
        assert session.rows("from notes") == []
        assert schema.catalog_of(session, "memory").version == schema.current_format()


def test_an_up_to_date_store_is_only_asked_what_it_holds():
    with schema.scratch_session() as session:
        schema.bring_up_to_date(session, "memory")
        session.run = lambda statement: pytest.fail(statement)
        schema.bring_up_to_date(session, "memory")


def test_a_table_that_no_delete_would_find_is_refused():
    with registered(table="jottings"), pytest.raises(ValueError, match="must start with guha_"):
        schema.view_columns()
