"""What the task of each procedure consists of."""

from typing import Literal, NamedTuple

from sqlguha.logic.rules import ROLES

ProcedureName = Literal[
    "4ft", "assoc", "impl", "correl", "sd4ft", "ac4ft", "cf", "uic", "kl", "sdcf", "sdkl"
]


class Kind(NamedTuple):
    table: Literal["fourfold", "correlation", "histogram", "table"]
    """What is judged. All but the first are keys of the task, too."""
    cedents: tuple[str, ...]
    strength: str
    """The measure by which rules are ranked, unless the user names another."""
    sides: tuple[str, ...] = ()
    """The keys of `[quantifiers]` for each of two tables."""
    classical: bool = False
    """It has all four treatments of unknown values, and deduction."""


_SETS, _SIDES = ("first_set", "second_set"), ("first", "second")
FLEXIBLE = ("flexible_antecedent", "flexible_succedent")
KINDS = {
    **dict.fromkeys(("4ft", "assoc", "impl"), Kind("fourfold", ROLES, "lift", classical=True)),
    "correl": Kind("correlation", ("condition",), "coefficient"),
    "sd4ft": Kind("fourfold", (*ROLES, *_SETS), "gap", _SIDES),
    "ac4ft": Kind("fourfold", (*ROLES, *FLEXIBLE), "gap", ("before", "after")),
    "cf": Kind("histogram", ("condition",), "distance"),
    "uic": Kind("histogram", ("antecedent", "condition"), "score"),
    "kl": Kind("table", ("condition",), "cramers_v"),
    "sdcf": Kind("histogram", ("condition", *_SETS), "gap", _SIDES),
    "sdkl": Kind("table", ("condition", *_SETS), "gap", _SIDES),
}
