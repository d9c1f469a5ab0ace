"""Whether a task fits its procedure, and the defaults that each procedure brings."""

from collections.abc import Collection, Iterator
from fractions import Fraction

import numpy as np

from sqlguha.errors import Problem, listing
from sqlguha.quantifiers import catalogue, correlational
from sqlguha.quantifiers.judge import Judge
from sqlguha.quantifiers.measures import Kind
from sqlguha.task.model import PartSpec, Task

_CLASSES = {
    "assoc": (Kind.ASSOCIATIONAL, "associational", "fisher, chi_square or simple_deviation"),
    "impl": (Kind.IMPLICATIONAL, "implicational", "founded_implication or a critical implication"),
}
_OR_4FT = 'or set procedure = "4ft".'


def with_defaults(task: Task) -> Task:
    if task.procedure == "correl" and not task.given("missing"):
        return task.model_copy(update={"missing": "delete"})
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
    return {q.name: q.test.alpha for q in catalogue.build(task.quantifiers)[0] if q.test}


def least_count(task: Task, rows: int, wildcards: Collection[str]) -> int:
    """How many of the baskets an item must be in, for a wildcard to make a true rule of it."""
    for role in task.roles:
        for _, part in task.cedent(role).keyed_parts(role):
            signs = {x.sign for x in part.literals if x.attribute.casefold() in wildcards}
            if signs - {"positive"} or (signs and part.connective == "or"):
                return 0
    if task.procedure == "correl":
        return 1
    quantifiers = catalogue.build(task.quantifiers)[0]
    shrinks = task.holdout or task.given("condition") or task.missing in ("delete", "optimistic")
    return (
        int(Judge(quantifiers, task.missing).floor(np.array(0 if shrinks else rows)))
        if quantifiers
        else 0
    )


def problems(task: Task) -> list[Problem]:
    if task.procedure == "correl":
        faults, others = correlational.problems(task.quantifiers), list(_correl(task))
    else:
        faults, others = catalogue.build(task.quantifiers)[1], list(_fourft(task))
    if task.procedure in _CLASSES:
        others += _cedents(task)
    if faults:
        for place, (key, _) in enumerate(faults):
            if task.procedure != "correl" and key.partition(".")[2] in correlational.METHODS:
                faults[place] = Problem(key, 'belongs to CORREL. Set procedure = "correl".')
        return faults + others
    if task.procedure in _CLASSES:
        others += _quantifiers(task)
    return [*others, *_testing(task)]


def _fourft(task: Task) -> Iterator[Problem]:
    if task.given("correlation"):
        yield Problem("correlation", 'goes with procedure = "correl". Set that, or remove it.')


def _correl(task: Task) -> Iterator[Problem]:
    for key in task.given("antecedent", "succedent", "drop_idle_categories"):
        yield Problem(key, "has no place in correl, whose only cedent is [condition]. Remove it.")
    for key in "xy":
        if not getattr(task.correlation, key):
            yield Problem(f"correlation.{key}", "is missing. Name a numeric column, or list some.")
    if task.missing in ("secured", "optimistic"):
        yield Problem("missing", f'correl has no "{task.missing}" form. Use "delete" or "false".')
    if task.keep == "prime":
        yield Problem("keep", 'correl has no deduction rules. Use "all".')
    yield from _conjunctive(task, "condition", 'Use "and".')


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
        examples = "spearman" if task.procedure == "correl" else "fisher or a lower critical one"
        yield Problem("correction", f"needs a statistical quantifier. Add {examples}.")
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
