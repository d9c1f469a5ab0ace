"""From an open source to the table `codes` and the attributes that it holds.

1. Find what the task's names stand for, and have the source give those values.
2. If the source holds baskets, gather them into one row each.
3. Make categories of the columns, and write their codes.
4. Make the items of the baskets.
"""

from collections.abc import Sequence
from dataclasses import replace

from sqlguha.attributes.baskets import Baskets, Spellings, number_rows
from sqlguha.attributes.columns import encode_columns
from sqlguha.attributes.data import Data, ItemFamily
from sqlguha.attributes.forms import key_column
from sqlguha.attributes.items import make_items
from sqlguha.attributes.needs import Needs, needs_of, read_values
from sqlguha.attributes.novelties import new_items, vocabulary_of
from sqlguha.attributes.spellings import item_name
from sqlguha.codes.baskets import BasketTable
from sqlguha.engines.local import Engine
from sqlguha.errors import listing
from sqlguha.sources.base import Source
from sqlguha.sources.values import Wanted, declared_text
from sqlguha.task.request import Request

ROW_NUMBER = "basket + 1"
"""The name of a row that has no other."""


def encode(engine: Engine, source: Source, request: Request, numbered: str | None = None) -> Data:
    """Adds to the request's problems, and leaves out the attributes that have them.

    With `numbered`, rows stay apart and have names: from that column, unless it is empty.
    """
    declared_text(source.spec, source.columns)  # refuses a column that is not there
    needs = needs_of(request, source)
    form = needs.form
    if form and form.is_one_hot:
        for one in needs.attributes:
            one.maybe_item = not one.declared
    naming = [key_column(source, numbered, "key")] if numbered else []
    columns = [*needs.attributes, *needs.measured, *naming]
    values = read_values(request, source, [*columns, *needs.keys])

    if form:
        row_name = _row_name(naming or form.ids)
        baskets = form.gather(engine, request, [one for one in columns if one.sql])
        data = encode_columns(engine, source, request, values, needs, key="basket")
        data = _with_items(data, baskets, form.name, request, needs)
    elif numbered is not None:
        row_name = _row_name(naming)
        number_rows(engine)
        data = encode_columns(engine, source, request, values, needs, key="basket")
    else:
        row_name = ROW_NUMBER
        data = encode_columns(engine, source, request, values, needs, key=None)

    source.reading |= source.found.model_dump(exclude_defaults=True)
    return replace(data, row_name=row_name, notes=data.notes + _on_idle_markers(source, request))


def _row_name(columns: Sequence[Wanted]) -> str:
    if not columns:
        return ROW_NUMBER
    if len(columns) == 1:
        return columns[0].sql
    return f"concat_ws(', ', {', '.join(one.sql for one in columns)})"


def _with_items(data: Data, baskets: Baskets, name: str, request: Request, needs: Needs) -> Data:
    """The data with a family of items, which has the given name."""
    asked = dict(needs.item_names)
    for text, wanted in needs.by_name.items():
        if wanted.is_item and not wanted.sql:  # its column has turned out to be an item
            asked[text] = wanted.key
    items = make_items(baskets, request, name, asked, data.attributes)
    with_blanks = [attribute for attribute in data.attributes if attribute.is_item]

    source = data.source
    novelty = None
    if not source.earlier:
        source.found.items = vocabulary_of(baskets.spellings, source.spec)
    elif source.earlier.items and not with_blanks:
        novelty = new_items(baskets.spellings, source.earlier.items, source.spec)
    _meet_markers(source, baskets.spellings)

    family = ItemFamily(name, [*with_blanks, *items.attributes, *items.too_rare], novelty)
    return replace(
        data,
        table=BasketTable(**vars(data.table), items=items.occurrences),
        attributes=data.attributes + items.attributes,
        named=data.named | items.named,
        every=[*data.every, *items.attributes, *items.too_rare],
        families=[*data.families, family],
        notes=data.notes + baskets.notes + items.notes,
    )


def _meet_markers(source: Source, spellings: Spellings) -> None:
    """One of the `missing_values` is of use if it stands among the items, too."""
    if source.unmet:
        source.unmet.difference_update(map(item_name, spellings.values))


def _on_idle_markers(source: Source, request: Request) -> list[str]:
    """A note on `missing_values` that nothing has, unless they are only a stored run's."""
    are_the_users = not source.earlier or "missing_values" in request.caller_keys
    if source.unmet and are_the_users:
        return [f"missing_values: no column that was read has {listing(sorted(source.unmet))}."]
    return []
