"""Where a run goes: a DuckDB file, or a database behind a URL."""

import os
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from sqlguha.engines.addresses import Address, is_url
from sqlguha.engines.local import Engine
from sqlguha.errors import InputError, SqlguhaError, StoreError
from sqlguha.store import arguments, files
from sqlguha.store.record import Record

if TYPE_CHECKING:
    from sqlguha.store.server import Server


def locate(store: str | os.PathLike[str]) -> "Path | Server":
    if not isinstance(store, str | os.PathLike):
        raise arguments.wrong_type("store", "the path of a file, or a URL", store)
    if not is_url(store):
        return Path(store).expanduser()
    address = Address(str(store))
    if address.text.startswith("duckdb:///"):
        return Path(address.url().database or "")
    from sqlguha.store.server import Server  # loads SQLAlchemy, which files do without

    return Server(address)


def label(store: "Path | Server") -> str:
    return str(store) if isinstance(store, Path) else store.label


def check(session: Engine, store: "Path | Server", sources: Sequence[Path]) -> None:
    """Refuse an unfit store before any time is spent on mining."""
    if isinstance(store, Path):
        files.check_writable(session, store, sources)
    elif not store.file or Path(store.file).exists():
        store.check()
    elif not os.access(Path(store.file).parent, os.W_OK):
        raise InputError(f"Cannot create the store {store.label}: its folder is not writable.")


def save(session: Engine, store: "Path | Server", record: Record) -> int:
    """Add a run. If the store is held, full or out of reach, the run goes to a new file."""
    try:
        return (
            files.save(session, store, record) if isinstance(store, Path) else store.write(record)
        )
    except SqlguhaError as error:
        near = store if isinstance(store, Path) else Path("rules.duckdb")
        name = f"{near.stem}-{record.started_at:%Y%m%d-%H%M%S}-{os.getpid()}{near.suffix}"
        held = isinstance(error, files.StoreBusy) or not isinstance(store, Path)
        folder = near.parent
        try:
            if not held:
                folder = Path(tempfile.mkdtemp(prefix="sqlguha-saved-"))
            with Engine() as engine:  # a failed write can leave the first unusable
                files.save(engine, spare := folder / name, record)
        except (SqlguhaError, OSError):
            if folder != near.parent:
                shutil.rmtree(folder, ignore_errors=True)
            remedy = "Its earlier runs are intact. Free some space, and mine again."
            raise StoreError(f"{error} {remedy}") from None
        raise StoreError(f"{error} The run was saved in {spare} instead.") from None
