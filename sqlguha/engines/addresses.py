"""Database URLs, whose secrets reach the driver and nothing else."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

from sqlguha.errors import InputError

if TYPE_CHECKING:
    from sqlalchemy import URL

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_PASSWORD = re.compile(r"^([\w+]+://[^:/]*:)(.+)(?=@)", re.DOTALL)
_OPTION = re.compile(r"([?&;]([^=?&;]+)=)([^&;]*)")
_HARMLESS = {"host", "port", "sslmode", "charset", "unix_socket", "schema", "prefix", "use_ssl"}
_DRIVERS = {
    "postgresql": "postgresql+psycopg",
    "postgres": "postgresql+psycopg",
    "mysql": "mysql+pymysql",
    "mariadb": "mariadb+pymysql",
}


def is_url(text: object) -> bool:
    """Or a slip of the hand for one, which must not be printed as the name of a file."""
    return bool(re.search(r"://|^[\w+]{2,}:/|^\$\{\w+\}|(?i:password)=", str(text)))


@dataclass(frozen=True, repr=False)
class Address:
    """A URL as the user typed it, in which `${NAME}` stands for an environment variable."""

    typed: str
    folder: Path = Path()
    """What a file in it is relative to."""

    def __str__(self) -> str:
        """With a variable in the place of each secret.

        >>> print(Address("mysql://ann:s3cret@db/bank?charset=utf8&token=x"))
        mysql://ann:${DB_PASSWORD}@db/bank?charset=utf8&token=${DB_TOKEN}
        """

        def hidden(name: str, value: str) -> str:
            name = re.sub(r"\W", "_", name).upper()
            return value if _VARIABLE.fullmatch(value) else f"${{DB_{name}}}"

        text = _PASSWORD.sub(lambda found: found[1] + hidden("password", found[2]), self.typed)
        return _OPTION.sub(lambda f: f[0] if f[2] in _HARMLESS else f[1] + hidden(f[2], f[3]), text)

    @property
    def text(self) -> str:
        """A variable may hold the whole URL, or a part with any characters."""

        def value(found: re.Match[str]) -> str:
            if found[1] not in os.environ:
                raise InputError(f"The URL needs the environment variable {found[1]}. Set it.")
            before = self.typed[: found.start()]
            secret = before.endswith("=") or "@" in self.typed[found.end() :]
            return quote(os.environ[found[1]], safe="") if secret else os.environ[found[1]]

        return _VARIABLE.sub(value, self.typed)

    @property
    def secrets(self) -> list[str]:
        text = self.text
        found = [match[2] for match in _PASSWORD.finditer(text)]
        found += [value for _, key, value in _OPTION.findall(text) if key not in _HARMLESS]
        return [*found, *map(unquote, found)]

    def url(self) -> "URL":
        from sqlalchemy import exc, make_url  # slow to import, and files do without

        try:
            url = make_url(self.text)
        except (exc.ArgumentError, ValueError):
            raise InputError(
                "The URL is not valid. Write postgresql://user@host/database."
            ) from None
        if (
            url.password
            and _PASSWORD.match(self.text)
            and "@" in _PASSWORD.findall(self.text)[0][1]
        ):
            raise InputError(
                "The URL has a second @. Write it as %40, or give the password as ${NAME}."
            )
        if url.get_backend_name() in ("sqlite", "duckdb") and url.database:
            url = url.set(database=str(self.folder / Path(url.database).expanduser()))
        return url.set(drivername=_DRIVERS.get(url.drivername, url.drivername))


def without(secrets: Iterable[str], message: str) -> str:
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        message = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", message)
    return message
