"""A naive miner that shares no code with sqlguha: every rule, row by row, in exact arithmetic."""

from fractions import Fraction
from functools import cache
from itertools import combinations, product
from math import comb, exp, inf
from statistics import NormalDist

X = 0.5
DEFAULT_LENGTHS = {"antecedent": (1, 3), "succedent": (1, 1), "condition": (0, 1)}


def exact(number):
    return Fraction(str(number))


def quotient(top, bottom):
    return Fraction(top, bottom) if bottom else inf if top else None


def measure(name, a, b, c, d):
    """phi is returned as phi·|phi|, to stay rational."""
    r = a + b
    s = c + d
    k = a + c
    l = b + d
    m = a + b + c + d
    det = a * d - b * c
    ratios = {
        "a": (a, 1),
        "b": (b, 1),
        "c": (c, 1),
        "d": (d, 1),
        "support": (a, m),
        "confidence": (a, r),
        "coverage": (r, m),
        "lift": (a * m, r * k),
        "leverage": (a * m - r * k, m * m),
        "conviction": (l * r, m * b),
        "odds_ratio": (a * d, b * c),
        "phi": (det * abs(det), r * s * k * l),
        "jaccard": (a, a + b + c),
        "chi_square": (m * det * det, r * s * k * l),
    }
    return quotient(*ratios[name])


@cache
def binomial(first, last, n, p):
    return sum(comb(n, i) * p**i * (1 - p) ** (n - i) for i in range(first, last + 1))


def holds(name, setting, table):
    a, b, c, d = table
    r = a + b
    s = c + d
    k = a + c
    m = a + b + c + d
    if isinstance(setting, dict) and setting.keys() <= {"min", "max"}:
        value = measure(name, *table)
        bounds = {
            side: exact(x) * (abs(exact(x)) if name == "phi" else 1) for side, x in setting.items()
        }
        return value is not None and bounds.get("min", -inf) <= value <= bounds.get("max", inf)
    if name.endswith(("implication", "equivalence")):
        x, n = (a + d, m) if "equivalence" in name else (a, r + c) if "double" in name else (a, r)
        if name.startswith("lower"):
            return binomial(x, n, n, exact(setting["p"])) <= exact(setting["alpha"])
        if name.startswith("upper"):
            return binomial(0, x, n, exact(setting["p"])) > exact(setting["alpha"])
        return n > 0 and x >= exact(setting) * n
    p = exact(setting)
    lift = measure("lift", *table)
    tests = {
        "base": lambda: a >= p,
        "ceiling": lambda: a <= p,
        "support": lambda: m > 0 and a >= p * m,
        "simple_deviation": lambda: a * d > exp(p) * b * c,
        "fisher": lambda: (
            a * d > b * c
            and sum(comb(k, i) * comb(m - k, r - i) for i in range(a, min(r, k) + 1))
            <= p * comb(m, r)
        ),
        "chi_square": lambda: (
            a * d > b * c and measure(name, *table) >= NormalDist().inv_cdf(1 - float(p)) ** 2
        ),
        "e_quantifier": lambda: r > 0 and s > 0 and b <= p * r and c <= p * s,
        "above_average": lambda: lift is not None and lift >= 1 + p,
        "below_average": lambda: lift is not None and lift <= 1 - p,
        "outside_average": lambda: lift is not None and abs(lift - 1) >= p,
    }
    return tests[name]()


def all_hold(quantifiers, table):
    return all(holds(name, x, table) for name, x in {"base": 1, **quantifiers}.items())


def fillings(triples):
    """Every table that rows of (antecedent, succedent, condition) values can give."""
    tables = {(0, 0, 0, 0)}
    for triple in triples:
        options = product(*((0, 1) if value == X else (value,) for value in triple))
        steps = {
            (h * i * j, h * i * (1 - j), h * (1 - i) * j, h * (1 - i) * (1 - j))
            for i, j, h in options
        }
        tables = {tuple(map(sum, zip(t, step, strict=True))) for t in tables for step in steps}
    return tables


def acceptable_tables(quantifiers, missing, triples):
    """The tables that a true rule may be stored with; none if the rule is false."""
    if missing in ("delete", "known"):
        triples = [triple for triple in triples if X not in triple]
    tables = fillings(triples)
    passing = {table for table in tables if all_hold(quantifiers, table)}
    return passing if missing == "optimistic" or passing == tables else set()


