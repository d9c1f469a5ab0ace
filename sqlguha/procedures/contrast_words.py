"""A contrast rule in words, and as a picture."""

from sqlguha.errors import plural
from sqlguha.render import phrases, pictures
from sqlguha.render.account import Account
from sqlguha.render.amounts import alike
from sqlguha.render.words import joined, of_cedent


def sentence(rule: Account) -> str:
    """Its mean, the mean to compare it with, and its size."""
    row = rule.row
    unit = rule.run.unit
    antecedent = rule.cedents["antecedent"]
    whole = _whole(rule)
    if not antecedent:
        group = "all of them" if whole else f"all {plural(row['n'], unit)}"
    elif whole:
        group = f"the {row['n']:,} where {of_cedent(antecedent)}"
    else:
        group = f"the {plural(row['n'], unit)} where {of_cedent(antecedent)}"

    mean, rest_mean, baseline = alike(row["mean"], row["rest_mean"], row["baseline"])
    text = f"{row['metric']} averages {mean} in {group}"
    if row["baseline"] is not None:
        text += f", against the fixed value {baseline}"
    elif row["rest_n"]:
        others = f"{row['rest_n']:,}" if row["rest_n"] > 1 else "one"
        text += f", against {rest_mean} in the other {others}"
    if whole:
        text = f"Among the {whole}, {text}"
    return f"{text}.{_reservation(rule)}"


def _whole(rule: Account) -> str | None:
    """The rows of the group and the rest, unless those are simply all."""
    row = rule.row
    limits = []
    if row["has_blanks"]:
        limits.append(f"{joined(rule.measured)} {'is' if len(rule.measured) == 1 else 'are'} known")
    if rule.run.missing == "delete" and (blank := phrases.blank_in_literals(rule)):
        limits.append(f"no blank in {joined(blank, 'or')} leaves the rule undecided")
    condition = rule.cedents["condition"]
    has_where = bool(condition or phrases.blanks_left_out(rule))
    if not (limits or has_where or rule.run.holdout_rows):
        return None
    whole = phrases.counted(rule, condition, count=row["n"] + row["rest_n"])
    if limits:
        whole += f"{' and' if has_where else ''} where {' and where '.join(limits)}"
    return whole


def _reservation(rule: Account) -> str:
    """Where the means alone would give a wrong idea."""
    row = rule.row
    difference = row["difference"]
    if difference is None:
        return ""
    if row["capped_mean"] is not None:
        other = row["capped_rest_mean"] if row["baseline"] is None else row["baseline"]
        capped_difference = row["capped_mean"] - other
        if abs(difference - capped_difference) > abs(capped_difference) / 2:
            means = " against ".join(alike(row["capped_mean"], other))
            return f" A few extreme values sway that: with those capped, it is {means}."
    side = {"higher": 1, "lower": -1, "neither": 0}[row["side"]]
    if side and side * difference <= 0:
        return f" By rank, though, its values are {row['side']}."
    return ""


def picture(rule: Account) -> pictures.Picture:
    row = rule.row
    bars = {f"these {rule.run.unit}s": row["mean"]}
    if row["baseline"] is None:
        bars["the rest"] = row["rest_mean"]
    else:
        bars["compared with"] = row["baseline"]
    return pictures.of_amounts(f"mean of {row['metric']}", bars)
