"""From the name of a store to its back end."""

import os
from pathlib import Path

from sqlguha import arguments
from sqlguha.engines.addresses import Address, is_url
from sqlguha.store.backend import Backend
from sqlguha.store.files import FileStore


def locate(store: str | os.PathLike[str]) -> Backend:
    """The store at a path or a URL. Nothing is opened yet.

    >>> locate("duckdb:///rules.duckdb").label
    'rules.duckdb'
    """
    if not isinstance(store, str | os.PathLike):
        raise arguments.wrong_type("store", "the path of a file, or a URL", store)
    if not is_url(store):
        return FileStore(Path(store).expanduser())
    address = Address(str(store))
    if address.text.startswith("duckdb:///"):
        return FileStore(Path(address.url().database or ""))
    from sqlguha.store.server import Server  # loads SQLAlchemy, which files do without

    return Server(address)
