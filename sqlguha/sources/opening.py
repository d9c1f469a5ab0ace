"""Choosing the source that a path, a URL or a Python object stands for."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import duckdb

from sqlguha.engines.addresses import Address, is_url
from sqlguha.engines.local import Connection, Engine, Relation, connect, reason
from sqlguha.engines.opening import open_database
from sqlguha.errors import InputError, Problem, TaskError, refusal
from sqlguha.sources.base import Source
from sqlguha.sources.databases import DatabaseSource
from sqlguha.sources.delimited import DelimitedSource
from sqlguha.sources.frames import FrameSource, libraries_of
from sqlguha.sources.lines import LinesSource
from sqlguha.sources.parquet import ParquetSource
from sqlguha.sources.paths import check_relative_paths, find_files, not_found
from sqlguha.sources.records import JsonSource
from sqlguha.sources.relations import DuckDbSource
from sqlguha.sources.sequences import SequenceSource, holds_baskets
from sqlguha.sources.text import is_workbook
from sqlguha.task.model import SourceSpec
from sqlguha.task.request import Request


class _Home(NamedTuple):
    """The sources to which a key of `[source]` applies."""

    kinds: tuple[type[Source], ...]
    words: str


_CSV = _Home((DelimitedSource, LinesSource), "a CSV file")
_TEXT_TABLE = _Home((DelimitedSource, JsonSource), "a text file that holds a table")
_DATABASE = _Home((DuckDbSource, DatabaseSource), "a database")
_HOMES = {
    "columns": _Home((DelimitedSource,), "a CSV file or a sheet that holds a table"),
    "delimiter": _CSV,
    "skip": _CSV,
    "sheet": _CSV,
    "encoding": _Home((DelimitedSource, JsonSource, LinesSource), "a text file"),
    "decimal": _TEXT_TABLE,
    "date_format": _TEXT_TABLE,
    "table": _DATABASE,
    "query": _DATABASE,
}
_FORMATS = {
    **dict.fromkeys((".parquet", ".parq", ".pq"), "parquet"),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), "json"),
    **dict.fromkeys((".duckdb", ".ddb", ".db", ".sqlite", ".sqlite3"), "database"),
}
_UNREADABLE = {".zip", ".feather"}
_SQLITE_HEADER = b"SQLite format 3"


class GivenSource(NamedTuple):
    """What a caller gave as a source: keys for the task's `[source]`, or else a Python object."""

    keys: Mapping[str, object]
    python_object: object = None


def split_source(source: object) -> GivenSource:
    if isinstance(source, SourceSpec):
        return GivenSource(source.model_dump(exclude_unset=True))
    if isinstance(source, Mapping):
        return GivenSource(source)
    if type(source).__module__ == "sqlalchemy.engine.url" and hasattr(source, "render_as_string"):
        return GivenSource({"url": source.render_as_string(hide_password=False)})
    entries = source if isinstance(source, list | tuple) else [source]
    if all(isinstance(entry, str | os.PathLike) for entry in entries):
        return GivenSource({"path": source})
    return GivenSource({}, source)


def open_source(engine: Engine, request: Request) -> Source:
    """Open the Python object that was given, or else the task's source; record what was read."""
    spec = request.task.source
    if spec.path and any(map(is_url, spec.path)):
        if len(spec.path) > 1:
            raise refusal("source.path", "lists a URL among other sources. Give it on its own.")
        spec = SourceSpec(**spec.model_dump(exclude_unset=True, exclude={"path"}), url=spec.path[0])
    try:
        if request.given is None:
            if request.stored_texts is None:  # a stored run has no task file to correct
                check_relative_paths(spec, request.folder)
            source = _open_named(engine, spec, request.folder)
        else:
            source = _open_object(engine, spec, request.given)
    except duckdb.Error as error:
        raise refusal("source", f"cannot be read: {reason(error)}") from None
    _keep_used_keys(request, spec, source)
    return source


def _keep_used_keys(request: Request, spec: SourceSpec, source: Source) -> None:
    """Leave in the task only the keys that the source has used, and no password."""
    homes = _homes_elsewhere(source)
    meaningless = list(homes)
    if request.given is not None:
        meaningless += ["path", "url"]
    idle = spec.given(*meaningless)
    for key in idle:
        # A key that the task holds for its own source lapses with that source.
        has_lapsed = request.replaced and key not in request.caller_keys
        if key in homes and not has_lapsed:
            problem = f"applies only to {homes[key]}, and not to {source.description}. Remove it."
            request.problems.append(Problem(f"source.{key}", problem))
    used = spec.model_dump(exclude_unset=True, exclude=set(idle))
    if used.get("url"):
        used["url"] = str(Address(used["url"]))
    request.task = request.task.model_copy(update={"source": SourceSpec(**used)})


