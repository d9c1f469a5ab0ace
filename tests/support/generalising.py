"""Productive and significant rules, naively: every generalisation, row by row, in fractions.

A rule is {role: cedent}, with cedents as in the naive miner. Nothing here comes from sqlguha.
"""

from collections import Counter
from fractions import Fraction
from itertools import combinations, product
from math import comb, sqrt
from statistics import NormalDist

from tests.support import family
from tests.support.oracle import X, attributes_of, value

NOTHING = frozenset()


def fisher(a, b, c, d):
    """One-sided; 1 unless a is above what the margins give."""
    if a * d <= b * c:
        return 1
    ways = sum(comb(a + c, i) * comb(b + d, a + b - i) for i in range(a, min(a + b, a + c) + 1))
    return Fraction(ways, comb(a + b + c + d, a + b))


def against(first, second, place):
    """One category of two histograms, against their others."""
    return first[place], sum(first) - first[place], second[place], sum(second) - second[place]


def both_ways(first, second):
    tables = [against(first, second, place) for place in range(len(first))]
    if len(first) > 2:
        tables += [(b, a, d, c) for a, b, c, d in tables]
    return tables


def distance(first, second):
    if not sum(first) or not sum(second):
        return None
    pairs = zip(first, second, strict=True)
    return sum(abs(Fraction(x, sum(first)) - Fraction(y, sum(second))) for x, y in pairs) / 2


def centred_ranks(values):
    return [sum((x > y) - (x < y) for y in values) for x in values]


def signed_square(method, x, y):
    """Of a rank correlation."""
    if method == "kendall":
        x, y = ([(p > q) - (p < q) for p, q in combinations(own, 2)] for own in (x, y))
    else:
        x, y = centred_ranks(x), centred_ranks(y)
    top = sum(p * q for p, q in zip(x, y, strict=True))
    square = family.over(top * abs(top), sum(p * p for p in x) * sum(q * q for q in y))
    if method == "rank_equivalence" and square not in (1, -1):
        return 0
    return square


def widening(own, rest):
    """The p-value that a gap between two shares is wider in `own`."""
    if own[0] * own[3] <= own[1] * own[2]:
        return 1
    exact = 2 * min(fisher(*own[:2], *rest[:2]), fisher(own[3], own[2], rest[3], rest[2]))
    groups = own[:2], own[2:], rest[:2], rest[2:]
    shares = [(hits + 1) / (hits + misses + 2) for hits, misses in groups]
    variance = sum(p * (1 - p) / (sum(group) + 2) for p, group in zip(shares, groups, strict=True))
    z = (shares[0] - shares[1] - shares[2] + shares[3]) / sqrt(variance)
    return max(exact, NormalDist().cdf(-z))


