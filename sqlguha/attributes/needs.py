"""What a task needs of a source. Mining, and the queries for a stored rule, both start here."""

from dataclasses import dataclass

from sqlguha.attributes.choosing import preview
from sqlguha.attributes.forms import Form, form_of
from sqlguha.attributes.metrics import restates_a_metric
from sqlguha.engines.dialect import Values
from sqlguha.sources.base import Source
from sqlguha.sources.databases import DatabaseSource
from sqlguha.sources.values import Wanted, find_measured, find_wanted
from sqlguha.task.request import Request


@dataclass(frozen=True)
class Needs:
    form: Form | None
    """How the source holds its baskets, if it has any."""
    usable: list[str]
    """The columns that can be attributes in their own right."""
    attributes: list[Wanted]
    by_name: dict[str, Wanted]
    """The attributes that the task declares or names."""
    item_names: dict[str, str]
    """The names that can only be items, each with the key at which the task uses it."""
    measured: list[Wanted]

    @property
    def keys(self) -> list[Wanted]:
        """The columns from which baskets are gathered."""
        return self.form.keys if self.form else []


def needs_of(request: Request, source: Source) -> Needs:
    """Adds to the request's problems each name that stands for nothing."""
    form = form_of(request, source)
    usable = form.other_columns(source) if form else source.columns
    wants = find_wanted(request, source.columns, usable, form.name if form else None)
    measured = find_measured(request, source.columns, wants.by_name)
    attributes = wants.attributes
    if request.task.metrics():
        attributes = [
            one for one in attributes if one.named or not restates_a_metric(one, measured)
        ]
    return Needs(form, usable, attributes, wants.by_name, wants.item_names, measured)


def read_values(request: Request, source: Source, wanted: list[Wanted]) -> Values:
    """Give each a column of `vals`, in the place where they are best counted."""
    values = source.values(request, wanted)
    if isinstance(source, DatabaseSource):
        return source.placed(request, wanted, preview)
    return values
