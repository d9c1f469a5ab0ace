"""Texts that may be meant as something else: as unknown, or as one another."""

import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from unicodedata import normalize

from sqlguha.errors import listing
from sqlguha.logic.scales import MARKERS


def merged_by_case(rows: Mapping[str, int]) -> dict[str, str]:
    """For each text, the commonest of those that differ from it only in letter case.

    >>> merged_by_case({"BRNO": 1, "Brno": 5, "Most": 2})
    {'BRNO': 'Brno', 'Brno': 'Brno', 'Most': 'Most'}
    """
    commonest = {text.casefold(): text for text in sorted(rows, key=lambda t: (rows[t], t))}
    return {text: commonest[text.casefold()] for text in rows}


def remarks(texts: Sequence[str], nouns: str) -> list[str]:
    found = []
    if markers := [text for text in texts if text.upper() in MARKERS]:
        found.append(
            f"{listing(markers)} counts among the {nouns}. If it means unknown, add "
            f"--set missing_values={shlex.quote(','.join(markers))}"
        )
    gists = [normalize("NFKC", text).casefold().strip(" .") for text in texts]
    if len(set(gists)) < len(gists):
        spellings = Counter(gists)
        twins = sorted(pair for pair in zip(gists, texts, strict=True) if spellings[pair[0]] > 1)
        by_case = len({text.casefold() for _, text in twins}) < len(twins)
        some = listing((text for _, text in twins), 4)
        if by_case:
            found.append(
                f"{some} differ only in letter case, and are separate {nouns}. Merge them with "
                "--set merge_case=true"
            )
        else:
            found.append(
                f"{some} differ only in letter case or the like, and are separate {nouns}. Merge "
                "them in the source, or with groups."
            )
    return found
