"""Reading a source with the categories that a run stored, never with new ones."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from sqlguha.attributes.data import Data
from sqlguha.attributes.encoding import encode
from sqlguha.engines.local import Engine
from sqlguha.errors import InputError
from sqlguha.pipeline.reading import reading
from sqlguha.pipeline.requesting import load_task
from sqlguha.results.judging import task_of
from sqlguha.results.recalling import recalled, source_keys
from sqlguha.results.recoding import judge_novelties
from sqlguha.sources.base import Source
from sqlguha.sources.opening import split_source
from sqlguha.store.loading import StoredJson, StoredRun
from sqlguha.task.model import DEFINING_THE_DATA
from sqlguha.task.request import Request

_ANY_OTHER = "\x00any other value"


def request_for(
    run: StoredRun, names: Sequence[str], keys: Mapping[str, object], measuring: bool = True
) -> Request:
    """A task that makes just the named attributes. `keys` are laid over the run's `[source]`.

    If it is `measuring`, it also reads the columns whose values the rules speak of.
    """
    if run.folder is None:
        raise InputError(
            f"Run {run.run_id} was stored without its categories' bounds. Mine it again."
        )
    definitions = {name: one for name in names if (one := run.attributes[name].definition)}
    attributes = {name: _frozen(run, name, one) for name, one in definitions.items()}
    task = {key: run.task[key] for key in DEFINING_THE_DATA if key in run.task}
    task["condition"] = {"literals": list(names)}
    if measuring and task_of(run).measured():  # only the procedure's own keys can ask for those
        for key in "procedure", "quantifiers", *run.procedure.sections:
            if key in run.task:
                task[key] = run.task[key]
        declared = run.task.get("attributes", {})
        measured = [name for _, name in task_of(run).measured() if name in declared]
        attributes = {name: declared[name] for name in measured} | attributes
    task["attributes"] = attributes
    task["source"] = source_keys(run, attributes.values())
    request = load_task(task, keys)
    return replace(
        request,
        name=f"run {run.run_id}, on this source,",
        folder=request.folder if keys.keys() & {"path", "url"} else run.folder,
        stored_texts={name for name, definition in definitions.items() if definition["text"]},
        reading=run.reading,
    )


def _frozen(run: StoredRun, name: str, definition: StoredJson) -> StoredJson:
    """An entry of `[attributes]` that gives the stored categories, whatever the data."""
    spec = dict(definition["spec"])
    if name in run.subjects:  # any further category would be one more cell
        if spec.get("unknown") not in run.attributes[name].categories:
            spec.pop("unknown", None)
    elif definition["open"]:  # a new value is known to be no old one
        spec["other"] = _ANY_OTHER
    return spec


@contextmanager
def reopened(
    run: StoredRun, names: Sequence[str], source: object, measuring: bool = True, **settings: object
) -> Iterator[tuple[Engine, Source, Request]]:
    """With no `source`, the run's own is read again."""
    keys, given = split_source(source)
    request = request_for(run, names, {**keys, **settings}, measuring)
    request.given = given
    request.replaced = source is not None
    with reading(request) as (engine, opened):
        opened.earlier = recalled(run)
        yield engine, opened, request


def encoded(
    run: StoredRun, engine: Engine, source: Source, request: Request, numbered: str | None = None
) -> Data:
    """Refuses data that was recoded. Its first notes are on values that the run never saw."""
    data = encode(engine, source, request, numbered)
    request.check()
    if data.table.rows:
        for literal in request.task.condition.literals:
            _check_kind(run, data, request, literal.attribute)
    for name, attribute in data.named.items():
        # The label of a range depends on whether the values were all whole.
        if attribute.scale and (stored := run.attributes[name]).definition:
            attribute.scale = replace(attribute.scale, whole=stored.definition["whole"])
            attribute.categories = tuple(stored.categories)
    return replace(data, notes=[*judge_novelties(run, data), *data.notes])


def _check_kind(run: StoredRun, data: Data, request: Request, name: str) -> None:
    """What was an item in the run must be one now, and what was not must not."""
    was_item = run.attributes[name].definition is None
    if name in data.named and data.named[name].is_item == was_item:
        return
    if request.task.source.basket == "columns":
        raise InputError(
            f"The column {name!r} was an item in only one of the run and the new data. "
            "An item's column holds nothing but true and false, or 1 and 0. Correct it, or "
            "make other values unknown with --set missing_values=VALUE."
        )
    raise InputError(f"The item {name!r} has the name of a column. Rename that column.")
