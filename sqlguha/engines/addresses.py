"""Database URLs, whose secrets reach the driver and nothing else."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

from sqlguha.engines import registry
from sqlguha.errors import InputError

if TYPE_CHECKING:
    from sqlalchemy import URL

_VARIABLE = re.compile(r"\$\{(?P<name>\w+)\}")
_SCHEME = re.compile(r"(?P<scheme>\w+)(\+\w+)?://")
_PASSWORD = re.compile(r"^(?P<before>[\w+]+://[^:/]*:)(?P<value>.+)(?=@)", re.DOTALL)
_OPTION = re.compile(r"(?P<before>[?&;](?P<key>[^=?&;]+)=)(?P<value>[^&;]*)")
_HARMLESS = {"host", "port", "sslmode", "charset", "unix_socket", "schema", "prefix", "use_ssl"}
"""Any other option of a URL is treated as a secret."""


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
        without_password = _PASSWORD.sub(_hide_password, self.typed)
        return _OPTION.sub(_hide_option, without_password)

    @property
    def text(self) -> str:
        """With its variables filled in. One may hold the whole URL, or any part of it."""
        return _VARIABLE.sub(self._value_of, self.typed)

    def _value_of(self, variable: re.Match[str]) -> str:
        name = variable["name"]
        if name not in os.environ:
            raise InputError(f"The URL needs the environment variable {name}. Set it.")
        is_option = self.typed[: variable.start()].endswith("=")
        is_login = "@" in self.typed[variable.end() :]
        if is_option or is_login:  # these may hold characters that mean something in a URL
            return quote(os.environ[name], safe="")
        return os.environ[name]

    @property
    def secrets(self) -> list[str]:
        """The password and the secret options, both as written and as the driver gets them."""
        text = self.text
        written = [password["value"] for password in _PASSWORD.finditer(text)]
        for option in _OPTION.finditer(text):
            if option["key"] not in _HARMLESS:
                written.append(option["value"])
        return [*written, *map(unquote, written)]

    @property
    def connector(self) -> registry.Connector | None:
        """The registered engine that the URL's scheme stands for."""
        start = _SCHEME.match(self.text)
        return registry.for_scheme(start["scheme"]) if start else None

    def url(self) -> "URL":
        """As SQLAlchemy needs it: with a driver, and with a file's path from the current folder."""
        url = self._parsed()
        connector = self.connector
        if connector is None:
            return url
        if connector.is_file and url.database:
            url = url.set(database=str(self.folder / Path(url.database).expanduser()))
        if connector.driver and "+" not in url.drivername:
            scheme = connector.scheme_aliases.get(url.drivername, url.drivername)
            url = url.set(drivername=f"{scheme}+{connector.driver.module}")
        return url

    def _parsed(self) -> "URL":
        from sqlalchemy import exc, make_url  # slow to import, and files do without

        try:
            url = make_url(self.text)
        except (exc.ArgumentError, ValueError):
            raise InputError(
                "The URL is not valid. Write postgresql://user@host/database."
            ) from None
        password = _PASSWORD.match(self.text)
        if url.password and password and "@" in password["value"]:
            raise InputError(
                "The URL has a second @. Write it as %40, or give the password as ${NAME}."
            )
        return url


def _hide_password(password: re.Match[str]) -> str:
    return password["before"] + _variable_for("password", password["value"])


def _hide_option(option: re.Match[str]) -> str:
    if option["key"] in _HARMLESS:
        return option[0]
    return option["before"] + _variable_for(option["key"], option["value"])


def _variable_for(key: str, secret: str) -> str:
    if _VARIABLE.fullmatch(secret):
        return secret
    name = re.sub(r"\W", "_", key).upper()
    return f"${{DB_{name}}}"


def without(secrets: Iterable[str], message: str) -> str:
    """
    >>> without(["s3cret"], "wrong password s3cret")
    'wrong password ***'
    """
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        message = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", message)
    return message
