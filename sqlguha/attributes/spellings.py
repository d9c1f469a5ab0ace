"""Texts that may be meant as something else: as unknown, or as one another."""

import shlex
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from unicodedata import normalize

from sqlguha.errors import listing
from sqlguha.logic.scales import MARKERS, Value, label


def item_name(value: Value) -> str:
    """
    >>> item_name(" milk "), item_name(7.0)
    ('milk', '7')
    """
    return value.strip() if isinstance(value, str) else label(value)


def case_folder(merge_case: bool) -> Callable[[str], str]:
    """What makes two texts equal if they are to count as one."""
    return str.casefold if merge_case else str


def merged_by_case(rows: Mapping[str, int]) -> dict[str, str]:
    """For each text, the commonest of those that differ from it only in letter case.

    >>> merged_by_case({"BRNO": 1, "Brno": 5, "Most": 2})
    {'BRNO': 'Brno', 'Brno': 'Brno', 'Most': 'Most'}
    """
    rarest_first = sorted(rows, key=lambda text: (rows[text], text))
    commonest = {text.casefold(): text for text in rarest_first}  # a later text replaces an earlier
    return {text: commonest[text.casefold()] for text in rows}


def remarks(texts: Sequence[str], nouns: str) -> list[str]:
    """Notes on the texts that may be slips. `nouns` is what they are: categories or items."""
    notes = []
    markers = [text for text in texts if text.upper() in MARKERS]
    if markers:
        notes.append(
            f"{listing(markers)} counts among the {nouns}. If it means unknown, add "
            f"--set missing_values={shlex.quote(','.join(markers))}"
        )
    twins = _twins(texts)
    if len({text.casefold() for text in twins}) < len(twins):
        notes.append(
            f"{listing(twins, 4)} differ only in letter case, and are separate {nouns}. Merge "
            "them with --set merge_case=true"
        )
    elif twins:
        notes.append(
            f"{listing(twins, 4)} differ only in letter case or the like, and are separate "
            f"{nouns}. Merge them in the source, or with groups."
        )
    return notes


def _twins(texts: Sequence[str]) -> list[str]:
    """The texts that look like another, each beside those that it looks like.

    >>> _twins(["Ltd.", "Inc", "ltd"])
    ['Ltd.', 'ltd']
    """
    gists = [normalize("NFKC", text).casefold().strip(" .") for text in texts]
    if len(set(gists)) == len(gists):
        return []
    sharing = Counter(gists)
    pairs = [(gist, text) for gist, text in zip(gists, texts, strict=True) if sharing[gist] > 1]
    return [text for _, text in sorted(pairs)]
