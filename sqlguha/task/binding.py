"""From the cedents of a task, and the attributes found in the data, to literals."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import count
from typing import NamedTuple

from sqlguha.errors import Problem, listing, plural, suggest
from sqlguha.logic.cedents import Cedent, Choice, Part
from sqlguha.logic.coefficients import coefficient_count, coefficients, sizes
from sqlguha.logic.families import Family, Intervals, Subsets
from sqlguha.logic.literals import Attribute, Literal
from sqlguha.task.model import EVERY, LiteralSpec, PartSpec
from sqlguha.task.outline import CedentPlan
from sqlguha.task.request import Request

MOST_LITERALS = 200_000
_NEGATIONS = {"positive": [False], "negative": [True], "both": [False, True]}

_Coefficient = tuple[int, ...]
"""The codes of a literal's categories."""


class _Class(NamedTuple):
    """Attributes of which a rule may have only one."""

    number: int
    members: set[Attribute]


class _Scope(NamedTuple):
    """What the parts of one cedent have in common."""

    plan: CedentPlan
    named: set[Attribute]
    """The attributes that it lists by name. Its wildcards leave them out."""
    classes: list[_Class]


class Binder:
    """Builds a task's cedents, adding to the request's problems and to `notes` as it goes."""

    def __init__(
        self,
        request: Request,
        named: Mapping[str, Attribute],
        wildcards: Mapping[str, Sequence[Attribute]],
        ordered: Collection[Attribute] = (),
    ) -> None:
        """`wildcards` says what `"*"` stands for, and the name for all items, in lower case."""
        self._request = request
        self._named = named
        self._wildcards = wildcards
        self._ordered = ordered
        self._made_choices: dict[str, tuple[Choice, ...]] = {}
        self._class_numbers = count()
        self._literal_count = 0
        self.notes: list[str] = []

    def subjects(self) -> list[Attribute]:
        """The attributes of the histogram or table, which are in no cedent."""
        subjects = []
        for key, name in self._request.task.subjects().items():
            if name and name in self._named:
                subjects.append(self._named[name])
            elif name and not self._request.failed(key):
                self._problem(key, f"{name!r} is no attribute. Name one attribute or column.")
        return subjects

    def cedents(self) -> dict[str, Cedent]:
        task = self._request.task
        return {plan.role: self._cedent(plan) for plan in task.outline.cedent_plans(task)}

    def _wildcard(self, spec: LiteralSpec) -> Sequence[Attribute] | None:
        """The attributes that an entry stands for, if it is no attribute's name."""
        if spec.attribute in self._named:
            return None
        return self._wildcards.get(spec.attribute.casefold())

    def _found(self, names: Iterable[str | None]) -> set[Attribute]:
        return {self._named[name] for name in names if name is not None and name in self._named}

    def _problem(self, key: str, message: str) -> None:
        self._request.problems.append(Problem(key, message))

    def _cedent(self, plan: CedentPlan) -> Cedent:
        spec = plan.spec
        keyed_parts = spec.keyed_parts(plan.key)
        entries = [literal for _, part in keyed_parts for literal in part.literals]
        named = self._found(literal.attribute for literal in entries)
        classes = self._classes(plan.key, spec, entries) if spec.parts else []
        scope = _Scope(plan, named, classes)
        parts = tuple(self._part(key, part, scope) for key, part in keyed_parts)

        reachable = sum(part.longest for part in parts)
        shortest, longest = spec.length or (plan.length[0], reachable)
        if spec.parts and not self._request.failed(plan.key):
            least = sum(part.shortest for part in parts)
            most = sum((part.length or plan.length)[1] for part in spec.parts)
            if least > longest or shortest > most:
                self._problem(
                    f"{plan.key}.length",
                    f"is [{shortest}, {longest}], but the parts add up to [{least}, {most}]. "
                    "Widen it, or change the parts' lengths.",
                )
        return Cedent(parts, shortest, min(longest, reachable))

    def _part(self, key: str, spec: PartSpec, scope: _Scope) -> Part:
        shortest, longest = spec.length or scope.plan.length
        self._check_length(key, spec, shortest, longest)
        classes = scope.classes + self._classes(key, spec, spec.literals)
        # Both sides of a basket task are often alike, and have thousands of choices, so they share
        # them. Choices that change are counted in their own way, and are never shared with others.
        changes = scope.plan.key in self._request.task.outline.changing_keys
        signature = repr(
            [
                spec.literals,
                sorted(map(id, scope.named)),
                [one.number for one in classes],
                scope.plan.key if changes else None,
            ]
        )
        if signature not in self._made_choices:
            self._made_choices[signature] = self._choices(key, spec, scope.named, classes)
        choices = self._made_choices[signature]
        available = sum(choice.attribute.copies for choice in choices)
        return Part(choices, shortest, min(longest, available), spec.connective == "or")

    def _choices(
        self, key: str, spec: PartSpec, named: set[Attribute], classes: list[_Class]
    ) -> tuple[Choice, ...]:
        required = self._found(entry.attribute for entry in spec.literals if entry.required)
        subjects = self._found(self._request.task.subjects().values())
        any_basic = any(entry.role == "basic" for entry in spec.literals)
        is_basic: dict[Attribute, dict[Literal, bool]] = {}
        families: dict[Attribute, Family] = {}
        for place, entry in enumerate(spec.literals):
            entry_key = f"{key}.literals[{place}]"
            basic = entry.role == "basic" or not any_basic
            negations = _NEGATIONS[entry.sign]
            for attribute in self._attributes(entry_key, entry, named):
                # An attribute occurs once, so beside its required literals no other has a chance.
                if attribute in subjects or (attribute in required and not entry.required):
                    continue
                literals = is_basic.setdefault(attribute, {})
                if entry.is_best:
                    kind = Intervals if attribute in self._ordered else Subsets
                    families[attribute] = kind(attribute)
                    continue
                for codes in self._coefficients(entry_key, entry, attribute):
                    for negated in negations:
                        literal = Literal(attribute, codes, negated)
                        literals[literal] = basic or literals.get(literal, False)
        choices = []
        for attribute, literals in is_basic.items():
            numbers = frozenset([one.number for one in classes if attribute in one.members])
            choice = Choice(attribute, literals, attribute in required, numbers)
            if family := families.get(attribute):
                if literals:
                    self._problem(
                        f"{key}.literals",
                        f'lists {attribute.name} both with coefficient = "best" and without. '
                        "Keep one.",
                    )
                choice = choice._replace(family=family, unlisted=family.count)
            choices.append(choice)
        return tuple(choices)

    def _attributes(
        self, key: str, spec: LiteralSpec, named: set[Attribute]
    ) -> Sequence[Attribute]:
        """Those that an entry stands for."""
        members = self._wildcard(spec)
        if members is None:
            if spec.without:
                self._problem(f"{key}.without", 'goes with "*" or the item column. Remove it.')
            attribute = self._named.get(spec.attribute)
            if attribute is None:
                return []
            if attribute.is_item:
                self._refuse_for_items(key, spec, ["coefficient", "size", "categories"])
            return [attribute]
        if spec.attribute != EVERY:
            self._refuse_for_items(key, spec, ["coefficient", "size"])
        self._refuse_for_items(key, spec, ["categories", "required"])
        left_out = named | self._found(spec.without)
        kept = [attribute for attribute in members if attribute not in left_out]
        other_names = {name.casefold() for name in spec.without if name not in self._named}
        if not other_names:
            return kept
        return [attribute for attribute in kept if attribute.name.casefold() not in other_names]

    def _refuse_for_items(self, key: str, spec: LiteralSpec, unfit: list[str]) -> None:
        for given in spec.given(*unfit):
            remedy = 'List items by name, as in literals = ["milk"].'
            self._problem(f"{key}.{given}", f"does not apply to {spec.attribute!r}. {remedy}")

    def _check_length(self, key: str, spec: PartSpec, shortest: int, longest: int) -> None:
        if self._request.failed(key):
            return
        names = {literal.attribute for literal in spec.literals}
        required = {literal.attribute for literal in spec.literals if literal.required}
        has_wildcard = any(self._wildcard(literal) is not None for literal in spec.literals)
        if shortest and not names:
            self._problem(f"{key}.literals", 'is missing. List attributes, or ["*"] for all.')
        elif shortest > len(names) and not has_wildcard:
            self._problem(
                f"{key}.length",
                f"asks for {shortest} literals from {plural(len(names), 'attribute')}, and an "
                "attribute occurs only once in a rule. Lower it, or list more attributes.",
            )
        elif len(required) > longest:
            self._problem(
                f"{key}.length", f"ends at {longest}, below its {len(required)} required. Raise it."
            )

    def _classes(self, key: str, spec: PartSpec, entries: Sequence[LiteralSpec]) -> list[_Class]:
        """`entries` are those whose attributes the classes may name."""
        if not spec.classes:
            return []
        listed = {entry.attribute: self._named.get(entry.attribute) for entry in entries}
        for entry in entries:
            listed = {member.name: member for member in self._wildcard(entry) or ()} | listed
        classes = []
        for names in spec.classes:
            members = set()
            for name in names:
                if name not in listed:
                    remedy = suggest(name, listed.keys() - {EVERY})
                    message = f"{name!r} is not among the literals here. {remedy}"
                    self._problem(f"{key}.classes", message)
                elif member := listed[name]:
                    members.add(member)
            classes.append(_Class(next(self._class_numbers), members))
        return classes

    def _coefficients(
        self, key: str, spec: LiteralSpec, attribute: Attribute
    ) -> list[_Coefficient]:
        if attribute.is_item:
            return [(0,)]
        if spec.categories:
            return self._fixed(f"{key}.categories", spec.categories, attribute)
        return self._generated(key, spec, attribute)

    def _generated(self, key: str, spec: LiteralSpec, attribute: Attribute) -> list[_Coefficient]:
        assert spec.coefficient != "best"
        total = len(attribute.categories)
        described = f"{attribute.name} has {plural(total, 'category', 'categories')}"
        possible = sizes(spec.size, total)
        if not possible and attribute.total and spec.attribute != EVERY:
            self.notes.append(f"{described}, too few for any literal of {key}.")
        # The category of unknown values is no neighbour of any other, so it stands alone.
        last_stands_alone = attribute.apart and spec.coefficient != "subset"
        joinable = total - 1 if last_stands_alone else total

        literal_count = self._literal_count
        for size in possible:
            # Long coefficients weigh more, or intervals of 10,000 categories would fill memory.
            weight = (1 + size // 50) * len(_NEGATIONS[spec.sign])
            literal_count += coefficient_count(spec.coefficient, size, joinable) * weight
            if literal_count > MOST_LITERALS:
                self._problem(
                    f"{key}.size",
                    f"{described}, and these coefficients take the task past the limit of "
                    f"{MOST_LITERALS:,} literals. Lower size, use intervals, or group categories.",
                )
                return []
        self._literal_count = literal_count

        generated: list[_Coefficient] = []
        for size in possible:
            generated += coefficients(spec.coefficient, size, joinable)
        if last_stands_alone and 1 in possible:
            generated.append((total - 1,))
        return generated

    def _fixed(self, key: str, names: list[str], attribute: Attribute) -> list[_Coefficient]:
        codes = {category: code for code, category in enumerate(attribute.categories)}
        if not attribute.total:
            return []
        if self._request.task.source.merge_case:
            folded = {category.casefold(): category for category in codes}
            spelt = {name if name in codes else folded.get(name.casefold(), name) for name in names}
            names = list(spelt)
        if unknown := [name for name in names if name not in codes]:
            for name in unknown:
                self._problem(key, f"{attribute.name} has no {name!r}. {suggest(name, codes)}")
            return []
        if len(names) == len(codes):
            self._problem(
                key,
                f"{attribute.name} has no category but {listing(names)}, so this says nothing. "
                "Leave a category out, or declare more with order.",
            )
            return []
        return [tuple(sorted(codes[name] for name in names))]
