"""The phrases of a rule's sentence, which name the rows that its figures count.

A figure leaves out the holdout, and rows with blanks as the run's `missing` says. So "of all rows"
becomes, say, "among the 357 rows outside the holdout where Age is known".
"""

from collections.abc import Sequence

from sqlguha.errors import plural
from sqlguha.render.account import Account, Fourfold
from sqlguha.render.words import Clauses, joined, of_cedent, percent

JOINING_THE_REST = "A {unit} whose blanks leave a segment undecided counts among the other {unit}s."


def counted(rule: Account, *cedents: Clauses, count: int | None = None) -> str:
    """The rows that meet some cedents and that the rule's figures count."""
    unit = rule.run.unit
    noun = f"{unit}s" if count is None else plural(count, unit)
    if rule.run.holdout_rows:
        noun += " outside the holdout"
    limits = [limit for limit in (_all_of(cedents), *blanks_left_out(rule)) if limit]
    if not limits:
        return noun
    return f"{noun} where {' and where '.join(limits)}"


def those(cedent: Clauses) -> str:
    """Some of the rows that were just named."""
    return f"those where {of_cedent(cedent)}" if cedent else "all of them"


def outcome(*cedents: Clauses) -> str:
    return _all_of(cedents) or "anything holds"


def share(table: Fourfold) -> str:
    return f"{percent(table.confidence)} ({table.a:,} of {table.group:,})"


def blanks_left_out(rule: Account) -> list[str]:
    """What holds in the rows that are counted, if blanks keep any out. Each follows "where"."""
    run = rule.run
    limits = []
    known = _with_blanks(rule, rule.attributes if run.missing == "known" else run.subjects)
    if known:
        limits.append(f"{joined(known)} {'is' if len(known) == 1 else 'are'} known")
    # Most rules count only the rows that meet their cedents, as their words already say.
    counts_other_rows = bool(rule.tables) or "first_set" in rule.cedents
    drops_undecided = run.missing == "delete" or rule.filled_in is not None
    blank = blank_in_literals(rule)
    if counts_other_rows and drops_undecided and blank:
        limits.append(f"no blank in {joined(blank, 'or')} leaves the rule undecided")
    return limits


def blank_in_literals(rule: Account) -> list[str]:
    """The attributes of its literals that have unknown values."""
    return _with_blanks(rule, [name for name in rule.attributes if name not in rule.run.subjects])


def _with_blanks(rule: Account, names: Sequence[str]) -> list[str]:
    return [name for name in names if name in rule.run.with_blanks]


def _all_of(cedents: Sequence[Clauses]) -> str:
    return of_cedent([clause for cedent in cedents for clause in cedent])
