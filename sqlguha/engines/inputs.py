"""Finding the files that a DuckDB query reads, so that no output takes their place."""

import glob
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from sqlguha.engines.local import Connection, Relation

_TOKEN = re.compile(r"""--[^\n]*|/\*.*?\*/|'((?:[^']|'')*)'|"((?:[^"]|"")*)"|([\w.]+)""", re.DOTALL)
"""A comment, a text, a quoted name or a bare name. The last three each have a group."""
_DEFINITIONS = """(select list([name, definition]) from (
    select view_name as name, sql as definition from duckdb_views() where not internal
    union all select function_name, macro_definition from duckdb_functions() where not internal
))"""
_ATTACHED = "(select list(path) from duckdb_databases() where path is not null)"
_VARIABLES = "(select list([name, value]) from duckdb_variables())"


def _words(sql: str) -> Iterator[str]:
    """Texts and names, since DuckDB takes either for a file.

    >>> list(_words("from 'a b.csv', c.csv -- d.csv"))
    ['from', 'a b.csv', 'c.csv']
    """
    for text, quoted, bare in _TOKEN.findall(sql):
        if text:
            yield text.replace("''", "'")
        elif quoted:
            yield quoted.replace('""', '"')
        elif bare:
            yield bare


def matching(pattern: str, folder: Path) -> list[Path]:
    """The files that a path or a glob stands for."""
    if "\0" in pattern:
        return []
    if pattern.startswith("~/"):
        pattern = str(Path.home() / pattern[2:])
    as_written = glob.glob(glob.escape(pattern), root_dir=folder)  # noqa: PTH207
    as_glob = glob.glob(pattern, root_dir=folder, recursive=True)  # noqa: PTH207
    paths = [folder / name for name in dict.fromkeys(as_written + as_glob)]
    return [path for path in paths if path.is_file()]


def named_in(sql: str, folder: Path) -> list[Path]:
    """The files whose names stand in a query."""
    return [file for word in _words(sql) for file in _files_for(word, folder)]


def _files_for(word: str, folder: Path) -> list[Path]:
    word = word.removeprefix("file://")
    # A text such as '*' or '.*' is an operand, and not meant for every file.
    if "*" in word and not re.search(r"\.\w|\w/", word):
        return []
    return matching(word, folder)


def read_by(relation: Relation, folder: Path = Path()) -> list[Path]:
    """The attached databases, and the files named by a query or by the views and macros it uses."""
    # A relation does not give away its connection, but a subquery runs on that.
    one_row = relation.limit(0).aggregate("count(*)")
    [(definitions, attached, variables)] = one_row.project(
        f"{_DEFINITIONS}, {_ATTACHED}, {_VARIABLES}"
    ).fetchall()
    meanings: dict[str, list[str]] = defaultdict(list)
    for name, sql in definitions or ():
        meanings[name.casefold()] += _words(sql or "")
    for name, value in variables or ():
        meanings[name.casefold()] += [value or "", *_words(value or "")]
    files = [Path(path) for path in attached or () if Path(path).is_file()]
    for word in _words_reached(relation.sql_query(), meanings):
        files += _files_for(word, folder)
    return list(dict.fromkeys(files))


def _words_reached(query: str, meanings: dict[str, list[str]]) -> list[str]:
    """The query's words, those that they stand for, and so on. It uses up `meanings`.

    >>> _words_reached("from main.sales", {"sales": ["from", "sales.csv"]})
    ['from', 'main.sales', 'sales.csv']
    """
    words = list(_words(query))
    for word in words:  # the list grows, and each meaning joins it once
        _, _, without_schema = word.rpartition(".")
        words += meanings.pop(without_schema.casefold(), [])
        words += meanings.pop(word.casefold(), [])
    return list(dict.fromkeys(words))


def log_files(connection: Connection) -> None:
    """Have a connection of our own note what it opens, since a query may compute a file's name."""
    connection.execute("call enable_logging('FileSystem')")


def logged_files(connection: Connection) -> list[Path]:
    query = "select distinct path from duckdb_logs_parsed('FileSystem') where op = 'OPEN'"
    paths = (Path(path) for (path,) in connection.execute(query).fetchall())
    return [path for path in paths if path.is_file()]
