"""Peers whose requirements clash with sqlguha's, and which so run in another interpreter.

That interpreter runs the benchmark's own script, which must import sqlguha only where it mines.
"""

import os
import shutil
import sys

VARIABLE = "SQLGUHA_PEER_PYTHON"


def peer_python():
    """For the `interpreters` of `timing.by_turns`."""
    given = os.environ.get(VARIABLE)
    if not given or not shutil.which(given):
        sys.exit(f"Set {VARIABLE} to the python of a virtual environment that has the peer.")
    return given
