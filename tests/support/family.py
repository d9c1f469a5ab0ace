"""A naive miner for SD4ft, Ac4ft, CF, UIC, KL, SDCF and SDKL, built on the naive one for 4ft."""

from fractions import Fraction
from itertools import groupby, pairwise, product
from math import copysign, inf, log2, sqrt

from tests.support import oracle
from tests.support.oracle import attributes_of, exact, value

TWO = {"sd4ft": ("first", "second"), "ac4ft": ("before", "after")}
TWO |= dict.fromkeys(("sdcf", "sdkl"), ("first", "second"))


def over(top, bottom):
    return Fraction(top) / bottom if bottom else None


def entropy(counts):
    return -sum(x / sum(counts) * log2(x / sum(counts)) for x in counts if x)


def of_histogram(h, task, overall, rows):
    n = sum(h)
    k = len(h)
    step = task["histogram"].get("step", 1)
    found = {"n": n, "support": over(n, rows), "smallest": min(h), "largest": max(h)}
    for name, sign in ("up", 1), ("down", -1):
        steps = [(y - x) * sign >= step for x, y in pairwise(h)]
        found[f"steps_{name}"] = max((sum(run) for _, run in groupby(steps)), default=0)
        found[f"total_steps_{name}"] = sum(steps)
    if n:
        f = [Fraction(x, n) for x in h]
        cumulative = [sum(f[: i + 1]) for i in range(k)]
        found |= {
            "smallest_share": min(f),
            "largest_share": max(f),
            "variation_ratio": 1 - max(f),
            "nominal_variation": Fraction(k, k - 1) * sum(x * (1 - x) for x in f),
            "ordinal_variation": Fraction(4, k - 1) * sum(x * (1 - x) for x in cumulative),
            "distance": sum(abs(x - over(y, sum(overall))) for x, y in zip(f, overall, strict=True))
            / 2,
        }
    return found


def of_raised(h, baseline, weights, rows):
    n = sum(h)
    chosen = [i for i, weight in enumerate(weights) if weight]
    hits = sum(h[i] for i in chosen)
    found = {"n": n, "support": over(n, rows), "hits": hits}
    if n:
        lifts = [over(x * sum(baseline), n * y) or 0 for x, y in zip(h, baseline, strict=True)]
        found["score"] = sum(exact(w) * max(0, x - 1) for w, x in zip(weights, lifts, strict=True))
        found["lift"] = over(hits * sum(baseline), n * sum(baseline[i] for i in chosen))
    return found


def of_table(cells, width, rows):
    grid = [cells[i : i + width] for i in range(0, len(cells), width)]
    across = [*map(sum, grid)]
    down = [*map(sum, zip(*grid, strict=True))]
    n = sum(cells)
    found = {"n": n, "support": over(n, rows)}
    if not n:
        return found
    places = list(product(range(len(grid)), range(width)))
    expected = {(i, j): Fraction(across[i] * down[j], n) for i, j in places}
    chi = sum((grid[i][j] - e) ** 2 / e for (i, j), e in expected.items() if e)
    s = sum(
        grid[i][j] * grid[u][v] * ((v > j) - (v < j))
        for (i, j), (u, v) in product(places, places)
        if u > i
    )
    untied = [(n * n - sum(x * x for x in margin)) / 2 for margin in (across, down)]
    found |= {
        "chi_square": chi,
        "conditional_entropy": entropy(cells) - entropy(across),
        "functional_dependence": Fraction(sum(map(max, grid)), n),
    }
    if all(untied):
        tau = s / sqrt(untied[0] * untied[1])
        least = min(entropy(across), entropy(down))
        found |= {
            "cramers_v": sqrt(chi / n / (min(sum(map(bool, m)) for m in (across, down)) - 1)),
            "kendall": tau,
            "absolute_kendall": abs(tau),
            "mutual_information": (entropy(across) + entropy(down) - entropy(cells)) / least,
        }
    return found


def of_fourfold(table):
    names = "a b c d support confidence coverage lift leverage conviction odds_ratio jaccard phi"
    found = {name: oracle.measure(name, *table) for name in [*names.split(), "chi_square"]}
    return found | {"phi": found["phi"] and copysign(sqrt(abs(found["phi"])), found["phi"])}


def meets(x, setting):
    ends = setting if isinstance(setting, dict) else {"min": setting}
    slack = 1e-11 if isinstance(x, float) else 0
    low, high = (exact(ends[side]) if side in ends else None for side in ("min", "max"))
    return (
        x is not None and (low is None or x >= low - slack) and (high is None or x <= high + slack)
    )


