"""A rule in plain sentences, which name the rows that its figures count.

A figure leaves out the holdout, and rows with blanks as the run's `missing` says. So "of all rows"
becomes, say, "among the 357 rows outside the holdout where Age is known".
"""

from collections.abc import Callable, Sequence

from sqlguha.errors import plural
from sqlguha.render.formats import shown
from sqlguha.render.words import Clauses, joined, of_cedent, percent
from sqlguha.results.accounts import CASES, Account, Fourfold
from sqlguha.store.loading import StoredRun


def sentence(rule: Account) -> str:
    """What the rule says, with its figures as they were observed."""
    sentences = [_SENTENCES.get(rule.run.procedure, _one_rule)(rule)]
    blank = _blank_in_literals(rule)
    if rule.filled_in:
        sentences.append(
            f"In the {CASES[rule.run.missing]}, with the blanks in {joined(blank)} filled in, that "
            f"is {_share(rule.filled_in)}, against {percent(rule.filled_in.base_rate)}."
        )
    if rule.run.missing == "false" and blank:
        sentences.append(f"A blank in {joined(blank, 'or')} counts as being in no category.")
    return " ".join(sentences)


def chance(rule: Account) -> str:
    """How far chance is ruled out for one rule."""
    holdout = _holdout(rule.run, rule.unit)
    if rule.confirmed:
        return f"Confirmed on a holdout: it also held on {holdout}."
    if rule.confirmed is not None:
        return f"Failed its holdout: it did not hold on {holdout}, and so is unconfirmed."
    if (p_value := rule.row.get("adjusted_p_value")) is not None:
        figure = shown(p_value, "p_value")
        return f"Chance is allowed for: corrected for {_tried(rule.run)}, its p-value is {figure}."
    return _unconfirmed(rule.run)


def chance_in_run(run: StoredRun, unit: str, confirmed: int) -> str:
    """How far chance is ruled out for a run's rules, of which so many are `confirmed`."""
    if run.holdout_rows:
        return (
            f"Confirmed on a holdout: {confirmed:,} of them also held on {_holdout(run, unit)}; "
            "any other is marked as failed."
        )
    if run.task.get("correction", "none") != "none":
        return f"Chance is allowed for: the tests are corrected for {_tried(run)}."
    return _unconfirmed(run)


def _holdout(run: StoredRun, unit: str) -> str:
    return f"the {plural(run.holdout_rows, unit)} that the search never saw"


def _tried(run: StoredRun) -> str:
    return f"the {plural(run.candidates, 'candidate')} tried"


def _unconfirmed(run: StoredRun) -> str:
    return (
        f"Chance is not ruled out, so this is unconfirmed: there was no holdout, and no correction "
        f"for {_tried(run)}."
    )


def _blank(rule: Account, names: Sequence[str]) -> list[str]:
    return [name for name in names if rule.run.attributes[name].unknown]


def _blank_in_literals(rule: Account) -> list[str]:
    return _blank(rule, [name for name in rule.attributes if name not in rule.run.subjects])


def blanks_left_out(rule: Account) -> list[str]:
    """What holds in the rows that are counted, if blanks keep any out. Each follows "where"."""
    run = rule.run
    limits = []
    if known := _blank(rule, rule.attributes if run.missing == "known" else run.subjects):
        limits.append(f"{joined(known)} {'is' if len(known) == 1 else 'are'} known")
    # Other procedures count only rows that meet their cedents, as their words already say.
    has_others = bool(rule.tables) or "first_set" in rule.cedents
    drops_undecided = run.missing == "delete" or rule.filled_in is not None
    if has_others and drops_undecided and (blank := _blank_in_literals(rule)):
        limits.append(f"no blank in {joined(blank, 'or')} leaves the rule undecided")
    return limits


def _where(*cedents: Clauses) -> str:
    return of_cedent([clause for cedent in cedents for clause in cedent])


def _counted(rule: Account, *cedents: Clauses, count: int | None = None) -> str:
    """The rows that meet some cedents and that the rule's figures count."""
    noun = f"{rule.unit}s" if count is None else plural(count, rule.unit)
    if rule.run.holdout_rows:
        noun += " outside the holdout"
    limits = [limit for limit in (_where(*cedents), *blanks_left_out(rule)) if limit]
    return f"{noun} where {' and where '.join(limits)}" if limits else noun


def _those(cedent: Clauses) -> str:
    """Some of the rows that were just named."""
    return f"those where {of_cedent(cedent)}" if cedent else "all of them"