def coefficients(spec, categories):
    if "categories" in spec:
        return [frozenset(spec["categories"])]
    kind = spec.get("coefficient", "subset")
    (low, high) = spec.get("size", (1, 1))
    n = len(categories)
    found = []
    for size in range(low, min(high, n - 1) + 1):
        left = [categories[:size]]
        right = [categories[-size:]]
        found += {
            "subset": combinations(categories, size),
            "interval": [categories[i : i + size] for i in range(n - size + 1)],
            "cyclic": [(categories * 2)[i : i + size] for i in range(n)],
            "left_cut": left,
            "right_cut": right,
            "cut": left + right,
        }[kind]
    return [frozenset(coefficient) for coefficient in found]


def within_classes(attributes, spec):
    return all(len(set(attributes) & set(members)) <= 1 for members in spec.get("classes", []))


def partial_cedents(spec, default, categories):
    """Each as a list of clauses; a clause is a set of (attribute, negated, coefficient)."""
    specs = [{"attribute": x} if isinstance(x, str) else x for x in spec.get("literals", [])]
    signs = {"positive": [False], "negative": [True], "both": [False, True]}
    own = [
        {
            (x["attribute"], negated, coefficient)
            for coefficient in coefficients(x, categories[x["attribute"]])
            for negated in signs[x.get("sign", "positive")]
        }
        for x in specs
    ]
    basic = [made for x, made in zip(specs, own, strict=True) if x.get("role") != "remaining"]
    required = [made for x, made in zip(specs, own, strict=True) if x.get("required")]
    low, high = spec.get("length", default)
    for length in range(low, high + 1):
        for chosen in map(set, combinations(set().union(*own), length)):
            attributes = {attribute for attribute, _, _ in chosen}
            if len(attributes) < length or not within_classes(attributes, spec):
                continue
            if all(chosen & made for made in required) and (
                not chosen or not basic or any(chosen & made for made in basic)
            ):
                disjunction = spec.get("connective") == "or" and chosen
                yield [frozenset(chosen)] if disjunction else [frozenset([x]) for x in chosen]


def attributes_of(clauses):
    return [attribute for clause in clauses for attribute, _, _ in clause]


def cedents(task, role, categories):
    spec = task.get(role, {})
    default = DEFAULT_LENGTHS.get(role, (1, 1))
    parts = [list(partial_cedents(part, default, categories)) for part in spec.get("parts", [spec])]
    low, high = spec.get("length", (default[0], inf))
    for chosen in product(*parts):
        clauses = [clause for part in chosen for clause in part]
        attributes = attributes_of(clauses)
        if low <= len(attributes) == len(set(attributes)) <= high and within_classes(
            attributes, spec
        ):
            yield frozenset(clauses)


def value(cedent, row, missing):
    def of_literal(attribute, negated, coefficient):
        if row[attribute] is None and missing != "false":
            return X
        return int((row[attribute] in coefficient) != negated)

    if missing == "known" and any(row[name] is None for name in attributes_of(cedent)):
        return X
    return min((max(of_literal(*literal) for literal in clause) for clause in cedent), default=1)


def has_idle_category(antecedent, rows, missing):
    missing = "false" if missing == "false" else "delete"
    met = [row for row in rows if value(antecedent, row, missing) == 1]
    return any(
        not negated and not coefficient <= {row[attribute] for row in met}
        for clause in antecedent
        for attribute, negated, coefficient in clause
    )


def candidates(task, categories):
    for rule in product(*(list(cedents(task, role, categories)) for role in DEFAULT_LENGTHS)):
        attributes = [attribute for cedent in rule for attribute in attributes_of(cedent)]
        if len(attributes) == len(set(attributes)):
            yield rule


def described(task, rows, categories):
    """The candidates that `drop_idle_categories` leaves."""
    idle = cache(lambda cedent: has_idle_category(cedent, rows, task.get("missing")))
    for rule in candidates(task, categories):
        if not (task.get("drop_idle_categories") and idle(rule[0])):
            yield rule


def mine(task, rows, categories):
    """The number of candidates, and each true rule with the tables it may be stored with."""
    missing = task.get("missing", "known")
    quantifiers = task.get("quantifiers", {})
    values = cache(lambda cedent: [value(cedent, row, missing) for row in rows])
    verdict = cache(lambda triples: acceptable_tables(quantifiers, missing, triples))
    true = {}
    for rule in described(task, rows, categories):
        if tables := verdict(tuple(sorted(zip(*map(values, rule), strict=True)))):
            true[rule] = tables
    return len(list(candidates(task, categories))), true
