"""Temporary folders, which a later run removes if their own was killed."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PREFIX, _MARK = "sqlguha-", "held"


@contextmanager
def scratch_folder() -> Iterator[str]:
    with (
        tempfile.TemporaryDirectory(prefix=_PREFIX) as folder,
        Path(folder, "new").open("w") as mark,
    ):
        if sys.platform != "win32":
            import fcntl

            # The lock ends with the process, and the mark has its name only while it is locked.
            with suppress(OSError):
                fcntl.flock(mark, fcntl.LOCK_EX)
                Path(mark.name).rename(Path(folder, _MARK))
            for other in Path(folder).parent.glob(f"{_PREFIX}*/{_MARK}"):
                with suppress(OSError), other.open() as theirs:
                    fcntl.flock(theirs, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    if other.stat().st_uid == os.getuid():
                        shutil.rmtree(other.parent)
        yield folder