def _sets(rule: Account) -> tuple[str, str]:
    first = _those(rule.cedents["first_set"])
    if "second_set" in rule.cedents:
        return first, _those(rule.cedents["second_set"])
    return first, "the others"


def _share(table: Fourfold) -> str:
    return f"{percent(table.confidence)} ({table.a:,} of {table.group:,})"


def _outcome(*cedents: Clauses) -> str:
    return _where(*cedents) or "anything holds"


def _one_rule(rule: Account) -> str:
    [table] = rule.tables
    antecedent = rule.cedents["antecedent"]
    condition = rule.cedents["condition"]
    claim = f"{_outcome(rule.cedents['succedent'])} in {_share(table)}"
    usual = percent(table.base_rate)
    if not (rule.run.holdout_rows or blanks_left_out(rule)):
        group = _counted(rule, antecedent, condition)
        return f"{claim} of the {group}, against {usual} of all {_counted(rule, condition)}."
    among = f"Among the {_counted(rule, condition, count=sum(table))}"
    return f"{among}, {claim} of {_those(antecedent)}, against {usual} of all {sum(table):,}."


def _two_sets(rule: Account) -> str:
    group = _counted(rule, rule.cedents["condition"], rule.cedents["antecedent"])
    first, second = _sets(rule)
    return (
        f"Take the {group}. {_outcome(rule.cedents['succedent'])} in {_share(rule.tables[0])} of "
        f"{first}, and in {_share(rule.tables[1])} of {second}."
    )


def _action(rule: Account) -> str:
    cedents = rule.cedents
    states = []
    for when, table in zip(("before", "after"), rule.tables, strict=True):
        outcome = _outcome(cedents["succedent"], cedents[f"succedent_{when}"])
        states.append(f"{_those(cedents[f'antecedent_{when}'])}, {outcome} in {_share(table)}")
    group = _counted(rule, cedents["condition"], cedents["antecedent"])
    return f"Take the {group}. In {states[0]}; in {states[1]}."


def _correlation(rule: Account) -> str:
    row = rule.row
    group = _counted(rule, rule.cedents["condition"], count=row["n"])
    if row["n"] < rule.run.rows:  # the store does not say whether the two columns have blanks
        group += ", counting only those with both values"
    way = "rises" if row["coefficient"] > 0 else "falls"
    figure = f"rank correlation {row['coefficient']:.2f}"
    return f"Among the {group}, {row['y']} {way} as {row['x']} rises ({figure})."


def _histogram(rule: Account) -> str:
    row = rule.row
    group = _counted(rule, rule.cedents["condition"], count=row["n"])
    return (
        f"Among the {group}, the values of {row['attribute']} are spread as {row['counts']}; "
        f"{percent(row['distance'])} of them would have to move to match all {_counted(rule)}."
    )


def _raised(rule: Account) -> str:
    row = rule.row
    condition = rule.cedents["condition"]
    group = _counted(rule, rule.cedents["antecedent"], condition, count=row["n"])
    claim = f"Of the {group}, {row['hits']:,} {'has' if row['hits'] == 1 else 'have'}"
    if row["lift"] is None:
        return f"{claim} {row['target']}."
    usual = f"the share among all {_counted(rule, condition)}"
    return f"{claim} {row['target']}, which is {row['lift']:.2f} times {usual}."


def _dependence(rule: Account) -> str:
    row = rule.row
    group = _counted(rule, rule.cedents["condition"], count=row["n"])
    both = joined(rule.run.subjects)
    if row["cramers_v"] is None:
        return f"Among the {group}, {both} show no dependence."
    return f"Among the {group}, {both} show a dependence of {row['cramers_v']:.2f} (Cramér's V)."


def _two_distributions(rule: Account) -> str:
    first, second = _sets(rule)
    return (
        f"Among the {_counted(rule, rule.cedents['condition'])}, "
        f"{' against '.join(rule.run.subjects)} differs between {first} and {second}: "
        f"{percent(rule.row['gap'])} of either group would have to move to make the two alike."
    )


_SENTENCES: dict[str, Callable[[Account], str]] = {
    "correl": _correlation,
    "sd4ft": _two_sets,
    "ac4ft": _action,
    "cf": _histogram,
    "uic": _raised,
    "kl": _dependence,
    "sdcf": _two_distributions,
    "sdkl": _two_distributions,
}
