"""How the rules of two runs differ."""

from sqlguha.db.engine import Relation
from sqlguha.errors import InputError, suggest
from sqlguha.store.listings import LISTINGS
from sqlguha.store.reader import Reader

CHANGES = ["new", "gone", "stronger", "weaker"]


def diff(
    store: Reader, old: int, new: int, by: str | None, limit: int | None, strict: bool
) -> Relation:
    (old, first), (new, second) = store.resolve(old), store.resolve(new)
    view, by = LISTINGS[second].view, by or LISTINGS[second].compared
    if LISTINGS[first].view != view:
        raise InputError(f"Run {old} is {first} and run {new} {second}. Compare runs of one kind.")
    if by not in (numeric := store.numeric_columns(view)):
        raise InputError(f"Rules have no measure {by!r}. {suggest(by, numeric)}")
    strength = "abs" if by == "coefficient" else ""
    changes = f"""
        from (
            select key, before, after, coalesce(abs(after - before), before, after) as size, case
                when x.key is null then 'new' when y.key is null then 'gone'
                when {strength}(after) > {strength}(before) then 'stronger'
                when {strength}(after) < {strength}(before) then 'weaker' end as change
            from ({store.measured(old, by)}) x (key, before)
            full join ({store.measured(new, by)}) y (key, after) using (key)
        ) where change is not null"""
    if limit is None:
        table = store.keep(f"select *, count(*) over (partition by change) as total {changes}")
    else:
        rows = f"struct_pack(key, before, after, size), (coalesce(size, 0), -key), {max(1, limit)}"
        table = store.keep(
            f"select change, count(*) as total, unnest(max_by({rows}), recursive := true)"
            f" {changes} group by change"
        )
    [keys] = store.session.arrays(f"select key from {table}")
    texts = (f"select rule_id, rule from ({store.narrowed(view, r, keys)})" for r in (old, new))
    return store.session.connection.sql(
        f"select change, total, rule_id, before as {by}_before, after as {by}_after, rule from"
        f" (select rule_id, min(rule) as rule from ({' union all '.join(texts)}) group by 1)"
        f" join {table} on rule_id = printf('r%016x', key)"
        f" order by list_position({CHANGES}, change), size desc, rule_id"
    )
