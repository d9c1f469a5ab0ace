"""Whether a task fits its procedure, and the defaults that each procedure brings."""

import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from sqlguha.errors import Problem, listing, suggest
from sqlguha.quantifiers import bounds, catalogue, cellwise, correlational, custom, distributions
from sqlguha.quantifiers.bounds import COMPARISONS
from sqlguha.quantifiers.distributions import Gauges
from sqlguha.quantifiers.judge import Judge
from sqlguha.quantifiers.measures import Kind
from sqlguha.task.kinds import FLEXIBLE, KINDS
from sqlguha.task.model import EVERY, PartSpec, Task

_CLASSES = {
    "assoc": (Kind.ASSOCIATIONAL, "associational", "fisher, chi_square or simple_deviation"),
    "impl": (Kind.IMPLICATIONAL, "implicational", "founded_implication or a critical implication"),
}
_OR_4FT = 'or set procedure = "4ft".'


def with_defaults(task: Task) -> Task:
    if task.procedure != "impl":
        return task

    def disjunctive(part: PartSpec) -> PartSpec:
        return part if part.given("connective") else part.model_copy(update={"connective": "or"})

    parts = [disjunctive(part) for part in task.succedent.parts]
    succedent = task.succedent.model_copy(update={"parts": parts})
    return task.model_copy(
        update={"succedent": succedent if parts else disjunctive(task.succedent)}
    )


def levels(task: Task) -> dict[str, Fraction]:
    """The α of each of a valid task's statistical tests."""
    if task.procedure == "correl":
        return correlational.levels(task.quantifiers)
    if not task.kind.classical:
        alpha = bounds.significance_level(task.quantifiers)
        return {} if alpha is None else {cellwise.KEY: alpha}
    tests = catalogue.build(task.quantifiers)[0]
    return {q.name: q.test.alpha for q in tests if q.test}


def side_settings(task: Task, side: str) -> dict[str, Any]:
    """The quantifiers of one of two tables: its own, and those that name no table."""
    shared = (*task.kind.sides, *COMPARISONS, custom.KEY, cellwise.KEY)
    own = task.quantifiers.get(side, {})
    return {name: x for name, x in task.quantifiers.items() if name not in shared} | dict(own)


def least_count(task: Task, rows: int, wildcards: Collection[str], blanks: bool) -> int:
    """How many of the baskets an item must be in, for a wildcard to make a true rule of it.

    `blanks` says whether any attribute of the baskets has unknown values.
    """
    if not any(literal.attribute.casefold() in wildcards for _, literal in task.keyed_literals()):
        return sys.maxsize
    for role in task.roles:
        for _, part in task.cedent(role).keyed_parts(role):
            signs = {x.sign for x in part.literals if x.attribute.casefold() in wildcards}
            if signs - {"positive"} or (signs and part.connective == "or"):
                return 0
    if not task.kind.classical:
        sides = [task.quantifiers.get(side) for side in task.kind.sides] or [None]
        shared = task.quantifiers.get("base", 1)
        bases = [own.get("base", shared) if isinstance(own, dict) else shared for own in sides]
        return min(int(base) if isinstance(base, Decimal | int) else 1 for base in bases)
    quantifiers = catalogue.build(task.quantifiers)[0]
    loses_rows = blanks and task.missing not in ("secured", "false")
    shrinks = task.holdout or task.given("condition") or loses_rows
    return (
        int(Judge(quantifiers, task.missing).floor(np.array(0 if shrinks else rows)))
        if quantifiers
        else 0
    )


def problems(task: Task) -> list[Problem]:
    others = [*_layout(task), *_top(task)]
    if task.procedure == "correl":
        faults = correlational.problems(task.quantifiers)
    else:
        faults = list(_two_tables(task) if task.kind.sides else _one_table(task, task.quantifiers))
    if task.procedure in _CLASSES:
        others += _cedents(task)
    for place, (key, _) in enumerate(faults):
        if key == "quantifiers.drop_idle_categories":
            faults[place] = Problem(key, "belongs at the top of the task, above the first [table].")
    if faults:
        for place, (key, _) in enumerate(faults):
            if task.kind.classical and key.partition(".")[2] in correlational.METHODS:
                faults[place] = Problem(key, 'belongs to CORREL. Set procedure = "correl".')
        return faults + others
    if task.procedure in _CLASSES:
        others += _quantifiers(task)
    return [*others, *_testing(task)]


def _gauges(task: Task) -> Gauges:
    if task.procedure == "uic":
        return distributions.of_raised()
    if task.kind.table == "fourfold":
        return distributions.of_fourfolds()
    is_table = task.kind.table == "table"
    return distributions.of_tables() if is_table else distributions.of_histograms()


def _top(task: Task) -> Iterator[Problem]:
    names = ["coefficient", "n"] if task.procedure == "correl" else list(_gauges(task))
    if task.kind.sides:
        names = ["gap", *(name + side for name in names for side in "12")]
    if task.top and task.top.by and task.top.by not in names:
        yield Problem(
            "top.by", f"got {task.top.by!r}, no measure here. {suggest(task.top.by, names)}"
        )
    if task.top and task.top.k > task.limits.rules:
        yield Problem("top.k", "is above limits.rules. Lower it, or raise that.")


def _one_table(task: Task, settings: Mapping[str, Any]) -> Iterable[Problem]:
    if task.kind.table == "fourfold":
        return catalogue.build(settings)[1]
    return bounds.problems(settings, _gauges(task))


