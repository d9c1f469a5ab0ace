"""Change rules and their summary, in words."""

from collections.abc import Mapping
from typing import Any

from sqlguha.errors import plural
from sqlguha.procedures.base import Overview, Select
from sqlguha.quantifiers.effects import ADDITIVE
from sqlguha.render import pictures
from sqlguha.render.account import Account
from sqlguha.render.amounts import alike, amount, relative, signed
from sqlguha.render.formats import Figure
from sqlguha.render.words import of_cedent, percent

_Row = Mapping[str, Any]
"""Of the view of rules, or of the summary together with its subject."""
_CLEAR = 0.01
"""A p-value at which the test's direction is worth telling."""
_SMALL = 10
_LARGE = 10_000
_SUBJECT = ("aggregate", "metric", "attribute", "period1", "period2")
_PART = ("position", "part", "words", "carved_from", "n1", "n2", "value1", "value2", "effect")
_PART_FIGURES = ("excess", "mix", "rate")


def _is_additive(row: _Row) -> bool:
    return row["aggregate"] in ADDITIVE


def _periods(row: _Row) -> tuple[str, str]:
    """A period that is only a number or a letter would mean nothing without its attribute."""
    names = row["period1"], row["period2"]
    is_cryptic = any(len(name) < 3 or not name[0].isalnum() for name in names)
    if is_cryptic:
        return f"{row['attribute']} {names[0]}", f"{row['attribute']} {names[1]}"
    return names


def _moved(row: _Row) -> str:
    """As in "rose from 3 in may to 6 in jun"."""
    before, after = _periods(row)
    first, second = _values(row, row)
    if first == second:
        return f"stayed at {first} from {before} to {after}"
    verb = "rose" if row["value2"] > row["value1"] else "fell"
    return f"{verb} from {first} in {before} to {second} in {after}"


def _trend(row: _Row) -> str:
    """A sum is followed in proportion, and a mean by an amount."""
    first, second = row["whole1"], row["whole2"]
    if not _is_additive(row):
        return signed(second - first)
    if percentage := relative(-first, -second):
        return f"{percentage} in size"
    return relative(first, second) or f"{amount(first)} to {amount(second)}"


def _expected(row: _Row) -> float | None:
    """The segment's second value, had it followed the whole."""
    if row["value1"] is None or row["excess"] is None:
        return None
    if _is_additive(row):
        return float(row["value2"] - row["excess"])
    return float(row["value1"] + row["whole2"] - row["whole1"])


def sentence(rule: Account) -> str:
    row = rule.row
    segment = f"where {of_cedent(rule.cedents['antecedent']) or 'anything holds'}"
    limits = _limits(of_cedent(rule.cedents["condition"]), rule.run.holdout_rows)
    among = f"among the {rule.run.unit}s {limits}: " if limits else ""
    whole = "all of those" if limits else "the whole"
    expected = amount(_rounded(row, _expected(row)))
    following = f"Had it followed {whole} ({_trend(row)}), "
    following += f"it would be {expected}."

    if not row["n1"] or not row["n2"]:
        sentences = [f"{among}the segment {segment} {_new_or_gone(rule)}."]
        if row["n1"] and _is_additive(row):
            sentences.append(following)
    elif row["change"] is None:  # its denominator adds up to 0
        sentences = [f"{among}{segment}, the {row['metric']} has no value in one of the periods."]
    else:
        by = relative(row["value1"], row["value2"]) if _is_additive(row) else None
        moved = f"{_moved(row)} ({by or signed(row['change'])})" if row["change"] else _moved(row)
        sentences = [f"{among}{segment}, the {row['metric']} {moved}.", following]
        if row["aggregate"] == "sum":
            sentences.append(f"It has {_sizes(rule)}.")
    if not _is_additive(row):
        sentences += _mix_and_rate(rule)
    is_contrary = (row["departure"] or 0) * (row["excess"] or 0) < 0
    if is_contrary and row["p_value"] <= _CLEAR:
        way = "ahead of" if row["departure"] > 0 else "behind"
        sentences.append(f"Row by row, with no weight for extreme values, it is {way} the rest.")
    return _capitalised(" ".join(sentences))


def _limits(condition: str, holdout_rows: int) -> str:
    """What keeps rows out of the whole."""
    limits = ["outside the holdout"] if holdout_rows else []
    if condition:
        limits.append(f"where {condition}")
    return " ".join(limits)


def _capitalised(text: str) -> str:
    return text[0].upper() + text[1:]


