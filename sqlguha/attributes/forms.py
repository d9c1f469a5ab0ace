"""The forms in which a source holds its baskets.

| Form    | A row is         | `ids`          | `item`                                    |
|---------|------------------|----------------|-------------------------------------------|
| long    | an item's entry  | name a basket  | has one item, or a list                   |
| lists   | a basket         | none           | has a list, or text that is split into one|
| one-hot | a basket         | none           | none: each item is a column of its own    |
"""

from dataclasses import dataclass, field, replace

from sqlguha.attributes.baskets import Baskets, Lists, LongTable, OneHot
from sqlguha.engines.local import Engine
from sqlguha.errors import refusal, suggest
from sqlguha.sources.base import Source
from sqlguha.sources.lines import ITEM, LinesSource
from sqlguha.sources.values import Wanted, column_finder, plain
from sqlguha.task.request import Request


@dataclass(frozen=True)
class Form:
    """Where a source has one family of items."""

    name: str
    """What the task calls all those items together."""
    item: Wanted | None = None
    ids: list[Wanted] = field(default_factory=list)
    separator: str | None = None

    @property
    def is_one_hot(self) -> bool:
        return self.item is None

    @property
    def in_one_cell(self) -> bool:
        """Whether one cell has all the items of a basket."""
        return self.item is not None and not self.ids

    @property
    def keys(self) -> list[Wanted]:
        """The columns that must be read to gather the baskets."""
        return [] if self.item is None else [*self.ids, self.item]

    def other_columns(self, source: Source) -> list[str]:
        """A column that is only part of an id, such as the store, still describes the basket."""
        taken = self.keys[-1:] if len(self.ids) > 1 else self.keys
        names = {column for key in taken for column in key.columns}
        return [column for column in source.columns if column not in names]

    def gather(self, engine: Engine, request: Request, columns: list[Wanted]) -> Baskets:
        """Turn `vals` into a row for each basket. `columns` are its others, beside the keys."""
        if self.item is None:
            return OneHot(engine, [one for one in columns if one.maybe_item])
        if self.item.kind == "nested" and not self.item.is_list:
            raise refusal(
                "source.basket",
                f"{self.item.name!r} holds {self.item.sql_type} values. Give a query that has one "
                "row for each id and item.",
            )
        if self.ids:
            return LongTable(engine, request, self.ids, self.item, columns)
        return Lists(engine, self.item, self.separator)


def form_of(request: Request, source: Source) -> Form | None:
    """None if the source holds no baskets."""
    form = _form(request, source)
    if form is None or form.item is None:
        return form
    column_for = column_finder(source.columns)
    for name, spec in request.task.attributes.items():
        if spec.sql is None and column_for(spec.column or name) == form.item.columns[0]:
            raise refusal(
                f"attributes.{name}",
                f"{form.name!r} holds the items, of which a basket has several, so it cannot be "
                "grouped or cut. Remove the attribute, and rename the items in the data; or list "
                'them in a part with connective = "or".',
            )
    return form


def _form(request: Request, source: Source) -> Form | None:
    basket = request.task.source.basket
    if isinstance(source, LinesSource):
        return Form(ITEM, key_column(source, ITEM), separator=source.separator)
    if basket == "columns":
        return Form(ITEM)
    if basket in (None, "lines") and len(source.lists) == 1:
        return _only_column_of_lists(request, source)
    if basket is None:
        return None
    if basket == "lines":
        remedy = 'Use { id = "…", item = "…" }, { item = "…" } or "columns".'
        raise refusal(
            "source.basket", f'"lines" applies only to text files and workbooks. {remedy}'
        )
    ids = [key_column(source, text) for text in basket.get("id", ())]
    item = key_column(source, basket["item"])
    return Form(item.name, item, ids, basket.get("separator"))


def _only_column_of_lists(request: Request, source: Source) -> Form | None:
    """It holds the items with no `basket` key, unless the task makes an attribute of it."""
    [column] = source.lists
    for name, spec in request.task.attributes.items():
        if (spec.column or name).casefold() == column.casefold():
            return None
    return Form(column, key_column(source, column))


def key_column(source: Source, text: str, key: str = "source.basket") -> Wanted:
    """A column of names: those of rows, baskets or items."""
    column = column_finder(source.columns)(text)
    if not column:
        raise refusal(key, f"the source has no column {text!r}. {suggest(text, source.columns)}")
    return replace(plain(column, key, column), verbatim=True, named=True)
