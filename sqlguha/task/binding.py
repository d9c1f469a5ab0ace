"""From the cedents of a task, and the attributes found in the data, to literals."""

from collections.abc import Mapping, Sequence
from itertools import count
from typing import TypeVar

from sqlguha.errors import Problem, listing, plural, suggest
from sqlguha.logic.cedents import Cedent, Choice, Part
from sqlguha.logic.coefficients import coefficient_count, coefficients, sizes
from sqlguha.logic.literals import Attribute, Literal
from sqlguha.task.kinds import FLEXIBLE
from sqlguha.task.model import EVERY, CedentSpec, LiteralSpec, PartSpec
from sqlguha.task.request import Request

MOST_LITERALS = 200_000
_LENGTHS = {"antecedent": (1, 3), "condition": (0, 1)}
_SIGNS = {"positive": [False], "negative": [True], "both": [False, True]}


_Part = TypeVar("_Part", bound=PartSpec)


def _changed(spec: _Part) -> _Part:
    """What flexible literals may become: their `to`, or else any that they could generate."""
    literals = [own.model_copy(update={"categories": own.to}) for own in spec.literals]
    parts = [_changed(part) for part in spec.parts] if isinstance(spec, CedentSpec) else []
    return spec.model_copy(update={"literals": literals, **({"parts": parts} if parts else {})})


