"""Writing a file whole or not at all, and for no more readers than it had."""

import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sqlguha.arguments import wrong_type
from sqlguha.errors import InputError

File = str | os.PathLike[str]


def output_path(file: File) -> Path:
    """A caller's name for a file to write."""
    if not isinstance(file, str | os.PathLike):
        raise wrong_type("file", "the path of a file", file)
    try:
        path = Path(file).expanduser()
        path.resolve()
    except (RuntimeError, ValueError) as error:
        raise InputError(f"Cannot write {str(file)!r}: {error}. Choose another name.") from None
    return path


@contextmanager
def replacing(file: File) -> Iterator[Path]:
    """Yields a path to write to, which then takes the file's place and its permissions.

    Until then the draft is in a folder that only its owner can enter.
    """
    named = output_path(file)
    path = named.resolve()
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{file} is not a file. Choose another name.")
        with tempfile.TemporaryDirectory(prefix=".sqlguha-", dir=path.parent) as folder:
            draft = Path(folder, named.name)
            yield draft
            if path.exists():
                _copy_permissions(path, draft)
            draft.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another place.") from None


def _copy_permissions(old: Path, draft: Path) -> None:
    shutil.copystat(old, draft)  # unlike copymode, it brings an access control list along
    os.utime(draft)
    wanted = old.stat()
    if draft.stat().st_gid != wanted.st_gid:
        try:
            os.chown(draft, -1, wanted.st_gid)
        except OSError:  # the group's rights must not pass to another group
            draft.chmod(stat.S_IMODE(wanted.st_mode) & ~stat.S_IRWXG)
    if draft.stat().st_uid != wanted.st_uid:
        with suppress(OSError):  # only root can give a file away
            os.chown(draft, wanted.st_uid, -1)
