"""From the paths and globs of a task to files, with a remedy for a path that leads to none."""

import glob
import json
import os
from collections.abc import Sequence
from pathlib import Path

from sqlguha.engines.inputs import matching
from sqlguha.errors import refusal, suggest
from sqlguha.task.model import SourceSpec


def find_files(folder: Path, patterns: Sequence[str]) -> list[Path]:
    """Each file once, though it may be listed, and also matched by a glob or reached by a link."""
    first_names: dict[Path, Path] = {}
    for pattern in patterns:
        for file in _files(folder, pattern):
            first_names.setdefault(file.resolve(), file)
    return list(first_names.values())


def not_found(path: Path) -> str:
    return f"no file {path}. {_nearest(path)}"


def check_relative_paths(spec: SourceSpec, folder: Path) -> None:
    """Explain a path that is not found from the task's folder, if that is not the current one."""
    if folder.resolve() == Path.cwd():
        return
    patterns = spec.path or []
    for pattern in patterns:
        path = Path(pattern).expanduser()
        if path.is_absolute() or (folder / path).exists() or matching(pattern, folder):
            continue
        cause = f"no file {folder / path}: a path starts from the task's folder."
        if not matching(pattern, Path()):
            raise refusal("source.path", f"{cause} {_nearest(folder / path)}")
        corrected = [
            other if matching(other, folder) else _from_folder(other, folder) for other in patterns
        ]
        line = json.dumps(corrected if len(corrected) > 1 else corrected[0], ensure_ascii=False)
        raise refusal("source.path", f"{cause} Under [source], write path = {line}")
    if spec.url and spec.url.startswith(("duckdb:///", "sqlite:///")):
        scheme, _, file = spec.url.partition(":///")
        if Path(file).is_file() and not (folder / file).exists():
            line = json.dumps(f"{scheme}:///{_from_folder(file, folder)}", ensure_ascii=False)
            cause = f"no file {folder / file}: a path starts from the task's folder."
            raise refusal("source.url", f"{cause} Under [source], write url = {line}")


def _from_folder(pattern: str, folder: Path) -> str:
    return Path(os.path.relpath(pattern, folder.resolve())).as_posix()


def _files(folder: Path, pattern: str) -> list[Path]:
    path = folder / Path(pattern).expanduser()
    if path.is_dir():
        raise refusal("source.path", f"{path} is a folder. Give a file or a glob: {path}/*.csv")
    if path.is_file():
        return [_tidy(path)]
    if path.exists():
        raise refusal("source.path", f"{path} is a pipe or a device. Save it to a file first.")
    matches = glob.glob(str(Path(pattern).expanduser()), root_dir=folder, recursive=True)  # noqa: PTH207
    if files := sorted(folder / match for match in matches if (folder / match).is_file()):
        return files
    raise refusal("source.path", not_found(path))


def _tidy(path: Path) -> Path:
    """`tasks/../data.csv` as `data.csv`, unless a link makes that another file."""
    short = Path(os.path.normpath(path))
    return short if short.exists() and short.samefile(path) else path


def _nearest(path: Path) -> str:
    remedy = suggest(path.name, (other.name for other in path.parent.glob(f"*{path.suffix}")))
    return remedy if remedy.startswith("Did") else "Check the path."
