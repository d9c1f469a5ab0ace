"""New data is read as a run's own was, and is refused if it was recoded."""

import io
from dataclasses import replace

import pandas as pd
import pyarrow as pa
import pytest

import sqlguha
from sqlguha.store.reader import Reader
from tests.support.helpers import SHARED, cli, needs_shared, simple_task

LINES = {"basket": "lines"}


@pytest.fixture
def saved(tmp_path):
    def save(text):
        file = tmp_path / f"{len(list(tmp_path.iterdir()))}.csv"
        file.write_text(text, "utf-8")
        return file

    return save


@pytest.fixture
def mined(saved):
    def mine(content, antecedent="x", succedent="y", **source):
        task = simple_task(antecedent, succedent, quantifiers={"base": 1}, source=source)
        return sqlguha.mine(task, source=saved(content))

    return mine


@pytest.fixture
def without_reading(monkeypatch):
    """As a run of format 3 comes back from the store."""
    load = Reader.load
    monkeypatch.setattr(Reader, "load", lambda *given: replace(load(*given), reading={}))


def fired(run, source):
    return sorted(run.apply(source).project("row, rule").fetchall())


def counts(run, source):
    return dict(run.check(source).rules.project("rule, a").fetchall())


def test_a_stray_word_does_not_change_a_type(mined, saved, caplog):
    run = mined("x,y\nTRUE,u\nFALSE,v\n")
    new = saved("x,y\nTRUE,u\nFALSE,v\nunknown,u\n")
    assert counts(run, new) == {"x(true) ⇒ y(u)": 1, "x(false) ⇒ y(v)": 1}
    assert "unknown in 1 row with values such as 'unknown'" in str(run.check(new).notes)
    assert fired(run, new) == [(1, "x(true) ⇒ y(u)"), (2, "x(false) ⇒ y(v)")]
    assert "'unknown'" in caplog.text


DAYS = "x,y\n01/02/2024,u\n13/02/2024,v\n"
COMMAS = "x;y\n1,250;1,5\n2,500;3,5\n"


@pytest.mark.parametrize(
    ("old", "new", "rule"),
    [
        (COMMAS, "x\n1,250\n", "x(1.25) ⇒ y(1.5)"),
        (COMMAS, "x,y\n1.250,1.5\n", "x(1.25) ⇒ y(1.5)"),
        (COMMAS, "x;y\n1.250;1.5\n", "x(1.25) ⇒ y(1.5)"),
        ("x;y\n1.250,5;u\n2.000;v\n", "x;y\n2.000;v\n", "x(2000) ⇒ y(v)"),
        ("x,y\n1.50,u\n2,v\n", "x,y\n1.50,u\nn.a.,v\n", "x(1.5) ⇒ y(u)"),
        ("x,y\n5,u\n7,v\n", "x,y\n$5,u\n", "x(5) ⇒ y(u)"),
        ("x,y\n3.1,u\n3.10,v\n", "x,y\n3.10,v\n", "x(3.10) ⇒ y(v)"),
        (DAYS, "x,y\n01/02/2024,u\n", "x(2024-02-01) ⇒ y(u)"),
        (DAYS, "x,y\n01/02/2024,u\nsoon,v\n", "x(2024-02-01) ⇒ y(u)"),
        (DAYS, "x;y\n1.2.2024;u\n", "x(2024-02-01) ⇒ y(u)"),
        (DAYS, "x,y\n02/13/2024,u\n", "x(2024-02-13) ⇒ y(v)"),
        ("x,y\n15/03/30,u\n15/03/75,v\n", "x,y\n15/03/30,u\n", "x(1930-03-15) ⇒ y(u)"),
        ("x,y\n8:00,u\n9:00,v\n", "x,y\n8:00,u\nlate,v\n", "x(08:00:00) ⇒ y(u)"),
    ],
)
def test_the_stored_reading_settles_what_new_data_leaves_open(mined, saved, old, new, rule):
    assert fired(mined(old), saved(new)) == [(1, rule)]


def test_the_keys_of_a_task_give_way_to_a_clean_file_and_the_callers_win(mined, saved):
    run = mined(
        "x;y\n1,5;01/02/2024\n2;03/04/2024\n", delimiter=";", decimal=",", date_format="%d/%m/%Y"
    )
    rule = "x(1.5) ⇒ y(2024-02-01)"
    assert counts(run, saved("x,y\n1.5,1 Feb 2024\n"))[rule] == 1
    assert counts(run, saved("x;y\n1,500;01/02/2024\n"))[rule] == 1
    new = {"path": saved("x;y\n1,5;02/01/2024\n"), "date_format": "%m/%d/%Y"}
    assert counts(run, new)[rule] == 1


