"""A rule in plain sentences: its procedure's own, and the caveats that all rules share."""

from sqlguha.errors import plural
from sqlguha.procedures.base import Procedure
from sqlguha.render import phrases
from sqlguha.render.account import CASES, Account, RunFacts
from sqlguha.render.formats import shown
from sqlguha.render.words import joined, percent


def sentence(procedure: Procedure, rule: Account) -> str:
    """What the rule says, with its figures as they were observed."""
    sentences = [procedure.sentence(rule)]
    blank = phrases.blank_in_literals(rule)
    if rule.filled_in:
        sentences.append(
            f"In the {CASES[rule.run.missing]}, with the blanks in {joined(blank)} filled in, that "
            f"is {phrases.share(rule.filled_in)}, against {percent(rule.filled_in.base_rate)}."
        )
    if rule.run.missing == "false" and blank:
        sentences.append(f"A blank in {joined(blank, 'or')} counts as being in no category.")
    return " ".join(sentences)


def chance(rule: Account) -> str:
    """How far chance is ruled out for one rule."""
    holdout = _holdout(rule.run)
    if rule.confirmed:
        return f"Confirmed on a holdout: it also held on {holdout}."
    if rule.confirmed is not None:
        return f"Failed its holdout: it did not hold on {holdout}, and so is unconfirmed."
    p_value = rule.row.get("adjusted_p_value")
    if p_value is None:
        return _unconfirmed(rule.run)
    figure = shown(p_value, "p_value")
    return f"Chance is allowed for: corrected for {_candidates(rule.run)}, its p-value is {figure}."


def chance_in_run(run: RunFacts, is_corrected: bool, confirmed: int) -> str:
    """How far chance is ruled out for a run's rules, of which so many are `confirmed`."""
    if run.holdout_rows:
        return (
            f"Confirmed on a holdout: {confirmed:,} of them also held on {_holdout(run)}; "
            "any other is marked as failed."
        )
    if is_corrected:
        return f"Chance is allowed for: the tests are corrected for {_candidates(run)}."
    return _unconfirmed(run)


def _holdout(run: RunFacts) -> str:
    return f"the {plural(run.holdout_rows, run.unit)} that the search never saw"


def _candidates(run: RunFacts) -> str:
    return f"the {plural(run.candidates, 'candidate')}"


def _unconfirmed(run: RunFacts) -> str:
    return (
        f"Chance is not ruled out, so this is unconfirmed: there was no holdout, and no correction "
        f"for {_candidates(run)}."
    )