def _homes_elsewhere(source: Source) -> dict[str, str]:
    """The keys that mean nothing to a source, each with the sources that it is for."""
    homes = {key: home.words for key, home in _HOMES.items() if not isinstance(source, home.kinds)}
    is_text = isinstance(source, DelimitedSource | LinesSource)
    workbooks = [is_workbook(file) for file in source.files] if is_text else []
    if not any(workbooks):
        homes["sheet"] = "a workbook"
    elif all(workbooks):
        homes["delimiter"] = homes["encoding"] = "a text file"
    if isinstance(source, DuckDbSource) and source.is_relation:
        homes["table"] = homes["query"] = "a database"
    return homes


def _open_object(engine: Engine, spec: SourceSpec, given: object) -> Source:
    if isinstance(given, Connection | Relation):
        return DuckDbSource(engine, spec, given, "DuckDB relation")
    if holds_baskets(given):
        return SequenceSource(engine, spec, given)
    if isinstance(given, list | tuple):
        raise refusal(
            "source",
            "got a list that holds neither paths nor baskets. Give each basket as a list, or "
            "rows as a DataFrame.",
        )
    libraries = set(libraries_of(given))
    if "sqlalchemy" in libraries and not hasattr(given, "raw_connection"):
        raise refusal("source", f"got an SQLAlchemy {type(given).__name__}. Give an Engine.")
    if libraries & {"sqlalchemy", "pyspark"}:
        return _open_database(engine, spec, given)
    return FrameSource(engine, spec, given)


def _open_named(engine: Engine, spec: SourceSpec, folder: Path) -> Source:
    """The source that the task's own keys name."""
    if spec.url:
        return _open_database(engine, spec, Address(spec.url, folder))
    if not spec.path:
        if spec.query:
            return DuckDbSource(engine, spec, connect(), "query", owned=True)
        raise refusal(
            "source", 'is missing. Add [source] with path = "data.csv", or pass a source.'
        )
    return _open_files(engine, spec, find_files(folder, spec.path))


def _open_files(engine: Engine, spec: SourceSpec, files: list[Path]) -> Source:
    formats = {_format(file) for file in files}
    if formats == {"parquet"}:
        return ParquetSource(engine, spec, files)
    if formats == {"text"}:
        if spec.basket == "lines":
            return LinesSource(engine, spec, files)
        return DelimitedSource(engine, spec, files)
    if formats == {"json"}:
        return JsonSource(engine, spec, files)
    if len(files) > 1:
        raise refusal("source.path", "mixes kinds of file. Give only CSV, JSON or Parquet files.")
    with files[0].open("rb") as file:
        is_sqlite = file.read(len(_SQLITE_HEADER)) == _SQLITE_HEADER
    if is_sqlite:
        return _open_database(engine, spec, Address(f"sqlite:///{quote(str(files[0]))}"))
    return _duckdb_file(engine, spec, files[0])


def _open_database(engine: Engine, spec: SourceSpec, origin: object) -> Source:
    """`origin` is an `Address`, an SQLAlchemy Engine, or a Spark session or DataFrame."""
    try:
        if isinstance(origin, Address) and origin.text.startswith(("duckdb:", "sqlite:")):
            url = origin.url()
            if not url.database or url.host or url.username or url.password:
                raise InputError(f"must name a file, as in {url.drivername}:///data/bank.db.")
            if url.drivername == "duckdb":
                return _duckdb_file(engine, spec, Path(url.database))
            if not Path(url.database).is_file():
                raise InputError(not_found(Path(url.database)))
        return DatabaseSource(engine, spec, open_database(origin))
    except TaskError:
        raise
    except InputError as error:
        raise refusal("source.url", str(error)) from None


def _duckdb_file(engine: Engine, spec: SourceSpec, file: Path) -> Source:
    if not file.is_file():
        raise refusal("source.url", not_found(file))
    try:
        connection = connect(str(file.resolve()), read_only=True)
    except duckdb.Error as error:
        remedy = "If it is open for writing, close it, or pass that connection as the source."
        raise refusal("source", f"cannot open {file}: {reason(error)} {remedy}") from None
    return DuckDbSource(engine, spec, connection, str(file), owned=True)


def _format(file: Path) -> str:
    if file.suffix.lower() in _UNREADABLE:
        raise refusal("source.path", f"cannot read {file}. Save it as CSV or Parquet.")
    if not os.access(file, os.R_OK):
        raise refusal("source.path", f"may not read {file}. Check its permissions.")
    return _FORMATS.get(Path(file.name.lower().removesuffix(".gz")).suffix, "text")
