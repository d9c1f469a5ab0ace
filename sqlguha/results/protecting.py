"""Keeping output away from the store and from every file that a run read."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from pathlib import Path

import duckdb

from sqlguha.engines import inputs
from sqlguha.engines.addresses import Address, is_url
from sqlguha.engines.local import Connection, Relation, connect, is_one_query
from sqlguha.engines.spelling import name
from sqlguha.errors import InputError
from sqlguha.store.reader import Reader
from sqlguha.task.model import SourceSpec


def protect(store: Reader, file: str | os.PathLike[str], source: object) -> None:
    """`source` is what `check` or `apply` read in place of a run's own, if anything."""
    path = Path(file).expanduser()
    if not path.exists():
        return
    for role, other in _protected(store, source):
        with suppress(OSError):  # it may be gone, or another user's
            if path.samefile(other):
                raise InputError(
                    f"{file} is {role}, which is never written over. Choose another file."
                )


def _protected(store: Reader, source: object) -> Iterator[tuple[str, Path]]:
    """Each file, with what it is to the user."""
    if store.file:
        yield "the store", Path(store.file)
    recorded = store.sql("select run_id, path from guha_inputs").fetchall()
    for run_id, path in recorded:
        yield f"a source of run {run_id}", Path(path)
    with_inputs = {run_id for run_id, _ in recorded}
    keys = _keys_of(source)
    runs = store.sql(
        "select run_id, name, task, folder from runs left join guha_origins using (run_id)"
    ).fetchall()
    for run_id, task_name, task, stored_folder in runs:
        # If the folder has moved, the user is most likely in it.
        moved = not stored_folder or not os.path.isdir(stored_folder)  # noqa: PTH112
        folder = Path() if moved else Path(stored_folder)
        # The folder is the task's, unless the caller gave the source.
        for pattern in (Path(task_name).name, task_name):
            for path in inputs.matching(pattern, folder):
                yield f"the task of run {run_id}", path
        stored_keys = json.loads(task).get("source", {})
        find = _named if run_id in with_inputs and not moved else _reached
        for path in find(stored_keys, folder):
            yield f"a source of run {run_id}", path
        for path in _reached_instead(keys, stored_keys, folder):
            yield "the source", path
    if isinstance(source, Relation):
        for path in inputs.read_by(source):
            yield "the source", path


def _reached_instead(
    keys: Mapping[str, object], stored_keys: Mapping[str, object], folder: Path
) -> list[Path]:
    """The files that are read once a caller's keys are laid over those of a run."""
    if not keys:
        return []
    origin = keys if keys.keys() & {"path", "url"} else stored_keys
    choice = keys if keys.keys() & {"table", "query"} else stored_keys
    merged = {key: origin.get(key) for key in ("path", "url")}
    merged |= {key: choice.get(key) for key in ("table", "query")}
    return _reached(merged, Path() if origin is keys else folder)


def _keys_of(source: object) -> dict[str, object]:
    if isinstance(source, Mapping):
        return dict(source)
    if isinstance(source, str | os.PathLike | list | tuple):
        return {"path": source}
    if isinstance(source, SourceSpec):
        return source.model_dump(exclude_unset=True)
    return {}


def _named(keys: Mapping[str, object], folder: Path) -> list[Path]:
    """The files that a `[source]` gives as its path or URL."""
    given = keys.get("path") or keys.get("url") or []
    files = []
    for entry in given if isinstance(given, list | tuple) else [given]:
        if not isinstance(entry, str | os.PathLike):
            continue
        if not is_url(entry):
            files += inputs.matching(str(entry), folder)
            continue
        with suppress(InputError):  # its variables need not be set any more
            address = Address(str(entry), folder)
            if address.text.startswith(("duckdb:", "sqlite:")):
                files.append(Path(address.url().database or ""))
    return files


def _reached(keys: Mapping[str, object], folder: Path) -> list[Path]:
    """The same, and those that its query or view reads, for want of a record of them."""
    files = _named(keys, folder)
    table = _text(keys.get("table"))
    query = _text(keys.get("query"))
    # A query's paths start from the current folder, which a run does not store.
    bases = dict.fromkeys([folder, Path()])
    found = [file for base in bases for file in inputs.named_in(query or "", base)]
    if len(files) != 1 or not _is_duckdb(files[0]):
        return files + found
    with suppress(duckdb.Error), closing(connect(str(files[0]), read_only=True)) as connection:
        for relation in _relations(connection, table, query):
            found += [file for base in bases for file in inputs.read_by(relation, base)]
    return files + found


def _text(value: object) -> str | None:
    return value if isinstance(value, str) else None


def _is_duckdb(file: Path) -> bool:
    with suppress(OSError), file.open("rb") as opened:
        return opened.read(12)[8:] == b"DUCK"
    return False


def _relations(connection: Connection, table: str | None, query: str | None) -> list[Relation]:
    if query is not None:
        return [connection.sql(query)] if is_one_query(connection, query) else []
    views = connection.execute(
        "select schema_name, view_name from duckdb_views() where not internal"
    ).fetchall()
    return [
        connection.sql(f"from {name(schema)}.{name(view)}")
        for schema, view in views
        if table is None or f".{table}".casefold().endswith(f".{view}".casefold())
    ]
