"""Reading a source with the categories that a run stored, never with new ones."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from sqlguha.attributes.encoding import Data, encode
from sqlguha.engines.local import Engine
from sqlguha.errors import InputError
from sqlguha.pipeline.reading import reading
from sqlguha.results.recalling import recalled, source_keys
from sqlguha.results.recoding import judge_novelties
from sqlguha.sources.base import Source
from sqlguha.sources.opening import split_source
from sqlguha.store.loading import StoredRun
from sqlguha.task.loading import load
from sqlguha.task.request import Request

_ANY_OTHER = "\x00any other value"


def request_for(run: StoredRun, names: Sequence[str], keys: dict[str, Any]) -> Request:
    """A task that makes just the named attributes. `keys` are laid over the run's `[source]`."""
    if run.folder is None:
        raise InputError(
            f"Run {run.run_id} was stored without its categories' bounds. Mine it again."
        )
    attributes, texts = {}, set()
    for name in names:
        if (definition := run.attributes[name].definition) is None:
            continue
        attributes[name] = dict(definition["spec"])
        if (
            name in run.subjects
            and attributes[name].get("unknown") not in run.attributes[name].categories
        ):
            attributes[name].pop("unknown", None)  # it would be one more cell
        texts |= {name} if definition["text"] else set()
        if definition["open"] and name not in run.subjects:  # a new value is known to be no old one
            attributes[name]["other"] = _ANY_OTHER
    task: dict[str, Any] = {"condition": {"literals": list(names)}}
    if run.procedure == "correl":
        task |= {key: run.task[key] for key in ("procedure", "correlation", "quantifiers")}
        measured = {name for pair in run.pairs for name in pair}
        declared = run.task.get("attributes", {})
        attributes = {name: declared[name] for name in measured & declared.keys()} | attributes
    source = source_keys(run, attributes.values())
    request = load(task | {"source": source, "attributes": attributes}, keys)
    folder = request.folder if keys.keys() & {"path", "url"} else run.folder
    return replace(
        request,
        name=f"run {run.run_id}, on this source,",
        folder=folder,
        stored_texts=texts,
        reading=run.reading,
    )


@contextmanager
def reopened(
    run: StoredRun, names: Sequence[str], source: Any, **settings: Any
) -> Iterator[tuple[Engine, Source, Request]]:
    """With no `source`, the run's own is read again."""
    keys, given = split_source(source)
    request = request_for(run, names, {**keys, **settings})
    request.given, request.replaced = given, source is not None
    with reading(request) as (engine, opened):
        opened.earlier = recalled(run)
        yield engine, opened, request


def encoded(
    run: StoredRun, engine: Engine, source: Source, request: Request, numbered: str | None = None
) -> Data:
    """Refuses data that was recoded. Its first notes are on values that the run never saw."""
    data = encode(engine, source, request, numbered)
    request.check()
    for literal in request.task.condition.literals:
        found = data.named.get(name := literal.attribute)
        if data.table.rows and (
            not found or found.is_item == bool(run.attributes[name].definition)
        ):
            if request.task.source.basket == "columns":
                raise InputError(
                    f"The column {name!r} was an item in only one of the run and the new data. "
                    "An item's column holds nothing but true and false, or 1 and 0. Correct it, or "
                    "make other values unknown with --set missing_values=VALUE."
                )
            raise InputError(f"The item {name!r} has the name of a column. Rename that column.")
    for name, attribute in data.named.items():
        # The label of a range depends on whether the values were all whole.
        if attribute.scale and (stored := run.attributes[name]).definition:
            attribute.scale = replace(attribute.scale, whole=stored.definition["whole"])
            attribute.categories = tuple(stored.categories)
    return replace(data, notes=[*judge_novelties(run, data), *data.notes])
