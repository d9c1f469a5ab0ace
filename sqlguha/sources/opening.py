"""Choosing the source that a path, a URL or a Python object stands for."""

import glob
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

import duckdb

from sqlguha.engines.addresses import Address, is_url
from sqlguha.engines.inputs import matching
from sqlguha.engines.local import Connection, Engine, Relation, connect, reason
from sqlguha.engines.opening import open_database
from sqlguha.errors import InputError, Problem, TaskError, refusal, suggest
from sqlguha.sources.base import Source
from sqlguha.sources.databases import DatabaseSource
from sqlguha.sources.delimited import DelimitedSource
from sqlguha.sources.frames import FrameSource, SequenceSource, holds_baskets, libraries_of
from sqlguha.sources.lines import LinesSource
from sqlguha.sources.parquet import ParquetSource
from sqlguha.sources.records import JsonSource
from sqlguha.sources.text import is_workbook
from sqlguha.sources.typed import DuckDbSource
from sqlguha.task.model import SourceSpec
from sqlguha.task.request import Request

_TABLES = (DelimitedSource, JsonSource)
_KEYS: dict[str, tuple[tuple[type[Source], ...], str]] = {
    "columns": ((DelimitedSource,), "a CSV file or a sheet that holds a table"),
    **dict.fromkeys(("delimiter", "skip", "sheet"), ((DelimitedSource, LinesSource), "a CSV file")),
    "encoding": ((*_TABLES, LinesSource), "a text file"),
    **dict.fromkeys(("decimal", "date_format"), (_TABLES, "a text file that holds a table")),
    **dict.fromkeys(("table", "query"), ((DuckDbSource, DatabaseSource), "a database")),
}
"""The sources to which each key applies."""
_FORMATS = {
    **dict.fromkeys((".parquet", ".parq", ".pq"), "parquet"),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), "json"),
    **dict.fromkeys((".duckdb", ".ddb", ".db", ".sqlite", ".sqlite3"), "database"),
}
_UNREADABLE = {".zip", ".feather"}


def split_source(source: Any) -> tuple[Mapping[str, Any], Any]:
    """What a caller gave as a source: keys for the task's `[source]`, or else a Python object."""
    if isinstance(source, SourceSpec):
        return source.model_dump(exclude_unset=True), None
    if isinstance(source, Mapping):
        return source, None
    if type(source).__module__ == "sqlalchemy.engine.url":
        return {"url": source.render_as_string(hide_password=False)}, None
    if isinstance(source, list | tuple) and not all(
        isinstance(entry, str | os.PathLike) for entry in source
    ):
        return {}, source
    if isinstance(source, str | os.PathLike | list | tuple):
        return {"path": source}, None
    return {}, source


def open_source(engine: Engine, request: Request) -> Source:
    """Open the Python object that was given, or else the task's source; record what was read."""
    given = request.given
    spec = request.task.source
    if spec.path and any(map(is_url, spec.path)):
        if len(spec.path) > 1:
            raise refusal("source.path", "lists a URL among other sources. Give it on its own.")
        spec = SourceSpec(**spec.model_dump(exclude_unset=True, exclude={"path"}), url=spec.path[0])
    try:
        if request.stored_texts is None:
            _check_paths(spec, request)
        source = _open(engine, spec, request.folder, given)
    except duckdb.Error as error:
        raise refusal("source", f"cannot be read: {reason(error)}") from None
    homes = _homes_elsewhere(source)
    idle = spec.given(*homes, *(() if given is None else ("path", "url")))
    for key in idle:
        # A key that the task holds for its own source lapses with that source.
        if key in homes and (key in request.caller_keys or not request.replaced):
            problem = f"applies only to {homes[key]}, and not to {source.description}. Remove it."
            request.problems.append(Problem(f"source.{key}", problem))
    used = spec.model_dump(exclude_unset=True, exclude=set(idle))
    used |= {"url": str(Address(used["url"]))} if used.get("url") else {}
    request.task = request.task.model_copy(update={"source": SourceSpec(**used)})
    return source


def _homes_elsewhere(source: Source) -> dict[str, str]:
    """The keys that mean nothing to a source, each with the sources that it is for."""
    homes = {key: home for key, (kinds, home) in _KEYS.items() if not isinstance(source, kinds)}
    is_text = isinstance(source, DelimitedSource | LinesSource)
    workbooks = [is_workbook(file) for file in source.files] if is_text else []
    if not any(workbooks):
        homes["sheet"] = "a workbook"
    elif all(workbooks):
        homes["delimiter"] = homes["encoding"] = "a text file"
    if isinstance(source, DuckDbSource) and source.is_relation:
        homes["table"] = homes["query"] = "a database"
    return homes


