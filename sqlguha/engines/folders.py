"""Temporary folders, which a later run removes if their own was killed.

A run holds a lock on a file in its folder, the mark. A lock ends with its process, so a mark that
can be locked belongs to a run that is gone.
"""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

_PREFIX = "sqlguha-"
_MARK = "held"


@contextmanager
def scratch_folder() -> Iterator[str]:
    with (
        tempfile.TemporaryDirectory(prefix=_PREFIX) as folder,
        Path(folder, "new").open("w") as mark,
    ):
        _hold(mark)
        _remove_abandoned(Path(folder).parent)
        yield folder


def _hold(mark: TextIO) -> None:
    """The file gets the name of a mark only once it is locked."""
    if sys.platform == "win32":
        return
    import fcntl

    with suppress(OSError):
        fcntl.flock(mark, fcntl.LOCK_EX)
        path = Path(mark.name)
        path.rename(path.with_name(_MARK))


def _remove_abandoned(parent: Path) -> None:
    if sys.platform == "win32":
        return
    import fcntl

    for path in parent.glob(f"{_PREFIX}*/{_MARK}"):
        with suppress(OSError), path.open() as mark:
            fcntl.flock(mark, fcntl.LOCK_EX | fcntl.LOCK_NB)  # raises if its run is alive
            if path.stat().st_uid == os.getuid():
                shutil.rmtree(path.parent)