TYPED = "x,y\n13/02/2024,TRUE\n01/03/2024,FALSE\n"


@pytest.mark.slow
def test_a_frame_or_parquet_in_place_of_a_file_and_the_reverse(mined, saved, tmp_path):
    expected = {"x(2024-02-13) ⇒ y(true)": 1, "x(2024-03-01) ⇒ y(false)": 1}
    texts = pd.read_csv(io.StringIO(TYPED), dtype=str)
    typed = pd.read_csv(io.StringIO(TYPED), parse_dates=["x"], dayfirst=True)
    typed.to_parquet(tmp_path / "new.parquet")
    run = mined(TYPED)
    for new in texts, texts.astype("category"), typed, tmp_path / "new.parquet":
        assert counts(run, new) == expected
    run = sqlguha.mine(simple_task(), source=typed)
    assert counts(run, saved(TYPED + "never,perhaps\n")) == expected
    assert fired(mined("x,y\n7,u\nA,v\n"), pd.DataFrame({"x": [7.0]})) == [(1, "x(7) ⇒ y(u)")]


def test_new_data_needs_only_the_declared_text_that_the_rules_use(mined, saved):
    run = mined("x,y\n2.50,1.0\n4.20,2.0\n", text=["x", "y"])
    for new in saved("x\n2.50\n"), pd.DataFrame({"x": ["2.50"]}):
        assert fired(run, new) == [(1, "x(2.50) ⇒ y(1.0)")]


def test_the_remedy_for_letter_case_works(mined, saved):
    new = {"path": saved("x,y\nA,u\n"), "merge_case": True}
    assert fired(mined("x,y\na,u\nb,v\n"), new) == [(1, "x(a) ⇒ y(u)")]


def test_a_disjunction_fires_only_where_it_was_counted(saved):
    task = simple_task(missing="known")
    task["antecedent"] = {"literals": ["p", "q"], "length": [2, 2], "connective": "or"}
    run = sqlguha.mine(task, source=saved("p,q,y\na,c,u\na,,u\nb,d,v\n"))
    assert {row for row, _ in fired(run, None)} == {1, 3}


@pytest.mark.slow
def test_a_run_without_a_reading_goes_by_its_categories(mined, saved, without_reading):
    new = saved("x,y\nTRUE,u\nunknown,u\n")
    assert fired(mined("x,y\nTRUE,u\nFALSE,v\n"), new) == [(1, "x(true) ⇒ y(u)")]
    assert len(fired(mined(COMMAS), None)) == 2
    run = mined("whole milk,jam\n", "whole milk", "jam", **LINES)
    assert fired(run, saved("whole milk\nbun\n")) == [(1, "whole milk ⇒ jam")]


@pytest.mark.parametrize(
    ("old", "item", "new"),
    [
        ("whole milk,jam\n", "whole milk", "whole milk\nbun\n"),
        ("whole milk,jam\n", "whole milk", "whole milk;jam\nbun\n"),
        ("milk,jam\nbun\n", "milk", "milk\nsoya milk\n"),
        ("milk,jam\nbun\n", "milk", "milk jam\nbun\n"),
        ("milk jam\nbun\n", "milk", "milk,jam\nbun\n"),
    ],
)
def test_baskets_are_split_as_the_old_were(mined, saved, old, item, new):
    assert fired(mined(old, item, "jam", **LINES), saved(new)) == [(1, f"{item} ⇒ jam")]


def table(*values, name="x"):
    return f"{name},y\n" + "".join(f"{value},{'uv'[n % 2]}\n" for n, value in enumerate(values))


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        (["yes", "no"], ["1", "0"], "'0', '1'"),
        (["TRUE", "FALSE"], ["1", "0"], "'0', '1'"),
        (["1", "0"], ["yes", "no"], "'no', 'yes'"),
        (["low", "high"], ["low."], "'low.'"),
        (["Jan", "Feb"], ["JAN"], "merge_case=true"),
        (["Jan", "Feb"], ["3", "4"], "'3', '4'"),
        (["M", "F"], ["male", "female"], "'female', 'male'"),
        (["a", "b", "c"], ["p"] * 99 + ["a"], "'p' in 99 of 100 rows"),
    ],
)
def test_a_recoded_column_is_refused(mined, saved, old, new, named):
    run = mined(table(*old))
    file = saved(table(*new))
    for command in run.check, run.apply:
        for source in file, pd.read_csv(file):
            with pytest.raises(sqlguha.InputError, match=r"\bx\b") as caught:
                command(source)
            assert named in str(caught.value)


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("x", ["a", "b"], ["a", "b", "c"] * 20),
        ("x", ["a", "b"], ["c"]),
        ("x", ["may", "jun"], ["jul", "aug"] * 20),
        ("x", ["2024-01", "2024-02"], ["2024-03"] * 20),
        ("x", ["2023", "2024"], ["2025"] * 20),
        ("x", ["2024-01-30", "2024-01-31"], ["2024-02-01", "2024-02-02"] * 20),
        ("month", ["1", "2"], ["3", "4"] * 20),
    ],
)
def test_new_categories_and_periods_get_a_note(mined, saved, name, old, new):
    checked = mined(table(*old, name=name), name).check(saved(table(*new, name=name)))
    [note] = [note for note in checked.notes if "never saw" in note]
    assert note.startswith(name)
    assert repr(new[-1]) in note


