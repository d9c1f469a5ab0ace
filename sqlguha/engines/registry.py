"""The engines that sqlguha knows, and how to find the one for a URL or an object.

An engine's module calls `register` when it is imported. It must not import its driver until it
connects, so that asking the registry is always quick.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from sqlguha.engines.dialect import Dialect

if TYPE_CHECKING:
    from sqlguha.engines.database import Database

_BUILT_IN = {
    "postgresql": "sqlguha.engines.postgres",
    "mysql": "sqlguha.engines.mysql",
    "sqlite": "sqlguha.engines.sqlite",
    "duckdb": "sqlguha.engines.local",
    "spark": "sqlguha.engines.spark",
}
"""The module of each engine that comes with sqlguha, in the order in which messages list them."""


class Driver(NamedTuple):
    """The library through which an engine is reached."""

    module: str
    """What Python imports."""
    package: str
    """What pip installs."""
    extra: str | None = None
    """The extra of sqlguha that brings it."""


@dataclass(frozen=True, kw_only=True)
class Connector:
    """What an engine says about itself when it registers."""

    name: str
    dialect: Dialect
    connect: "Callable[[object], Database] | None"
    """Opens an `Address`, or an object of the caller's. None for DuckDB, which runs in here."""
    schemes: tuple[str, ...]
    """What its URLs start with. An SQLAlchemy Engine is known by its name among these."""
    scheme_aliases: Mapping[str, str] = field(default_factory=dict)
    """Other spellings that its URLs may start with, each with the scheme that it stands for."""
    driver: Driver | None = None
    """A URL that names no driver gets this one."""
    takes_objects: bool = False
    """The driver's own objects, such as a session or a frame, are sources too."""
    is_file: bool = False
    """Its URLs name a file on this machine."""


_connectors: dict[str, Connector] = {}


def register(connector: Connector) -> None:
    if connector.name in _connectors:
        raise ValueError(f"An engine named {connector.name!r} is already registered.")
    _connectors[connector.name] = connector


def unregister(name: str) -> Connector:
    """Forget an engine. Returns what it takes to register it again."""
    _load_built_in()
    return _connectors.pop(name)


def connectors() -> list[Connector]:
    """The built-in engines, and then the others in the order in which they were registered."""
    _load_built_in()
    names = dict.fromkeys([*_BUILT_IN, *_connectors])
    return [_connectors[name] for name in names if name in _connectors]


def for_scheme(scheme: str) -> Connector | None:
    """
    >>> for_scheme("mariadb").name, for_scheme("oracle")
    ('mysql', None)
    """
    for connector in connectors():
        if scheme in connector.schemes or scheme in connector.scheme_aliases:
            return connector
    return None


def for_object(thing: object) -> Connector | None:
    """The engine whose driver defines the object's class, or one of that class's bases."""
    libraries = {kind.__module__.partition(".")[0] for kind in type(thing).__mro__}
    for connector in connectors():
        if connector.takes_objects and connector.driver and connector.driver.module in libraries:
            return connector
    return None


def _load_built_in() -> None:
    for module in _BUILT_IN.values():
        import_module(module)
