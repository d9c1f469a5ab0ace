"""Writing a file whole or not at all."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from sqlguha.errors import InputError


@contextmanager
def replacing(file: str | PathLike[str]) -> Iterator[Path]:
    """Yields a path to write to, which then takes the file's place."""
    path = Path(file).expanduser().resolve()
    if path.exists() and not path.is_file():
        raise InputError(f"{file} is not a file. Choose another name.")
    try:
        with tempfile.TemporaryDirectory(prefix=".sqlguha-", dir=path.parent) as folder:
            yield Path(folder, path.name)
            Path(folder, path.name).replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another place.") from None
