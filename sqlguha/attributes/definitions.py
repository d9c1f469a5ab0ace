"""The stored form of an attribute, from which its categories can be made again in other data.

It is a declaration such as a task could hold, with nothing left to be found. For quantiles of age:

    {"spec": {"column": "age", "cuts": ["30", "45"], "closed": "left"},
     "open": false, "text": false, "whole": true}

Stores keep this as JSON, so its keys and their order are a released format.
"""

from typing import TypedDict

from sqlguha.sources.values import Wanted


class Declaration(TypedDict, total=False):
    """The keys of an entry under `[attributes]`. Values are written as their labels."""

    sql: str
    date_part: str
    labels: list[str]
    other: str
    unknown: str
    column: str
    cuts: list[str]
    closed: str
    groups: dict[str, list[str]]


class Definition(TypedDict):
    spec: Declaration
    open: bool
    """Its categories are the values that the data had, so other data may have more."""
    text: bool
    """Its column is text, and stays so in other data."""
    whole: bool
    """Its cuts and values were all whole, which shows in the labels of ranges."""


def definition_of(
    wanted: Wanted, categories: Declaration, *, is_open: bool = False, whole: bool = False
) -> Definition:
    """`categories` has the keys that say which values go together."""
    spec = wanted.spec
    declaration = Declaration()
    if spec.sql is not None:
        declaration["sql"] = spec.sql
    if spec.date_part is not None:
        declaration["date_part"] = spec.date_part
    if spec.labels is not None:
        declaration["labels"] = list(spec.labels)
    if spec.other is not None:
        declaration["other"] = spec.other
    if spec.unknown is not None:
        declaration["unknown"] = spec.unknown
    if not spec.sql:
        declaration["column"] = wanted.columns[0]
    declaration.update(categories)
    is_text = wanted.sql_type == "VARCHAR" and not (spec.sql or spec.date_part)
    return Definition(spec=declaration, open=is_open, text=is_text, whole=whole)


def listed_values(definition: Definition) -> list[str]:
    """The labels of the values that it names, outside the category for all others.

    >>> listed_values({"spec": {"other": "rest", "groups": {"good": ["A", "C"], "rest": ["Z"]}}})
    ['A', 'C']
    """
    declaration = definition["spec"]
    values = []
    for category, group in declaration.get("groups", {}).items():
        if category != declaration.get("other"):
            values += group
    return values
