"""A run's short list in words. The summary and the report both tell it."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from sqlguha.logic.short_lists import Giveaway
from sqlguha.procedures.base import Overview
from sqlguha.render.account import Account
from sqlguha.render.words import percent
from sqlguha.results import sentences
from sqlguha.results.accounts import accounts_of
from sqlguha.store.reader import Reader

TOLD = 10
"""So many findings are told."""


class Finding(NamedTuple):
    rule: Account
    sentence: str
    copies: list[int]
    """The keys of the near-copies that are folded under it."""


class Told(NamedTuple):
    overview: Overview | None
    giveaways: list[Giveaway]
    findings: list[Finding]


def told(store: Reader, run_id: int) -> Told:
    """A run that an earlier version stored has no findings."""
    of_run = f"where run_id = {run_id}"
    keys = []
    copies = defaultdict(list)
    for key, finding_no, copy_no in store.sql(
        f"select rule_key, finding_no, copy_no from guha_short_lists {of_run}"
        f" and finding_no <= {TOLD} order by finding_no, copy_no"
    ).fetchall():
        if copy_no:
            copies[finding_no].append(key)
        else:
            keys.append(key)
    procedure = store.procedure(run_id)
    findings = []
    if keys:
        run = store.load(run_id, np.array(keys))
        accounts = {rule.row["rule_id"]: rule for rule in accounts_of(store, run)}
        for number, key in enumerate(keys, 1):
            rule = accounts[f"r{key:016x}"]
            findings.append(Finding(rule, sentences.sentence(procedure, rule), copies[number]))
    giveaways = store.sql(
        f"select attribute, target, explained from guha_giveaways {of_run} order by 3 desc, 1, 2"
    ).fetchall()
    overview = procedure.overview(lambda query: store.sql(query).fetchall(), run_id)
    return Told(overview, [Giveaway(*row) for row in giveaways], findings)


def warning(giveaway: Giveaway) -> str:
    """
    >>> print(warning(Giveaway("boat", "survived", 0.94)))  # doctest: +ELLIPSIS
    boat gives survived away: it alone accounts for 94% of the differences in survived. If it ...
    """
    attribute, target, explained = giveaway
    return (
        f"{attribute} gives {target} away: it alone accounts for {percent(min(explained, 1))} of "
        f"the differences in {target}. If it is worked out from {target}, or known only "
        "afterwards, leave it out."
    )