class Sieve:
    def __init__(self, task, rows, categories):
        self.task = task
        self.rows = rows
        self.categories = categories
        self.procedure = task.get("procedure", "4ft")
        self.missing = task.get("missing", "known")
        on_conditions = self.procedure in ("cf", "kl", "sdcf", "sdkl", "correl")
        self.role = "condition" if on_conditions else "antecedent"
        self.subjects = list(task.get("table", {}).values())
        if "histogram" in task:
            self.subjects = [task["histogram"]["attribute"]]

    def keeps(self, rule, level=None):
        """With a `level`, each clause must pass its test."""
        rule = dict.fromkeys(("antecedent", "succedent", "condition"), NOTHING) | rule
        clauses = rule[self.role]
        strength = self.strength(rule, self.rows)
        for size in range(1, len(clauses) + 1):
            for dropped in map(frozenset, combinations(clauses, size)):
                general = rule | {self.role: clauses - dropped}
                known = self.where_known(dropped)
                fills_in = self.missing in ("secured", "optimistic")
                other = self.strength(general, self.rows if fills_in else known)
                if strength is None or other is None or strength <= other:
                    return False
                if level and size == 1 and self.p_value(rule, general, dropped, known) > level:
                    return False
        return True

    def where_known(self, cedent, rows=None):
        rows = self.rows if rows is None else rows
        if self.missing == "false":
            return rows
        return [row for row in rows if None not in map(row.get, attributes_of(cedent))]

    def among(self, rows, cedent, wanted=1):
        return [row for row in rows if value(cedent, row, self.missing) == wanted]

    def whole(self, rule, rows):
        if self.missing != "known":
            return rows
        return self.where_known(NOTHING.union(*rule.values()), rows)

    def group(self, rule, rows):
        return self.among(self.among(self.whole(rule, rows), rule["condition"]), rule["antecedent"])

    def cells(self, rows):
        counts = Counter(tuple(row[name] for name in self.subjects) for row in rows)
        return [counts[cell] for cell in product(*map(self.categories.get, self.subjects))]

    def grid(self, cells):
        width = len(self.categories[self.subjects[-1]]) if self.subjects else 2
        return [cells[start : start + width] for start in range(0, len(cells), width)]

    def counts(self, rows, succedent):
        """A histogram, a K×L table, or the cells a and b."""
        if self.subjects:
            return self.cells(rows)
        return [len(self.among(rows, succedent, wanted)) for wanted in (1, 0)]

    def two_tables(self, rule, rows):
        group = self.group(rule, rows)
        if self.procedure == "ac4ft":
            return [
                self.counts(
                    self.among(group, rule.get(f"antecedent_{when}", NOTHING)),
                    rule["succedent"] | rule.get(f"succedent_{when}", NOTHING),
                )
                for when in ("before", "after")
            ]
        first = rule.get("first_set", NOTHING)
        second = self.among(group, rule.get("second_set", NOTHING))
        if self.task["second_set"].get("rest"):
            second = self.among(group, first, 0)
        return [self.counts(some, rule["succedent"]) for some in (self.among(group, first), second)]

    def points(self, rule, rows):
        return [(row["x"], row["y"]) for row in self.group(rule, rows) if row["y"] is not None]

    def correlation(self, rule, rows):
        [method] = self.task["quantifiers"].keys() - {"base"}
        return signed_square(method, *zip(*self.points(rule, rows), strict=True))

    def strength(self, rule, rows):
        """Or its square, where that is rational."""
        if self.procedure in family.TWO:
            return distance(*self.two_tables(rule, rows))
        if self.procedure == "correl":
            square = self.correlation(rule, rows)
            by_direction = {"positive": square, "negative": -square, "either": abs(square)}
            return by_direction[self.task["correlation"]["direction"]]
        if self.missing in ("secured", "optimistic"):
            return self.filled_confidence(rule, rows)
        counts = self.counts(self.group(rule, rows), rule["succedent"])
        if self.procedure == "cf":
            whole = self.whole(rule, rows) if self.missing == "known" else self.rows
            return distance(counts, self.cells(whole))
        if self.procedure == "uic":
            baseline = self.cells(self.among(self.whole(rule, rows), rule["condition"]))
            return family.of_raised(counts, baseline, self.weights(), 1).get("score")
        if self.procedure == "kl":
            grid = self.grid(counts)
            shorter = min(sum(map(any, lines)) for lines in (grid, zip(*grid, strict=True)))
            chi_square = family.of_table(counts, len(grid[0]), 1).get("chi_square", 0)
            return family.over(chi_square, sum(counts) * (shorter - 1))
        return family.over(counts[0], sum(counts))

    def filled_confidence(self, rule, rows):
        """Each doubtful row is made a miss if that can be, or else a hit."""
        a = b = 0
        for row in rows:
            covered = value(rule["antecedent"] | rule["condition"], row, self.missing)
            outcome = value(rule["succedent"], row, self.missing)
            if self.missing == "secured":
                a += covered == outcome == 1
                b += covered >= X and outcome <= X
            else:
                a += covered >= X and outcome >= X
                b += covered == 1 and outcome == 0
        return family.over(a, a + b)

    def weights(self):
        weights = self.task["histogram"]["weights"]
        return [weights.get(category, 0) for category in self.categories[self.subjects[0]]]

    def p_value(self, rule, general, dropped, known):
        parts = [self.among(known, dropped, wanted) for wanted in (1, 0)]
        if self.procedure == "correl":
            return self.of_quadrants(rule, general, known, parts)
        if self.procedure in family.TWO:
            own, rest = (self.differences(*self.two_tables(general, part)) for part in parts)
            return len(own) * min(map(widening, own, rest))
        own, rest = (self.counts(self.group(general, part), rule["succedent"]) for part in parts)
        if self.procedure == "kl":
            return self.of_dependence(self.grid(own), self.grid(rest))
        tables = [(*own, *rest)]
        if self.procedure == "cf":
            tables = both_ways(own, rest)
        elif self.procedure == "uic":
            tables = [against(own, rest, i) for i, weight in enumerate(self.weights()) if weight]
        return len(tables) * min(fisher(*table) for table in tables)

    def differences(self, first, second):
        if "flexible_succedent" in self.task:
            first, second = ([count // 2 for count in table] for table in (first, second))
        lines = zip(self.grid(first), self.grid(second), strict=True)
        return [table for pair in lines for table in both_ways(*pair)]

    def of_dependence(self, own, rest):
        own_columns, rest_columns = (list(zip(*grid, strict=True)) for grid in (own, rest))
        cells = list(product(range(len(own)), range(len(own_columns))))
        by_rows = min(fisher(*against(own[i], rest[i], j)) for i, j in cells)
        by_columns = min(fisher(*against(own_columns[j], rest_columns[j], i)) for i, j in cells)
        return len(cells) * max(by_rows, by_columns)

    def of_quadrants(self, rule, general, known, parts):
        high_x, high_y = (
            {x for x, rank in zip(column, centred_ranks(column), strict=True) if rank > 0}
            for column in zip(*self.points(general, known), strict=True)
        )
        is_positive = self.correlation(rule, self.rows) > 0
        table = []
        for part in parts:
            agrees = [(x in high_x) == (y in high_y) for x, y in self.points(general, part)]
            table += [agrees.count(is_positive), agrees.count(not is_positive)]
        sides = 2 if self.task["correlation"]["direction"] == "either" else 1
        return sides * fisher(*table)
