"""From a URL, an Engine or a Spark object to a database."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from sqlguha.engines.addresses import Address
from sqlguha.engines.database import Database
from sqlguha.engines.spark import Spark

if TYPE_CHECKING:
    import sqlalchemy as sa


def open_database(origin: Any) -> Database:
    """`origin` is an `Address`, an SQLAlchemy Engine, or a Spark session or DataFrame."""
    spark = type(origin).__module__.startswith("pyspark")
    if spark or (isinstance(origin, Address) and origin.text.startswith("sc://")):
        return Spark(origin)
    # These load SQLAlchemy, which is slow to import, and which files do without.
    from sqlguha.engines import alchemy, mysql, postgres, sqlite

    if isinstance(origin, Address):
        address, engine = origin, alchemy.engine_for(_read_only(origin.url()), origin.secrets)
    else:
        address, engine = Address(origin.url.render_as_string(hide_password=False)), origin
    known: dict[str, type[alchemy.Alchemy]] = {
        "postgresql": postgres.Postgres,
        "mysql": mysql.MySql,
        "mariadb": mysql.MySql,
        "sqlite": sqlite.Sqlite,
    }
    return known.get(engine.name, alchemy.Alchemy)(engine, str(address), address.secrets)


def _read_only(url: "sa.URL") -> "sa.URL":
    """SQLite would otherwise create a file that is not there."""
    if url.get_backend_name() != "sqlite" or not url.database:
        return url
    uri = Path(url.database).resolve().as_uri()
    return url.set(database=uri).update_query_dict({"mode": "ro", "uri": "true"})