def _two_tables(task: Task) -> Iterator[Problem]:
    nested = (*task.kind.sides, *COMPARISONS)
    for name, setting in task.quantifiers.items():
        if name == cellwise.KEY:
            yield from bounds.problems({name: setting}, {})
        elif name not in nested:
            for key, message in _one_table(task, {name: setting}):
                near = suggest(name, nested)
                yield Problem(key, f"no such key. {near}" if near.startswith("Did") else message)
        elif not isinstance(setting, Mapping):
            example = "base = 50" if name in task.kind.sides else f"{next(iter(_gauges(task)))} = 2"
            yield Problem(f"quantifiers.{name}", f"needs a table, as in {name} = {{ {example} }}.")
        elif cellwise.KEY in setting:
            yield Problem(
                f"quantifiers.{name}.{cellwise.KEY}",
                "compares the two tables. Give it a line of its own under [quantifiers].",
            )
        else:
            own = (
                bounds.problems(setting, _gauges(task), name)
                if name in COMPARISONS
                else _one_table(task, setting)
            )
            for key, message in own:
                yield Problem(key.replace(".", f".{name}.", 1), message)


def _layout(task: Task) -> Iterator[Problem]:
    """Keys that the procedure lacks, or has no use for."""
    kind, name = task.kind, task.procedure
    for key in task.given(
        *dict.fromkeys(k for x in KINDS.values() for k in (*x.cedents, x.table) if k != "fourfold")
    ):
        if key not in (*kind.cedents, kind.table):
            homes = listing(n for n, x in KINDS.items() if key in (*x.cedents, x.table))
            yield Problem(key, f"has no place in {name}. Remove it, or set procedure to {homes}.")
    for key, subject in task.subjects().items():
        if not subject or subject == EVERY:
            yield Problem(key, "is missing. Name one attribute or column.")
    if kind.table == "table" and task.table.rows == task.table.columns is not None:
        yield Problem("table.columns", "is the same as table.rows. Name another attribute.")
    if kind.table == "histogram":
        for key in task.histogram.given("step" if name == "uic" else "weights"):
            yield Problem(f"histogram.{key}", f"has no place in {name}. Remove it.")
    if name == "uic" and not task.histogram.weights:
        yield Problem("histogram.weights", "is missing. Weigh the categories: { rare = 1 }.")
    for key, literal in task.keyed_literals():
        if literal.to and not key.startswith(FLEXIBLE):
            yield Problem(f"{key}.to", "belongs to a flexible literal of ac4ft. Remove it.")
    if name == "ac4ft":
        if not task.given(*FLEXIBLE):
            yield Problem(FLEXIBLE[0], "is missing. List the attributes that can be changed.")
        for role in FLEXIBLE:
            yield from _conjunctive(task, role, 'Use "and".')
    if name == "correl":
        for key in "xy":
            if not getattr(task.correlation, key):
                yield Problem(f"correlation.{key}", "is missing. Name a numeric column, or some.")
        yield from _conjunctive(task, "condition", 'Use "and".')
    if kind.classical:
        return
    if task.missing in ("secured", "optimistic"):
        remedy = 'Use "known", "delete" or "false".'
        yield Problem("missing", f'{name} has no "{task.missing}" form. {remedy}')
    if task.keep == "prime":
        yield Problem("keep", f'{name} has no deduction rules. Use "all".')
    for key in task.given("drop_idle_categories", *["holdout"] * (name != "correl")):
        yield Problem(key, f"has no place in {name}. Remove it.")


def _conjunctive(task: Task, role: str, remedy: str) -> Iterator[Problem]:
    for key, part in task.cedent(role).keyed_parts(role):
        if part.connective == "or":
            message = f"the {role} of {task.procedure} is a conjunction. {remedy}"
            yield Problem(f"{key}.connective", message)


def _cedents(task: Task) -> Iterator[Problem]:
    for role in ("antecedent", "succedent") if task.procedure == "assoc" else ("antecedent",):
        yield from _conjunctive(task, role, f'Use "and", {_OR_4FT}')
    if task.procedure == "impl":
        (key, first), *others = task.succedent.keyed_parts("succedent")
        cause = "the succedent of impl is one disjunction."
        if others:
            yield Problem("succedent.parts", f"{cause} Merge the parts, {_OR_4FT}")
        elif first.connective == "and" and first.length and first.length[1] > 1:
            yield Problem(f"{key}.connective", f'{cause} Use "or", {_OR_4FT}')


def _quantifiers(task: Task) -> Iterator[Problem]:
    kind, adjective, examples = _CLASSES[task.procedure]
    shaping = [q for q in catalogue.build(task.quantifiers)[0] if not q.sizing]
    for quantifier in shaping:
        if kind not in quantifier.kind:
            yield Problem(
                f"quantifiers.{quantifier.name.partition(' ')[0]}",
                f"is not {adjective}, as {task.procedure} needs. Use {examples}, {_OR_4FT}",
            )
    if not shaping:
        yield Problem("quantifiers", f"{task.procedure} needs an {adjective} one. Add {examples}.")


def _testing(task: Task) -> Iterator[Problem]:
    tests = levels(task)
    if task.is_corrected and not tests:
        example = cellwise.KEY
        if task.kind.classical:
            example = "fisher"
        elif task.procedure == "correl":
            example = "spearman"
        remedy = f'Add {example} = 0.05 under [quantifiers], or set correction = "none".'
        yield Problem("correction", f"needs a statistical quantifier. {remedy}")
    if not tests or not (task.is_corrected or task.holdout):
        return
    key = "correction" if task.is_corrected else "holdout"
    if len(set(tests.values())) > 1:
        yield Problem(key, f"needs one α, but {listing(tests)} differ. Give them the same.")
    if task.missing == "optimistic":
        yield Problem(
            key,
            'cannot keep an error rate with missing = "optimistic", which picks the best filling. '
            "Choose another mode.",
        )