def compared(kind, x, y):
    if x is None or y is None or x == y == inf or (kind == "ratio" and abs(y) < 1e-12):
        return None
    return x - y if kind == "difference" else x / y


def changes(task, role, categories):
    """Pairs of a flexible cedent before and after."""
    spec = task.get(role, {"length": [0, 0]})
    after = [
        {k: v for k, v in x.items() if k != "categories"}
        | ({"categories": x["to"]} if "to" in x else {})
        for x in spec.get("literals", [])
    ]
    sides = (
        oracle.cedents({role: s}, role, categories) for s in (spec, spec | {"literals": after})
    )
    for one, other in product(*map(list, sides)):
        if sorted(attributes_of(one)) == sorted(attributes_of(other)) and not one & other:
            yield one, other


def candidates(task, categories, subjects):
    procedure = task["procedure"]
    rest = task.get("second_set", {}).get("rest")
    roles = ["condition", *(r for r in ("antecedent", "succedent", "first_set") if r in task)]
    if "second_set" in task and not rest:
        roles.append("second_set")
    choices = [[{role: c} for c in oracle.cedents(task, role, categories)] for role in roles]
    for side in ("antecedent", "succedent") if procedure == "ac4ft" else ():
        pairs = changes(task, f"flexible_{side}", categories)
        choices.append([{f"{side}_before": x, f"{side}_after": y} for x, y in pairs])
    for chosen in product(*choices):
        rule = {role: cedent for own in chosen for role, cedent in own.items()}
        single = [r for r in rule if not r.endswith(("_set", "_after"))]
        used = [*subjects, *(a for role in single for a in attributes_of(rule[role]))]
        used += {a for role in rule if role.endswith("_set") for a in attributes_of(rule[role])}
        if len(used) == len(set(used)) and rule.get("first_set", 1) != rule.get("second_set", 2):
            yield rule


def mine(task, rows, categories):
    """The number of candidates, and each true rule with its tables and their measures."""
    procedure = task["procedure"]
    missing = task.get("missing", "known")
    subjects = [task["histogram"]["attribute"]] if "histogram" in task else []
    subjects = [*task["table"].values()] if "table" in task else subjects
    sides = TWO.get(procedure, ())
    settings = task["quantifiers"]
    shared = {k: v for k, v in settings.items() if k not in (*sides, "difference", "ratio")}

    def among(some, cedent, wanted=1):
        return [row for row in some if value(cedent, row, missing) == wanted]

    def cells(some):
        found = [tuple(row[name] for name in subjects) for row in some]
        return tuple(found.count(cell) for cell in product(*(categories[n] for n in subjects)))

    def table(rule, side):
        whole = rows
        if missing == "known":
            names = [*subjects, *(a for cedent in rule.values() for a in attributes_of(cedent))]
            whole = [row for row in rows if all(row[name] is not None for name in names)]
        some = among(whole, rule["condition"])
        if "first_set" in rule:
            rest = side and "second_set" not in rule
            own = rule["second_set" if side and not rest else "first_set"]
            some = among(some, own, 0 if rest else 1)
        if procedure == "uic":
            own = cells(among(some, rule["antecedent"]))
            baseline = cells(some)
            weights = [task["histogram"]["weights"].get(c, 0) for c in categories[subjects[0]]]
            return own + baseline, of_raised(own, baseline, weights, len(whole))
        if len(subjects) == 2:
            return cells(some), of_table(cells(some), len(categories[subjects[1]]), len(whole))
        if subjects:
            return cells(some), of_histogram(cells(some), task, cells(whole), len(whole))
        x, y = (
            rule[role] | rule.get(f"{role}_{sides[side]}", frozenset())
            for role in ("antecedent", "succedent")
        )
        fourfold = tuple(len(among(among(some, x, i), y, j)) for i in (1, 0) for j in (1, 0))
        return fourfold, of_fourfold(fourfold)

    def passes(found, own):
        if not subjects:
            return oracle.all_hold(own, found[0])
        measures = found[1] | {"base": found[1]["n"]}
        return all(meets(measures.get(name), x) for name, x in {"base": 1, **own}.items())

    true = {}
    described = list(candidates(task, categories, subjects))
    for rule in described:
        found = [table(rule, side) for side in range(len(sides) or 1)]
        own = [shared | settings.get(side, {}) for side in sides] or [shared]
        first, second = (found[::-1] if procedure == "ac4ft" else found * 2)[:2]
        if all(map(passes, found, own)) and all(
            meets(compared(kind, first[1].get(name), second[1].get(name)), setting)
            for kind in ("difference", "ratio")
            for name, setting in settings.get(kind, {}).items()
        ):
            true[frozenset((role, c) for role, c in rule.items() if c)] = found
    return len(described), true
