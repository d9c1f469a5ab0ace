"""Whether a task fits its procedure."""

from collections.abc import Iterable, Iterator

from sqlguha.errors import Problem, listing, suggest
from sqlguha.task.model import EVERY, Task
from sqlguha.task.outline import Outline

_AT_THE_TOP = "belongs at the top of the task, above the first [table]."


def problems(task: Task) -> list[Problem]:
    outline = task.outline
    elsewhere = [
        *_foreign_keys(task),
        *_missing_subjects(task),
        *outline.layout_problems(task),
        *_unchanging_literals(task),
        *_unserved_settings(task),
        *_top(task),
    ]
    in_quantifiers = []
    for problem in outline.quantifier_problems(task):
        if problem.key == "quantifiers.drop_idle_categories":
            problem = Problem(problem.key, _AT_THE_TOP)
        in_quantifiers.append(problem)
    if in_quantifiers:
        return in_quantifiers + elsewhere
    return [*elsewhere, *outline.class_problems(task), *_testing(task)]


def disjunctions(task: Task, key: str, remedy: str = 'Use "and".') -> Iterator[Problem]:
    """The faults of a cedent that must be a conjunction."""
    for part_key, part in task.cedent(key).keyed_parts(key):
        if part.connective == "or":
            message = f"the {key} of {task.procedure} is a conjunction. {remedy}"
            yield Problem(f"{part_key}.connective", message)


def out_of_place(task: Task, keys: Iterable[str]) -> Iterator[Problem]:
    for key in keys:
        yield Problem(key, f"has no place in {task.procedure}. Remove it.")


def _keys_of(outline: Outline) -> list[str]:
    return [*outline.cedent_keys, *outline.sections]


def _foreign_keys(task: Task) -> Iterator[Problem]:
    """Cedents and sections that only other procedures have."""
    outlines = task.outlines.values()
    every_key = dict.fromkeys(key for outline in outlines for key in _keys_of(outline))
    for key in task.given(*every_key):
        if key not in _keys_of(task.outline):
            homes = listing(outline.name for outline in outlines if key in _keys_of(outline))
            remedy = f"Remove it, or set procedure to {homes}."
            yield Problem(key, f"has no place in {task.procedure}. {remedy}")


def _missing_subjects(task: Task) -> Iterator[Problem]:
    for key, subject in task.subjects().items():
        if not subject or subject == EVERY:
            yield Problem(key, "is missing. Name one attribute or column.")


def _unchanging_literals(task: Task) -> Iterator[Problem]:
    """Those that say what they change `to`, though they cannot change."""
    for key, literal in task.keyed_literals():
        if literal.to and not key.startswith(task.outline.changing_keys):
            homes = listing(name for name, one in task.outlines.items() if one.changing_keys)
            yield Problem(f"{key}.to", f"belongs to a flexible literal of {homes}. Remove it.")


def _unserved_settings(task: Task) -> Iterator[Problem]:
    outline = task.outline
    if task.missing not in outline.modes:
        *others, last = (f'"{mode}"' for mode in outline.modes)
        choices = f"{', '.join(others)} or {last}" if others else last
        yield Problem("missing", f'{outline.name} has no "{task.missing}" form. Use {choices}.')
    if not outline.deduces:
        if task.keep == "prime":
            yield Problem("keep", f'{outline.name} has no deduction rules. Use "all".')
        yield from out_of_place(task, task.given("drop_idle_categories"))


def _top(task: Task) -> Iterator[Problem]:
    top = task.top
    if top is None:
        return
    measures = task.outline.ranking_measures()
    if top.by and top.by not in measures:
        yield Problem("top.by", f"got {top.by!r}, no measure here. {suggest(top.by, measures)}")
    if top.k > task.limits.rules:
        yield Problem("top.k", "is above limits.rules. Lower it, or raise that.")


def _testing(task: Task) -> Iterator[Problem]:
    """What keeps a correction or a holdout from holding its error rate."""
    levels = task.outline.levels(task)
    if task.is_corrected and not levels:
        remedy = f'{task.procedure} has none. Set correction = "none".'
        if test := task.outline.usual_test:
            remedy = f'Add {test} = 0.05 under [quantifiers], or set correction = "none".'
        yield Problem("correction", f"needs a statistical quantifier. {remedy}")
    if not levels or not (task.is_corrected or task.holdout):
        return
    key = "correction" if task.is_corrected else "holdout"
    if len(set(levels.values())) > 1:
        yield Problem(key, f"needs one α, but {listing(levels)} differ. Give them the same.")
    if task.missing == "optimistic":
        yield Problem(
            key,
            'cannot keep an error rate with missing = "optimistic", which picks the best filling. '
            "Choose another mode.",
        )