@pytest.mark.parametrize("engine", ["sqlite", "postgresql", "mysql"], indirect=True)
@pytest.mark.parametrize("count_in", ["source", "local"])
def test_a_recoded_column_of_a_database_is_refused(mined, engine, count_in):
    run = mined("x,y\nyes,u\nno,v\n")
    engine.load(f"recoded_{count_in}", pa.table({"x": ["Y", "N", "N"], "y": ["u", "v", "v"]}))
    keys, _ = engine.keys(table=f"recoded_{count_in}")
    with pytest.raises(sqlguha.InputError, match="'x' has 'N', 'Y' in 3 of 3 rows"):
        run.check(keys | {"count_in": count_in})


def test_values_that_a_task_never_listed_are_no_recoding(saved):
    task = simple_task(attributes={"x": {"groups": {"near": ["Brno"]}, "other": "far"}})
    run = sqlguha.mine(task, source=saved(table("Brno", "Most")))
    assert counts(run, saved(table(*["Most"] * 50)))["x(far) ⇒ y(v)"] == 25


def test_baskets_of_other_items_are_refused(mined, saved):
    run = mined("milk,jam\nbun\n", "milk", "jam", **LINES)
    assert fired(run, saved("bun\n" * 50)) == fired(run, saved("tea\n")) == []
    for new in saved("17,23\n" * 20), [["MILK"]]:
        with pytest.raises(sqlguha.InputError, match="where the run had 'bun', 'jam', 'milk'"):
            run.apply(new)


@needs_shared
def test_the_labels_of_adults_test_file_are_named(tmp_path):
    columns = "age,work,w,school,years,marital,job,role,race,sex,gain,loss,hours,land,income"
    (tmp_path / "t.toml").write_text(
        'antecedent.literals = ["sex"]\nsuccedent.literals = ["income"]'
    )
    adult = SHARED / "data/adult"
    cli(tmp_path, "mine", "t.toml", "--source", adult / "adult.data", "--set", f"columns={columns}")
    status, _, err = cli(tmp_path, "check", "--source", adult / "adult-test.csv")
    assert status == 2
    assert "'income' has '<=50K.', '>50K.'" in err


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("x,y\na,u\n,\nb,v\n", [1, 3]),
        ("Title\n\nx,y\na,u\n\n  \nb,v\n\n", [1, 4]),
        ('x,y\na,"u\n\nu"\nx,y\nb,v\n', [1, 3]),
        ("x\na\n\nb\n", [1, 3]),
    ],
)
def test_rows_are_numbered_as_the_file_has_them(mined, saved, text, rows):
    assert [row for row, _ in fired(mined("x,y\na,u\nb,v\n"), saved(text))] == rows


def test_lines_are_numbered_as_the_file_has_them(mined, saved):
    run = mined("milk,jam\n", "milk", "jam", **LINES)
    assert [row for row, _ in fired(run, saved("\nmilk\n,\n\nmilk,jam\n"))] == [2, 5]


@pytest.mark.parametrize(
    ("index", "columns", "expected"),
    [
        ([40, 7], "index", (7,)),
        (["p", "q"], "index", ("q",)),
        (pd.period_range("2024-01", periods=2, freq="M"), "index", ("2024-02",)),
        (pd.MultiIndex.from_tuples([("p", 1), ("q", 2)]), "index1, index2", ("q", 2)),
    ],
)
def test_a_frames_index_is_given(mined, index, columns, expected):
    frame = pd.DataFrame({"x": [None, "b"]}, index=index)
    found = mined("x,y\na,u\nb,v\n").apply(frame).project(f"row, {columns}").fetchall()
    assert found == [(2, *expected)]
