"""The command, or the Python argument, that runs a request again with further settings."""

import csv
import io
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from sqlguha.logic.scales import label
from sqlguha.task.request import Request
from sqlguha.task.settings import Settings, path_of, toml

DEFAULT_STORE = "rules.duckdb"
_SPECIAL_IN_DOUBLE_QUOTES = re.compile(r'["$`\\!]')


def rerun(request: Request, store: str | None, more: Settings) -> str:
    """A source or a task that is a Python object has no command."""
    has_task_object = request.question is None and not Path(request.name).is_file()
    if request.given is not None or has_task_object:
        return f"add settings={dict(more)!r} to the call"
    words = ["sqlguha", "mine", *_subject(request), *_source_options(request)]
    for key, value in {**request.settings, **more}.items():
        if path_of(key)[0] != "source":
            words += ["--with", _assignment(key, value)]
    if store not in (None, DEFAULT_STORE):
        words += ["--store", str(store)]
    return " ".join(map(quoted, words))


def _subject(request: Request) -> Iterator[str]:
    """The task's file, or the data and the question. A URL's password is hidden by now."""
    source = request.task.source
    question = request.question
    places = [source.url] if source.url else source.path or []
    if question is None:
        yield request.name
        if request.caller_keys & {"path", "url"}:
            yield from ("--source", places[0])
        return
    yield from places
    for name, categories in question.targets:
        if not categories:
            yield from ("--target", name)
        for category in categories:
            yield from ("--target", f"{name}={_text(category)}")
    if question.metric is not None:
        yield from ("--metric", question.metric)
    if question.between:
        name, before, after = question.between
        periods = io.StringIO()
        csv.writer(periods, lineterminator="").writerow(map(_text, (*before[:1], *after[:1])))
        yield from ("--between", f"{name}={periods.getvalue()}")
        for key, period in ("before", before), ("after", after):
            if len(period) > 1:
                yield from ("--with", _assignment(f"between.{key}", list(map(_text, period))))
    for name in question.excluded:
        yield from ("--exclude", name)


def _text(category: object) -> str:
    return label(category) if isinstance(category, bool | float) else str(category)


def _source_options(request: Request) -> Iterator[str]:
    keys = request.task.source.model_dump(exclude_unset=True, exclude={"path", "url"})
    for key, value in keys.items():
        if key not in request.caller_keys:
            continue
        if key in ("table", "query", "basket") and isinstance(value, str):
            yield from (f"--{key}", value)
        elif key == "basket" and "separator" not in value:
            yield from ("--basket", ",".join([*value.get("id", []), value["item"]]))
        else:
            yield from ("--set", _assignment(key, value))


def _assignment(key: str, value: object) -> str:
    """
    >>> _assignment("quantifiers", {"base": 3, "lift": 2}), _assignment("keep", "prime")
    ('quantifiers={base=3, lift=2}', 'keep=prime')
    """
    if isinstance(value, str) and (key == "sheet" or re.fullmatch(r"[a-z]\w*", value)):
        return f"{key}={value}"
    return f"{key}={toml(value, equals='=', padding='')}"


def quoted(word: str) -> str:
    """Double quotes serve every shell, as long as nothing in them is special."""
    if shlex.quote(word) == word or _SPECIAL_IN_DOUBLE_QUOTES.search(word):
        return shlex.quote(word)
    return f'"{word}"'