class Binder:
    """Builds a task's cedents, adding to the request's problems and to `notes` as it goes."""

    def __init__(
        self,
        request: Request,
        named: Mapping[str, Attribute],
        wildcards: Mapping[str, Sequence[Attribute]],
    ) -> None:
        """`wildcards` says what `"*"` stands for, and the name for all items, in lower case."""
        self._request, self._named, self._wildcards = request, named, wildcards
        self._made: dict[str, tuple[Choice, ...]] = {}
        self._class_numbers = count()
        self._literals = 0
        self.notes: list[str] = []

    def subjects(self) -> list[Attribute]:
        """The attributes of the histogram or table, which are in no cedent."""
        names = self._request.task.subjects()
        for key, name in names.items():
            if name and name not in self._named and not self._request.failed(key):
                self._problem(key, f"{name!r} is no attribute. Name one attribute or column.")
        return [self._named[name] for name in names.values() if name and name in self._named]

    def cedents(self) -> dict[str, Cedent]:
        task, cedents = self._request.task, {}
        for role in task.roles:
            spec, default = task.cedent(role), _LENGTHS.get(role, (1, 1))
            if task.procedure == "ac4ft":
                optional = role == "antecedent" or not task.given(role)
                if role == "succedent":
                    optional = bool(task.given("flexible_succedent"))
                default = (0, min(2, default[1])) if optional else default
            if role in FLEXIBLE:
                side = role.removeprefix("flexible_")
                cedents[f"{side}_before"] = self._cedent(role, spec, default)
                cedents[f"{side}_after"] = self._cedent(role, _changed(spec), default)
            else:
                cedents[role] = self._cedent(role, spec, default)
        return cedents

    def _wildcard(self, spec: LiteralSpec) -> Sequence[Attribute] | None:
        name = spec.attribute
        return None if name in self._named else self._wildcards.get(name.casefold())

    def _problem(self, key: str, message: str) -> None:
        self._request.problems.append(Problem(key, message))

    def _cedent(self, role: str, spec: CedentSpec, default: tuple[int, int]) -> Cedent:
        keyed = spec.keyed_parts(role)
        listed = [literal for _, part in keyed for literal in part.literals]
        named = {self._named.get(literal.attribute) for literal in listed}
        shared = self._classes(role, spec, listed) if spec.parts else []
        parts = tuple(self._part(key, part, default, named, shared) for key, part in keyed)
        longest = sum(part.longest for part in parts)
        shortest, most = spec.length or (default[0], longest)
        if spec.parts and not self._request.failed(role):
            least = sum(part.shortest for part in parts)
            declared = sum((part.length or default)[1] for _, part in keyed)
            if least > most or shortest > declared:
                self._problem(
                    f"{role}.length",
                    f"is [{shortest}, {most}], but the parts add up to [{least}, {declared}]. "
                    "Widen it, or change the parts' lengths.",
                )
        return Cedent(parts, shortest, min(most, longest))

    def _part(
        self,
        key: str,
        spec: PartSpec,
        default: tuple[int, int],
        named: set[Attribute | None],
        shared_classes: list[tuple[int, set[Attribute]]],
    ) -> Part:
        shortest, longest = spec.length or default
        self._check_length(key, spec, shortest, longest)
        classes = shared_classes + self._classes(key, spec, spec.literals)
        # Both sides of a basket task are often alike, and have thousands of choices.
        alike = repr(
            (
                spec.literals,
                sorted(map(id, named)),
                [n for n, _ in classes],
                key.startswith(FLEXIBLE) and key[:10],
            )
        )
        if alike not in self._made:
            self._made[alike] = self._choices(key, spec, named, classes)
        choices = self._made[alike]
        available = sum(choice.attribute.copies for choice in choices)
        return Part(choices, shortest, min(longest, available), spec.connective == "or")

    def _choices(
        self,
        key: str,
        spec: PartSpec,
        named: set[Attribute | None],
        classes: list[tuple[int, set[Attribute]]],
    ) -> tuple[Choice, ...]:
        required = {self._named.get(s.attribute) for s in spec.literals if s.required}
        any_basic = any(literal.role == "basic" for literal in spec.literals)
        found: dict[Attribute, dict[Literal, bool]] = {}
        taken = {self._named.get(name or "") for name in self._request.task.subjects().values()}
        for place, own in enumerate(spec.literals):
            where, signs = f"{key}.literals[{place}]", _SIGNS[own.sign]
            basic = own.role == "basic" or not any_basic
            for attribute in self._attributes(where, own, named):
                # An attribute occurs once, so beside its required literals no other has a chance.
                if attribute not in taken and (own.required or attribute not in required):
                    literals = found.setdefault(attribute, {})
                    for codes in self._coefficients(where, own, attribute):
                        for negated in signs:
                            literal = Literal(attribute, codes, negated)
                            literals[literal] = basic or literals.get(literal, False)
        none = frozenset[int]()
        return tuple(
            Choice(
                a,
                literals,
                a in required,
                frozenset(n for n, c in classes if a in c) if classes else none,
            )
            for a, literals in found.items()
        )

    def _attributes(
        self, key: str, spec: LiteralSpec, named: set[Attribute | None]
    ) -> Sequence[Attribute]:
        """Those that an entry stands for. A wildcard leaves out the ones named in its cedent."""
        wild, attribute = self._wildcard(spec), self._named.get(spec.attribute)
        if wild is None and spec.without:
            self._problem(f"{key}.without", 'goes with "*" or the item column. Remove it.')
        if wild is not None or (attribute and attribute.is_item):
            keys = ("coefficient", "size") * (spec.attribute != EVERY) + ("categories",)
            for unfit in spec.given(*keys, *["required"] * (wild is not None)):
                remedy = 'List items by name, as in literals = ["milk"].'
                self._problem(f"{key}.{unfit}", f"does not apply to {spec.attribute!r}. {remedy}")
        if wild is None:
            return [attribute] if attribute else []
        barred = named | {self._named.get(name) for name in spec.without}
        columns = {name.casefold() for name in spec.without if name not in self._named}
        return [
            a for a in wild if a not in barred and not (columns and a.name.casefold() in columns)
        ]

    def _check_length(self, key: str, spec: PartSpec, shortest: int, longest: int) -> None:
        if self._request.failed(key):
            return
        names = {literal.attribute for literal in spec.literals}
        required = {literal.attribute for literal in spec.literals if literal.required}
        if shortest and not names:
            self._problem(f"{key}.literals", 'is missing. List attributes, or ["*"] for all.')
        elif shortest > len(names) and all(self._wildcard(x) is None for x in spec.literals):
            self._problem(
                f"{key}.length",
                f"asks for {shortest} literals from {plural(len(names), 'attribute')}, and an "
                "attribute occurs only once in a rule. Lower it, or list more attributes.",
            )
        elif len(required) > longest:
            self._problem(
                f"{key}.length", f"ends at {longest}, below its {len(required)} required. Raise it."
            )

    def _classes(
        self, key: str, spec: PartSpec, listed: Sequence[LiteralSpec]
    ) -> list[tuple[int, set[Attribute]]]:
        members = {s.attribute: self._named.get(s.attribute) for s in listed}
        for own in listed if spec.classes else ():
            members = {a.name: a for a in self._wildcard(own) or ()} | members
        for name in (name for names in spec.classes for name in names if name not in members):
            remedy = suggest(name, members.keys() - {EVERY})
            self._problem(f"{key}.classes", f"{name!r} is not among the literals here. {remedy}")
        return [
            (next(self._class_numbers), set(filter(None, map(members.get, names))))
            for names in spec.classes
        ]

    def _coefficients(
        self, key: str, spec: LiteralSpec, attribute: Attribute
    ) -> list[tuple[int, ...]]:
        if attribute.is_item:
            return [(0,)]
        if spec.categories:
            return self._fixed(f"{key}.categories", spec.categories, attribute)
        return self._generated(key, spec, attribute)

    def _generated(
        self, key: str, spec: LiteralSpec, attribute: Attribute
    ) -> list[tuple[int, ...]]:
        total = len(attribute.categories)
        described = f"{attribute.name} has {plural(total, 'category', 'categories')}"
        possible = sizes(spec.size, total)
        # The category of unknown values is no neighbour of any other, so it stands alone.
        alone = attribute.apart and spec.coefficient != "subset"
        total -= alone
        if not possible and attribute.total and spec.attribute != EVERY:
            self.notes.append(f"{described}, too few for any literal of {key}.")
        made = 0
        for size in possible:
            # Long coefficients weigh more, or intervals of 10,000 categories would fill memory.
            made += coefficient_count(spec.coefficient, size, total) * (1 + size // 50)
            if self._literals + made * len(_SIGNS[spec.sign]) > MOST_LITERALS:
                self._problem(
                    f"{key}.size",
                    f"{described}, and these coefficients take the task past the limit of "
                    f"{MOST_LITERALS:,} literals. Lower size, use intervals, or group categories.",
                )
                return []
        self._literals += made * len(_SIGNS[spec.sign])
        sets = [codes for size in possible for codes in coefficients(spec.coefficient, size, total)]
        return sets + [(total,)] * (alone and 1 in possible)

    def _fixed(self, key: str, names: list[str], attribute: Attribute) -> list[tuple[int, ...]]:
        codes = {category: code for code, category in enumerate(attribute.categories)}
        if not attribute.total:
            return []
        if self._request.task.source.merge_case:
            folded = {category.casefold(): category for category in codes}
            names = list({n if n in codes else folded.get(n.casefold(), n) for n in names})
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
