"""From the cedents of a task, and the attributes found in the data, to literals."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import count

from sqlguha.errors import Problem, listing, plural, suggest
from sqlguha.logic.cedents import Cedent, Choice, Part
from sqlguha.logic.coefficients import coefficient_count, coefficients, sizes
from sqlguha.logic.literals import Attribute, Literal
from sqlguha.task.loading import Request
from sqlguha.task.model import EVERY, LiteralSpec, PartSpec

MOST_LITERALS = 200_000
DEFAULT_LENGTHS = {"antecedent": (1, 3), "succedent": (1, 1), "condition": (0, 1)}
_SIGNS = {"positive": [False], "negative": [True], "both": [False, True]}


class Binder:
    """Builds a task's cedents, adding to the request's problems and to `notes` as it goes."""

    def __init__(
        self, request: Request, named: Mapping[str, Attribute], every: Sequence[Attribute]
    ) -> None:
        self._request, self._named, self._every = request, named, every
        self._class_numbers = count()
        self._literals = 0
        self.notes: list[str] = []

    def cedents(self) -> dict[str, Cedent]:
        return {role: self._cedent(role) for role in self._request.task.roles}

    def _problem(self, key: str, message: str) -> None:
        self._request.problems.append(Problem(key, message))

    def _cedent(self, role: str) -> Cedent:
        spec = self._request.task.cedent(role)
        keyed = spec.keyed_parts(role)
        default = DEFAULT_LENGTHS[role]
        listed = [literal for _, part in keyed for literal in part.literals]
        named = {self._named.get(literal.attribute) for literal in listed}
        rest = [attribute for attribute in self._every if attribute not in named]
        shared = self._classes(role, spec, listed) if spec.parts else []
        parts = tuple(self._part(key, part, default, rest, shared) for key, part in keyed)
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
        rest: Sequence[Attribute],
        shared_classes: list[tuple[int, set[Attribute]]],
    ) -> Part:
        shortest, longest = spec.length or default
        self._check_length(key, spec, shortest, longest)
        classes = shared_classes + self._classes(key, spec, spec.literals)
        required = {self._named.get(s.attribute) for s in spec.literals if s.required}
        any_basic = any(literal.role == "basic" for literal in spec.literals)
        found: dict[Attribute, dict[Literal, bool]] = {}
        for place, literal_spec in enumerate(spec.literals):
            wild = literal_spec.attribute == EVERY
            for attribute in rest if wild else [self._named.get(literal_spec.attribute)]:
                # An attribute occurs once, so beside its required literals no other has a chance.
                if attribute and (literal_spec.required or attribute not in required):
                    literals = found.setdefault(attribute, {})
                    basic = literal_spec.role == "basic" or not any_basic
                    for literal in self._generate(
                        f"{key}.literals[{place}]", literal_spec, attribute
                    ):
                        literals[literal] = basic or literals.get(literal, False)
        choices = tuple(
            Choice(a, literals, a in required, frozenset(n for n, c in classes if a in c))
            for a, literals in found.items()
        )
        return Part(choices, shortest, min(longest, len(choices)), spec.connective == "or")

    def _check_length(self, key: str, spec: PartSpec, shortest: int, longest: int) -> None:
        if self._request.failed(key):
            return
        names = {literal.attribute for literal in spec.literals}
        required = {literal.attribute for literal in spec.literals if literal.required}
        if shortest and not names:
            self._problem(f"{key}.literals", 'is missing. List attributes, or ["*"] for all.')
        elif shortest > len(names) and EVERY not in names:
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
        if EVERY in members:
            members = {attribute.name: attribute for attribute in self._every} | members
        for name in (name for names in spec.classes for name in names if name not in members):
            remedy = suggest(name, members.keys() - {EVERY})
            self._problem(f"{key}.classes", f"{name!r} is not among the literals here. {remedy}")
        return [
            (next(self._class_numbers), set(filter(None, map(members.get, names))))
            for names in spec.classes
        ]

    def _generate(self, key: str, spec: LiteralSpec, attribute: Attribute) -> Iterator[Literal]:
        if spec.categories:
            sets = self._fixed(f"{key}.categories", spec.categories, attribute)
        else:
            sets = self._generated(key, spec, attribute)
        return (
            Literal(attribute, codes, negated) for codes in sets for negated in _SIGNS[spec.sign]
        )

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
