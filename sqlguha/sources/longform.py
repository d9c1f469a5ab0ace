"""Telling a table with a row for each item of each basket from a file with one basket a line.

Read as lines, this would be three baskets, and 17 would be an item. It is meant as two:

    17,tea
    17,jam
    18,tea
"""

import re
import shlex
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from sqlguha.errors import refusal

_LEAST_BASKETS = 10


def refuse_long_table(file: Path, rows: list[list[str]]) -> None:
    """Its lines are equally long, and one column has numbers that each fill a stretch of lines."""
    if len(rows) < 2 or any(len(row) != len(rows[0]) for row in rows):
        return
    columns = list(zip(*rows[1:], strict=True))
    ids = [place for place, cells in enumerate(columns) if _are_ids(cells)]
    words = [place for place, cells in enumerate(columns) if _are_items(cells)]
    if not ids or not words:
        return
    basket = max(ids, key=lambda place: sum(map(str.isdigit, columns[place])))
    item = max(words, key=lambda place: len(set(columns[place])))
    names = rows[0]
    naming = ""
    if re.search(r"\d", names[basket]):  # there is no header
        names = [f"column{number}" for number in range(1, len(names) + 1)]
        names[basket], names[item] = "basket", "item"
        naming = f" --set columns={','.join(names)}"
    option = shlex.quote(f"{names[basket]},{names[item]}")
    raise refusal(
        "source.basket",
        f"{file} seems to have a line for each item, with the basket's id in column {basket + 1} "
        f"and the item in column {item + 1}. Read this long form with --basket {option}{naming} "
        "in place of --basket lines. If each line is a basket after all, add --set skip=0",
    )


def _are_ids(cells: Sequence[str]) -> bool:
    """Texts with digits, each of which fills one stretch of lines and never comes back."""
    stretches = [cell for cell, _ in groupby(cells)]
    return (
        _LEAST_BASKETS <= len(stretches) <= 0.8 * len(cells)
        and len(set(stretches)) == len(stretches)
        and all(re.search(r"\d", cell) for cell in stretches)
    )


def _are_items(cells: Sequence[str]) -> bool:
    """Names, which come back in later baskets."""
    stretches = [cell for cell, _ in groupby(cells)]
    named = sum(any(map(str.isalpha, cell)) for cell in cells)
    return len(set(stretches)) < len(stretches) and 2 * named > len(cells)
