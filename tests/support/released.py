"""The released sqlguha, unpacked from git's history."""

import os
import subprocess
import sys

import pytest

from tests.support.helpers import ROOT

COMMIT = "e158a2d"


def read_git(*arguments):
    """A git command's output. Without the history the test is skipped, except in CI."""
    command = ["git", "-C", ROOT, *arguments]
    try:
        return subprocess.run(command, capture_output=True, check=True).stdout
    except (FileNotFoundError, subprocess.CalledProcessError):
        if os.environ.get("CI"):
            raise
        pytest.skip(f"needs git and the commit {COMMIT}", allow_module_level=True)


def unpack(folder, *paths):
    subprocess.run(["tar", "-xC", folder], input=read_git("archive", COMMIT, *paths), check=True)
    return folder


def run_python(release, script, *arguments):
    """Run a script with the unpacked release in place of today's code, in its `examples`."""
    guard = f"import sqlguha; assert sqlguha.__file__.startswith({str(release)!r})\n"
    done = subprocess.run(
        [sys.executable, "-c", guard + script, *map(str, arguments)],
        cwd=release / "examples",
        env=os.environ | {"PYTHONPATH": str(release)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
