"""Seeded random tables, quantifiers and tasks."""

SHARES = [0, 0.1, 0.2, 0.25, 0.4, 0.5, 0.6, 0.75, 0.8, 1]
ALPHAS = [0.05, 0.1, 0.25, 0.3, 0.5]
FAMILIES = ["implication", "double_implication", "equivalence"]
BOUNDS = {
    **dict.fromkeys(["support", "confidence", "coverage", "jaccard"], SHARES),
    **dict.fromkeys(
        ["lift", "conviction", "odds_ratio", "chi_square"], (0, 0.5, 1, 1.2, 1.5, 2, 4)
    ),
    **dict.fromkeys("abcd", (0, 1, 2, 4, 6)),
    "phi": [-1, -0.5, -0.2, 0, 0.2, 0.5, 1],
    "leverage": [-0.1, -0.04, 0, 0.04, 0.0625, 0.1],
}
SETTINGS = {
    **dict.fromkeys(["founded_implication", "double_implication", "equivalence"], SHARES),
    **{
        f"{side}_critical_{family}": [{"p": p, "alpha": a} for p in SHARES for a in ALPHAS]
        for side in ("lower", "upper")
        for family in FAMILIES
    },
    **dict.fromkeys(["above_average", "below_average", "outside_average", "e_quantifier"], SHARES),
    **dict.fromkeys(["fisher", "chi_square"], ALPHAS),
    "simple_deviation": [0, 0.3, 1],
    "support": SHARES[:6],
    "ceiling": [1, 3, 6],
}
KINDS = [*SETTINGS, *(f"{name}.{side}" for name in BOUNDS for side in ("min", "max"))]


def quantifier(rng, kind):
    name, _, side = kind.partition(".")
    return {name: {side: rng.choice(BOUNDS[name])} if side else rng.choice(SETTINGS[name])}


def quantifiers(rng):
    chosen = {"base": rng.choice([0, 1, 1, 2, 3])}
    for kind in rng.sample(KINDS, rng.choice([0, 1, 1, 1, 2])):
        chosen |= quantifier(rng, kind)
    return chosen


def table(rng, unknown):
    """Rows, and each attribute's declared categories. Rows lean towards one hidden pattern."""
    categories = {name: list("pqrs"[: rng.randint(2, 4)]) for name in "ABCDEF"}
    gaps = {name: rng.choice([0, unknown]) for name in categories}
    rows = []
    for _ in range(rng.randint(6, 22)):
        lean = rng.randrange(2)
        row = {n: c[lean] if rng.random() < 0.4 else rng.choice(c) for n, c in categories.items()}
        rows.append({name: None if rng.random() < gaps[name] else x for name, x in row.items()})
    return rows, categories


def literal(rng, name, categories):
    spec = {"attribute": name}
    if rng.random() < 0.3:
        spec["categories"] = rng.sample(categories, rng.randint(1, len(categories) - 1))
    elif rng.random() < 0.7:
        kinds = ["subset", "interval", "cyclic", "left_cut", "right_cut", "cut"]
        spec |= {"coefficient": rng.choice(kinds), "size": rng.choice([[1, 1], [1, 2], [2, 3]])}
    for key, choice, chance in [
        ("sign", "negative", 0.2),
        ("sign", "both", 0.1),
        ("role", "remaining", 0.25),
        ("required", True, 0.08),
    ]:
        if rng.random() < chance:
            spec[key] = choice
    return spec


def part(rng, names, categories, longest):
    literals = [literal(rng, name, categories[name]) for name in names]
    required = sum("required" in spec for spec in literals)
    spec = {"literals": literals, "connective": rng.choice(["and", "and", "or"])}
    high = max(required, rng.randint(1, longest))
    spec["length"] = [rng.choice([0, 1, 1, 1, min(high, len(names))]), high]
    if len(names) > 1 and rng.random() < 0.2:
        spec["classes"] = [rng.sample(names, 2)]
    return spec


def cedent(rng, names, categories, longest):
    if len(names) < 2 or rng.random() < 0.6:
        return part(rng, names, categories, longest)
    cut = rng.randint(1, len(names) - 1)
    groups = [names[:cut], names[cut - (rng.random() < 0.15) :]]
    spec = {"parts": [part(rng, group, categories, 2) for group in groups]}
    if rng.random() < 0.4:
        spec["length"] = [rng.randint(0, 2), rng.randint(2, 3)]
    if rng.random() < 0.2:
        spec["classes"] = [[names[0], names[-1]]]
    return spec


def either_side(rng, names, categories):
    """Two plain conjunctions of mostly the same literals."""
    literals = [literal(rng, name, categories[name]) for name in names]
    literals = [{k: v for k, v in x.items() if k not in ("role", "required")} for x in literals]
    return {
        role: {
            "literals": rng.sample(literals, len(names) - (rng.random() < 0.3)),
            "length": [rng.choice([0, 1, 1, 2]), rng.randint(2, 3)],
        }
        if rng.random() < 0.6
        else {"literals": literals, "length": [1, rng.choice([1, 3])]}
        for role in ("antecedent", "succedent")
    }


def task(rng, categories):
    names = rng.sample(list(categories), len(categories))
    spec = {
        "attributes": {name: {"order": order} for name, order in categories.items()},
        "antecedent": cedent(rng, names[: rng.randint(2, 4)], categories, 4),
        "succedent": cedent(rng, rng.sample(names[2:], rng.randint(1, 2)), categories, 2),
        "quantifiers": quantifiers(rng),
        "missing": rng.choice(
            ["known", "known", "secured", "secured", "false", "delete", "optimistic"]
        ),
        "drop_idle_categories": rng.random() < 0.2,
    }
    if rng.random() < 0.25:
        spec |= either_side(rng, names[:4], categories)
    if rng.random() < 0.35:
        spec["condition"] = cedent(rng, names[-rng.randint(1, 2) :], categories, 2)
    return spec