def _rounded(row: _Row, value: float | None) -> float | None:
    """Beside a row's large sums, or its counts, only a small value keeps its decimals."""
    if value is None or abs(value) < _SMALL or not _is_additive(row):
        return value
    is_large = max(abs(row["value1"]), abs(row["value2"])) >= _LARGE
    return round(value) if is_large or row["aggregate"] == "count" else value


def _values(row: _Row, beside: _Row) -> list[str]:
    return alike(_rounded(beside, row["value1"]), _rounded(beside, row["value2"]))


def _sizes(rule: Account) -> str:
    row = rule.row
    return f"{plural(row['n1'], rule.run.unit)} before and {row['n2']:,} after"


def _new_or_gone(rule: Account) -> str:
    row = rule.row
    before, after = _periods(row)
    unit = rule.run.unit
    if row["n2"]:
        text = f"is new: it has {plural(row['n2'], unit)} in {after}, and had none in {before}"
        value = f"is {amount(row['value2'])}"
        whole = row["whole2"]
    else:
        text = f"is gone: it had {plural(row['n1'], unit)} in {before}, and has none in {after}"
        value = f"was {amount(row['value1'])}"
        whole = row["whole1"]
    if row["aggregate"] == "count":
        return text
    text += f". Its {row['metric']} {value}"
    if not _is_additive(row):
        text += f", against {amount(whole)} for the whole"
    return text


def _mix_and_rate(rule: Account) -> list[str]:
    row = rule.row
    own = row["aggregate"]
    sentences = []
    if row["n1"] and row["n2"]:
        shares = f"{percent(row['share1'])} to {percent(row['share2'])}"
        of = f"the {rule.run.unit}s" if own == "mean" else "the denominator"
        sentences.append(f"Its share of {of} went from {shares} ({_sizes(rule)}).")
    part = f"It accounts for {signed(row['effect'])} of the whole's "
    part += signed(row["whole2"] - row["whole1"])
    if row["n1"] and row["n2"]:
        part += f": {signed(row['rate'])} by its own {own}, and {signed(row['mix'])} by its share"
    return [*sentences, f"{part}."]


def picture(rule: Account) -> pictures.Picture:
    row = rule.row
    before, after = _periods(row)
    bars = {
        before: row["value1"],
        after: row["value2"],
        f"{after}, had it followed the whole": _expected(row),
    }
    if not _is_additive(row):
        bars[f"the whole in {before}"] = row["whole1"]
        bars[f"the whole in {after}"] = row["whole2"]
    return pictures.of_amounts(row["metric"], bars)


def overview(select: Select, run_id: int) -> Overview | None:
    names = [*_SUBJECT, *_PART, *_PART_FIGURES, "holdout_rows"]
    found = select(
        f"select {', '.join(names)} from guha_change_parts join guha_change_subjects using (run_id)"
        f" join guha_runs using (run_id) where run_id = {run_id} order by position"
    )
    if not found:
        return None
    *parts, whole = [dict(zip(names, values, strict=True)) for values in found]
    sentences = [_whole_change(whole)]
    if len(parts) == 1:
        return Overview([*sentences, "No segment of it was found to depart from that trend."])
    sentences.append("These parts do not overlap, and their effects add up to that change:")
    columns = ["segment", *_periods(whole), "effect"]
    columns += ["had it followed"] if _is_additive(whole) else ["by its own value", "by its share"]
    return Overview(sentences, columns, [_line(row, whole) for row in (*parts, whole)])


def _whole_change(whole: _Row) -> str:
    limits = _limits(whole["words"], whole["holdout_rows"])
    opening = f"{limits}, the" if limits else "the"
    text = _capitalised(f"{opening} {whole['metric']} {_moved(whole)}")
    if not whole["effect"]:
        return f"{text}."
    effect = _rounded(whole, whole["effect"])
    moves = [signed(effect), relative(whole["value1"], whole["value2"])]
    return f"{text} ({', '.join(filter(None, moves))})."


def _line(row: _Row, whole: _Row) -> list[str]:
    name = {"remainder": "the rest", "whole": "the whole"}.get(row["part"])
    if name is None:
        name = f"{chr(ord('A') + row['position'] - 1)}: {row['words']}"
        if row["carved_from"]:
            earlier = [chr(ord("A") + int(place) - 1) for place in row["carved_from"].split(",")]
            name += f", outside {', '.join(earlier)}"
    figures = [*_values(row, whole), signed(_rounded(whole, row["effect"]))]
    if _is_additive(row):
        following = None if row["excess"] is None else row["effect"] - row["excess"]
        figures.append(signed(_rounded(whole, following)))
    elif row["part"] == "whole":  # mix and rate depend on how the rows are divided
        figures += ["", ""]
    else:
        figures += [signed(row["rate"]), signed(row["mix"])]
    return [name, *map(Figure, figures)]
