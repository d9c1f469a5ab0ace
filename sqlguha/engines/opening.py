"""From a URL, or from a driver's object, to an open database."""

from sqlguha.engines import registry
from sqlguha.engines.addresses import Address
from sqlguha.engines.alchemy import engine_of
from sqlguha.engines.database import Database
from sqlguha.engines.generic import Generic


def open_database(origin: object) -> Database:
    """`origin` is an `Address`, an SQLAlchemy Engine, or an object that some engine takes."""
    connector = _connector_for(origin)
    if connector and connector.connect:
        return connector.connect(origin)
    return Generic(origin)


def _connector_for(origin: object) -> registry.Connector | None:
    claimant = origin.connector if isinstance(origin, Address) else registry.for_object(origin)
    if claimant:
        return claimant
    # SQLAlchemy may know it for an engine that is registered.
    return registry.for_scheme(engine_of(origin).name)
