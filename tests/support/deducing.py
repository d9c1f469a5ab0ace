"""The five deduction rules, applied naively, row by row, to the oracle's rules."""

from collections import defaultdict
from functools import cache
from itertools import product

from tests.support import oracle
from tests.support.oracle import X

IMPLICATIONAL = {"base", "confidence.min", "a.min", "founded_implication"} | {
    f"{side}_critical_implication" for side in ("lower", "upper")
}
LOPSIDED = IMPLICATIONAL - {"base", "a.min"} | {"e_quantifier", "confidence.max"}
LOPSIDED |= {f"{m}.{s}" for m in ("conviction", "coverage", "b", "c") for s in ("min", "max")}
HURT_BY_IMPROVEMENT = {"below_average", "outside_average", "chi_square.min", "coverage.min"}
HURT_BY_IMPROVEMENT |= {"b.min", "c.min", "d.min"}


def kinds(quantifiers):
    for name, setting in quantifiers.items():
        bounded = isinstance(setting, dict) and "alpha" not in setting
        yield from (f"{name}.{side}" for side in setting) if bounded else [name]


class Deducer:
    def __init__(self, task, rows, categories):
        self.missing = task.get("missing", "known")
        self.categories = categories
        self.values = cache(lambda c: tuple(oracle.value(c, row, self.missing) for row in rows))
        self.gaps = {name for row in rows for name, value in row.items() if value is None}
        used = set(kinds(task["quantifiers"]))
        quantifiers = task["quantifiers"]
        steady = not (self.gaps and self.missing == "delete")
        self.modifies = used <= IMPLICATIONAL | ({"support", "support.min"} if steady else set())
        self.mirrors = not used & LOPSIDED
        least = max(quantifiers.get("base", 1), quantifiers.get("a", {}).get("min", 0))
        self.improves = least > 0 and not any(
            kind in HURT_BY_IMPROVEMENT or kind.endswith(".max") for kind in used
        )

    def meaning(self, literal):
        attribute, negated, coefficient = literal
        gap = [None] if self.missing == "false" and attribute in self.gaps else []
        values = [*self.categories[attribute], *gap]
        return attribute, frozenset(x for x in values if (x in coefficient) != negated)

    def meant(self, cedent):
        return frozenset(frozenset(map(self.meaning, clause)) for clause in cedent)

    def complexity(self, rule):
        literals = [literal for cedent in rule for clause in cedent for literal in clause]
        categories = sum(len(self.meaning(literal)[1]) for literal in literals)
        return len(literals), sum(map(len, rule[1])), categories, sum(x[1] for x in literals)

    def steps(self, rules):
        """{rule: those of the rules that follow from it in one step}"""
        meant = {rule: tuple(map(self.meant, rule)) for rule in rules}
        found = defaultdict(set)
        alike = defaultdict(list)
        for rule, role in product(rules, range(3)):
            alike[role, meant[rule][:role], meant[rule][role + 1 :]].append(rule)
        for (role, _, _), group in alike.items():
            for one, other in product(group, group):
                same = self.values(one[role]) == self.values(other[role])
                weaker = (
                    role == 1 and self.modifies and self._weaker(meant[one][1], meant[other][1])
                )
                if self.missing == "known" and self._counted(one) != self._counted(other):
                    continue
                if same or weaker or (role < 2 and self._improved(one, other, role, meant)):
                    found[one].add(other)
        spelt = defaultdict(list)
        for rule in rules:
            spelt[meant[rule]].append(rule)
        for rule in rules:
            antecedent, succedent, condition = meant[rule]
            images = [(succedent, antecedent, condition)] * self.mirrors
            for clause in rule[0] if self.modifies and len(succedent) == 1 else ():
                if len(clause) == 1:
                    [(attribute, negated, coefficient)] = clause
                    [disjunction] = succedent
                    wider = disjunction | {self.meaning((attribute, not negated, coefficient))}
                    images.append((self.meant(rule[0] - {clause}), frozenset([wider]), condition))
            found[rule].update(other for image in images for other in spelt[image])
        return found

    def _counted(self, rule):
        """Which rows are in the rule's table, under `known`."""
        return [X not in row and row[2] for row in zip(*map(self.values, rule), strict=True)]

    @staticmethod
    def _weaker(one, other):
        def implies(clause, wider):
            return all(any(a == b and x <= y for b, y in wider) for a, x in clause)

        return len(one) == len(other) and all(any(implies(c, w) for c in one) for w in other)

    def _improved(self, one, other, role, meant):
        before = meant[one][role]
        after = meant[other][role]
        if not before < after or sum(map(len, after - before)) != 1:
            return False
        columns = (one[role], other[role], one[1 - role], one[2])
        rows = [row for row in zip(*map(self.values, columns), strict=True) if row[3]]
        if self.missing == "known":
            rows = [row for row in rows if X not in row]
        if all(old == new for old, new, _, _ in rows):
            return True
        if not self.improves or (role and not self.mirrors):
            return False
        if self.missing == "optimistic":
            return all(new for old, new, side, _ in rows if old and side)
        if self.missing != "delete":
            return all(new == 1 for old, new, side, _ in rows if old == 1 and side)
        old, new = ([(r[i], r[2]) for r in rows if X not in (r[i], *r[2:])] for i in (0, 1))
        return len(old) == len(new) and all(old.count(x) == new.count(x) for x in [(1, 1), (0, 1)])


def closure(start, steps):
    reached = set(start)
    waiting = list(start)
    while waiting:
        new = steps[waiting.pop()] - reached
        reached |= new
        waiting += new
    return reached