def _open(engine: Engine, spec: SourceSpec, folder: Path, given: Any) -> Source:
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
        return _remote(engine, spec, given)
    if given is not None:
        return FrameSource(engine, spec, given)
    if spec.url:
        return _remote(engine, spec, Address(spec.url, folder))
    if not spec.path:
        if spec.query:
            return DuckDbSource(engine, spec, connect(), "query", owned=True)
        raise refusal(
            "source", 'is missing. Add [source] with path = "data.csv", or pass a source.'
        )
    files = _each_once([file for pattern in spec.path for file in _files(folder, pattern)])
    formats = {_format(file) for file in files}
    if formats == {"parquet"}:
        return ParquetSource(engine, spec, files)
    if formats == {"text"}:
        return (LinesSource if spec.basket == "lines" else DelimitedSource)(engine, spec, files)
    if formats == {"json"}:
        return JsonSource(engine, spec, files)
    if len(files) > 1:
        raise refusal("source.path", "mixes kinds of file. Give only CSV, JSON or Parquet files.")
    with files[0].open("rb") as file:
        if file.read(15) != b"SQLite format 3":
            return _database(engine, spec, files[0])
    return _remote(engine, spec, Address(f"sqlite:///{quote(str(files[0]))}"))


def _remote(engine: Engine, spec: SourceSpec, origin: Any) -> Source:
    try:
        if isinstance(origin, Address) and origin.text.startswith(("duckdb:", "sqlite:")):
            url = origin.url()
            if not url.database or url.host or url.username or url.password:
                raise InputError(f"must name a file, as in {url.drivername}:///data/bank.db.")
            if url.drivername == "duckdb":
                return _database(engine, spec, Path(url.database))
            if not Path(url.database).is_file():
                raise InputError(_not_found(Path(url.database)))
        return DatabaseSource(engine, spec, open_database(origin))
    except InputError as error:
        raise error if isinstance(error, TaskError) else refusal("source.url", str(error)) from None


def _database(engine: Engine, spec: SourceSpec, file: Path) -> Source:
    if not file.is_file():
        raise refusal("source.url", _not_found(file))
    try:
        connection = connect(str(file.resolve()), read_only=True)
    except duckdb.Error as error:
        remedy = "If it is open for writing, close it, or pass that connection as the source."
        raise refusal("source", f"cannot open {file}: {reason(error)} {remedy}") from None
    return DuckDbSource(engine, spec, connection, str(file), owned=True)


def _each_once(files: list[Path]) -> list[Path]:
    """A file may be listed, and also matched by a glob or reached through a link."""
    first_names: dict[Path, Path] = {}
    for file in files:
        first_names.setdefault(file.resolve(), file)
    return list(first_names.values())


def _check_paths(spec: SourceSpec, request: Request) -> None:
    """Explain a path that is not found from the task's folder, where that is another one."""
    folder = request.folder
    if request.given is not None or folder.resolve() == Path.cwd():
        return
    for pattern in spec.path or ():
        path = Path(pattern).expanduser()
        if path.is_absolute() or (folder / path).exists() or matching(pattern, folder):
            continue
        cause = f"no file {folder / path}: a path starts from the task's folder."
        if not matching(pattern, Path()):
            raise refusal("source.path", f"{cause} {_nearest(folder / path)}")
        corrected = [
            _from_folder(other, folder) if not matching(other, folder) else other
            for other in spec.path or ()
        ]
        line = json.dumps(corrected if len(corrected) > 1 else corrected[0], ensure_ascii=False)
        raise refusal("source.path", f"{cause} Under [source], write path = {line}")
    if spec.url and spec.url.startswith(("duckdb:///", "sqlite:///")):
        scheme, _, file = spec.url.partition(":///")
        if Path(file).is_file() and not (folder / file).exists():
            line = json.dumps(f"{scheme}:///{_from_folder(file, folder)}", ensure_ascii=False)
            cause = f"no file {folder / file}: a path starts from the task's folder."
            raise refusal("source.url", f"{cause} Under [source], write url = {line}")


def _from_folder(pattern: str, folder: Path) -> str:
    return Path(os.path.relpath(pattern, folder.resolve())).as_posix()


def _files(folder: Path, pattern: str) -> list[Path]:
    path = folder / Path(pattern).expanduser()
    if path.is_dir():
        raise refusal("source.path", f"{path} is a folder. Give a file or a glob: {path}/*.csv")
    if path.is_file():
        return [_tidy(path)]
    if path.exists():
        raise refusal("source.path", f"{path} is a pipe or a device. Save it to a file first.")
    matches = glob.glob(str(Path(pattern).expanduser()), root_dir=folder, recursive=True)  # noqa: PTH207
    if files := sorted(folder / match for match in matches if (folder / match).is_file()):
        return files
    raise refusal("source.path", _not_found(path))


def _tidy(path: Path) -> Path:
    """`tasks/../data.csv` as `data.csv`, unless a link makes that another file."""
    short = Path(os.path.normpath(path))
    return short if short.exists() and short.samefile(path) else path


def _not_found(path: Path) -> str:
    return f"no file {path}. {_nearest(path)}"


def _nearest(path: Path) -> str:
    remedy = suggest(path.name, (other.name for other in path.parent.glob(f"*{path.suffix}")))
    return remedy if remedy.startswith("Did") else "Check the path."


def _format(file: Path) -> str:
    if file.suffix.lower() in _UNREADABLE:
        raise refusal("source.path", f"cannot read {file}. Save it as CSV or Parquet.")
    if not os.access(file, os.R_OK):
        raise refusal("source.path", f"may not read {file}. Check its permissions.")
    return _FORMATS.get(Path(file.name.lower().removesuffix(".gz")).suffix, "text")
