"""The pieces from which procedures write their views."""

from collections.abc import Sequence

RULE_ID = "printf('r%016x', rule_key)"
KEY_OF_ID = "('0x' || rule_id[2:])::bigint"
P_VALUES = ("p_value", "adjusted_p_value")
UNDER_CONDITION = "' / ' || condition_text.text"
"""The end of a rule's text; NULL, which `concat` skips, if it has no condition."""
IF_THEN = "antecedent_text.text, ' ⇒ ', coalesce(succedent_text.text, 'true')"
"""Arguments of `concat`. Without an antecedent, they begin with a space."""


def query(columns: Sequence[str], source: str, roles: Sequence[str], where: str = "true") -> str:
    """`source` must call its table of rules `stored`.

    The `text` and the `length` of each role's cedent are joined to it as `ROLE_text`. They are NULL
    for an empty cedent.
    """
    lines = ["select", ",\n".join(f"    {column}" for column in columns), f"from {source}"]
    for role in roles:
        alias = f"{role}_text"
        lines.append(
            f"left join guha_cedent_texts {alias}"
            f" on {alias}.run_id = stored.run_id and {alias}.cedent_no = {role}_no"
        )
    lines.append(f"where {where}")
    return "\n".join(lines)


def texts(*roles: str) -> list[str]:
    """A column for the text of each role."""
    return [f"coalesce({role}_text.text, '') as {role}" for role in roles]


def lengths(*roles: str) -> list[str]:
    return [f"coalesce({role}_text.length, 0) as {role}_length" for role in roles]
