"""Keeping output away from the store and from every file that a run read."""

import glob
import os
from pathlib import Path
from typing import Any

from sqlguha.errors import InputError
from sqlguha.store.reader import Reader


def protect(store: Reader, file: str | os.PathLike[str], source: Any) -> None:
    if not (path := Path(file).expanduser()).exists():
        return
    given = source.get("path") if isinstance(source, dict) else source
    own: list[tuple[str, Any]] = [(".", given)] if isinstance(given, str | os.PathLike) else []
    own += [(".", store.file)] if store.file else []
    for folder, pattern in (*own, *store.source_paths()):
        pattern = Path(pattern).expanduser()
        matches: list[str | Path] = [
            pattern,
            *glob.glob(str(pattern), root_dir=folder, recursive=True),  # noqa: PTH207
        ]
        if any(Path(folder, m).exists() and path.samefile(Path(folder, m)) for m in matches):
            raise InputError(
                f"{file} is a source or the store, which is never written over. Choose "
                "another file."
            )
